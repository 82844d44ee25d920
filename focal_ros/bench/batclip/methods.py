"""The methods, each as a function from a batch of frames to their labels."""

import functools
from typing import Any

import numpy as np

from focal_ros.batclip.settings import BatclipConfig
from focal_ros.corruption_names import CLEAN
from focal_ros.scoring.scorer import ViewScorer
from focal_ros.search.recognisers import clip_recogniser
from focal_ros.search.settings import SearchConfig

METHODS = ("zero_shot", "tent", "batclip", "ours")
BATCH = 64
_RATES = {10: 1e-3, 100: 5e-4}
"""The paper's, by the number of classes."""


class Ours:
    """The `focal` node's recogniser. Only its steps of learning are in line, not on a thread."""

    def __init__(self, scorer: ViewScorer, adapt: bool, frost: bool) -> None:
        search, batclip = SearchConfig(frost=frost), BatclipConfig(batclip=adapt)
        self.clip = clip_recogniser(scorer, search, batclip)

    def __call__(self, images: np.ndarray) -> np.ndarray:
        """Return cosines from before any step."""
        pixels, repair = self.clip.scorer.encoder.network.pixels(images), self.clip.repair
        sets = [repair.choose(frame)[0] if repair else CLEAN for frame in pixels]
        similarity = self.clip.encode(pixels, sets)[0]
        if self.clip.adapter:
            self.clip.adapter.learn()
        return similarity


def fresh(method: str, names: tuple[str, ...]) -> Any:
    """Return a method that has seen nothing. `frost` is ours with nothing learned."""
    if method in ("tent", "batclip"):
        (rival := _rival(method, names)).reset()
        return rival
    return Ours(_scorer(names), adapt=method == "ours", frost=method != "zero_shot")


def predict(method: Any, images: np.ndarray, batch: int = BATCH) -> np.ndarray:
    """Return labels for frames in order."""
    starts = range(0, len(images), batch)
    return np.concatenate([method(images[at : at + batch]).argmax(1) for at in starts])


@functools.lru_cache(1)
def _scorer(names: tuple[str, ...]) -> ViewScorer:
    return ViewScorer(prompts=names)


@functools.lru_cache(2)
def _rival(method: str, names: tuple[str, ...]) -> Any:
    from focal_ros.batclip.paper import Batclip, Tent

    sentences = [f"a photo of a {name}." for name in names]
    rate = _RATES[10 if len(names) <= 10 else 100]
    return (Batclip if method == "batclip" else Tent)(sentences, rate=rate)
