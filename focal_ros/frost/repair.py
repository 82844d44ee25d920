"""Chooses CLIP's set on a stream, deferring to the `frost` node if one runs."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from focal_ros.corruption_names import CLEAN
from focal_ros.frost.codebook import GENERIC, Codebook, Diagnosis
from focal_ros.frost.hysteresis import Hysteresis


class Reported(Protocol):
    """A `Diagnosis`, or the `Corruption` message that carries one."""

    @property
    def corruption(self) -> str:
        """What is wrong with the frame."""

    @property
    def norm_set(self) -> str:
        """The set that the other network took."""


def reported_name(diagnosis: Reported) -> str:
    """Return what to tell a `NormSetChooser` of another network's `Diagnosis`."""
    unsure = diagnosis.norm_set in (CLEAN, GENERIC)
    return diagnosis.norm_set if unsure else diagnosis.corruption


class NormSetChooser:
    """Chooses CLIP's FROST set for a stream of frames, and rates each frame."""

    def __init__(
        self, codebook: Codebook, reported: Callable[[], str | None] = lambda: None
    ) -> None:
        """`reported` returns the corruption that a `frost` node names now, if one is running."""
        self.codebook, self.reported = codebook, reported
        self._hysteresis = Hysteresis(hold_frames=2)

    def choose(self, pixels: np.ndarray) -> tuple[str, float]:
        """Return the name of the set, and the frame's quality."""
        return self.decide(self.codebook.diagnose(pixels), self.reported())

    def decide(self, seen: Diagnosis, reported: str | None) -> tuple[str, float]:
        """As `choose`, for a frame that is already diagnosed."""
        seen = self._hysteresis.update(seen)
        return (
            seen.norm_set if reported is None else self.codebook.set_for(reported)
        ), seen.quality
