"""Lets the methods of a benchmark share the networks' work on the same picture."""

import functools

import numpy as np

from focal_ros.runtime.network import Network
from focal_ros.runtime.pixels import on_host


def remember(network: Network, pictures: int = 128) -> None:
    """Make a network compute each of its latest pictures only once."""
    run, spec = network._run, network.card.spec

    @functools.lru_cache(pictures)
    def one(pixels: bytes, norms: bytes) -> list[np.ndarray]:
        picture = np.frombuffer(pixels, np.uint8).reshape(1, spec.height, spec.width, 3)
        return run(network.staged(picture.copy()), np.frombuffer(norms, np.float32).copy())

    def remembering(pixels: np.ndarray, norms: np.ndarray) -> list[np.ndarray]:
        rows = [one(on_host(each).tobytes(), norms.tobytes()) for each in pixels]
        return [np.concatenate(output) for output in zip(*rows, strict=True)]

    network._run = remembering
