"""One image network on the tuned path of this device."""

import functools
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from focal_ros.errors import ModelError
from focal_ros.runtime.device import RuntimeConfig, resolve_device
from focal_ros.runtime.int8.support import instructions
from focal_ros.runtime.model import MAX_BATCH, ModelCard, Run, Source
from focal_ros.runtime.pixels import Images, InputSpec, to_pixels


class Network:
    """Runs in fp16 on CUDA, and on a CPU in int8 or on OpenVINO. Threads may share it.

    Args:
        load: Returns the torch model; not called when its conversion is cached.
        config: Device and threads.
        cache_key: Everything that the model depends on. Without it, nothing is cached.
        int8: Whether to take the int8 path, if the CPU and the model allow it. It needs the cache.
    """

    def __init__(
        self,
        load: Callable[[], Source],
        config: RuntimeConfig,
        cache_key: object = None,
        int8: bool = False,
    ) -> None:
        self.load = load
        self._lock = threading.Lock()
        self._fit: Callable[[Images, InputSpec], Any] = to_pixels
        self.device = resolve_device(config.device)
        if self.device == "cuda":
            from focal_ros.runtime.torch_backend import device_pixels, open_torch

            self.backend, self._fit = "CUDA fp16", functools.partial(device_pixels, device="cuda")
            self.card, self.own_norms, self._run = open_torch(load(), "cuda")
        elif int8 and (opened := _open_int8(load, config.threads, cache_key)):
            self.backend = f"int8 {instructions()}"
            self.card, self.own_norms, self._run = opened
        else:
            from focal_ros.runtime.openvino_backend import open_openvino, precision

            self.backend = f"OpenVINO {precision()}"
            self.card, self.own_norms, self._run = open_openvino(load, config.threads, cache_key)
        self.own_norms.flags.writeable = False

    def pixels(self, images: Images) -> np.ndarray:
        """Bring frames to the input size, on the host."""
        return to_pixels(images, self.card.spec)

    def staged(self, images: Images) -> np.ndarray:
        """Bring frames to the input size, on the network's own device: on CUDA it is a tensor."""
        return self._fit(images, self.card.spec)

    def __call__(self, images: Images, norms: np.ndarray | None = None) -> np.ndarray:
        """Return the first output, (N, ...), under `norms` or else the model's own set."""
        return self.output(0, images, norms)

    def output(self, index: int, images: Images, norms: np.ndarray | None = None) -> np.ndarray:
        """Return any one of the model's outputs."""
        return self.outputs(images, norms, lambda all_: [all_[index]])[0]

    def outputs(
        self,
        images: Images,
        norms: np.ndarray | None = None,
        reduce: Callable[[list[np.ndarray]], list[np.ndarray]] = list,
    ) -> list[np.ndarray]:
        """Return all outputs of one pass, or what `reduce` makes of them, batch by batch."""
        norms = np.array(self.own_norms if norms is None else norms, np.float32)
        if norms.shape != self.own_norms.shape:
            raise ModelError(
                f"{self.card.name} has {self.own_norms.size} normalisation values, "
                f"but the set has {norms.size}."
            )
        if len(images) == 0:
            blank = np.zeros((1, 1, 1, 3), np.uint8)
            return [each[:0] for each in self.outputs(blank, norms, reduce)]
        results = []
        for start in range(0, len(images), MAX_BATCH):
            pixels = self.staged(images[start : start + MAX_BATCH])
            with self._lock:
                results.append(reduce(self._run(pixels, norms)))
        return [np.concatenate(parts, dtype=np.float32) for parts in zip(*results, strict=True)]


def _open_int8(
    load: Callable[[], Source], threads: int, cache_key: object
) -> tuple[ModelCard, np.ndarray, Run] | None:
    if cache_key is None or not instructions():
        return None
    from focal_ros.runtime.int8.backend import open_int8

    return open_int8(load, threads, cache_key)
