"""The methods, each as a function from a batch of frames to their labels."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from focal_ros.batclip.settings import BatclipConfig
from focal_ros.frost.codebook import UNDEGRADED
from focal_ros.recognition.steering import ClipSteering
from focal_ros.scoring.scorer import ViewScorer

if TYPE_CHECKING:
    from focal_ros.batclip.paper import Batclip, Tent

Method = Callable[[np.ndarray], np.ndarray]
METHODS = ("zero_shot", "tent", "batclip", "ours")
BATCH = 64
_RATES = {10: 1e-3, 100: 5e-4}
"""The paper's, by the number of classes."""


class Ours:
    """The `focal` node's recogniser. Only its steps of learning are in line, not on a thread."""

    def __init__(self, scorer: ViewScorer, adapt: bool, frost: bool) -> None:
        self.clip = ClipSteering.of(scorer, frost, batclip=BatclipConfig(batclip=adapt))
        self.adapter = self.clip.encoder.adapter

    def __call__(self, images: np.ndarray) -> np.ndarray:
        """Return cosines from before any step."""
        encoder, chooser = self.clip.encoder, self.clip.encoder.chooser
        pixels = encoder.network.pixels(images)
        conditions = [chooser.choose(frame) if chooser else UNDEGRADED for frame in pixels]
        encoded = encoder.encode_under(pixels, conditions, self.clip.catalogue)
        if self.adapter:
            self.adapter.learn()
        return np.array([each.similarity for each in encoded])


def fresh(method: str, names: tuple[str, ...]) -> Method:
    """Return a method that has seen nothing. `frost` is ours with nothing learned."""
    if method in ("tent", "batclip"):
        (rival := _rival(method, names)).reset()
        return rival
    return Ours(_scorer(names), adapt=method == "ours", frost=method != "zero_shot")


def predict(method: Method, images: np.ndarray, batch: int = BATCH) -> np.ndarray:
    """Return labels for frames in order."""
    starts = range(0, len(images), batch)
    return np.concatenate([method(images[at : at + batch]).argmax(1) for at in starts])


@functools.lru_cache(1)
def _scorer(names: tuple[str, ...]) -> ViewScorer:
    return ViewScorer(prompts=names)


@functools.lru_cache(2)
def _rival(method: str, names: tuple[str, ...]) -> "Batclip | Tent":
    from focal_ros.batclip.paper import Batclip, Tent

    sentences = [f"a photo of a {name}." for name in names]
    rate = _RATES[10 if len(names) <= 10 else 100]
    return (Batclip if method == "batclip" else Tent)(sentences, rate=rate)
