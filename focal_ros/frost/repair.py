"""Chooses CLIP's set on a stream, deferring to the `frost` node if one runs."""

import dataclasses
from collections.abc import Callable
from typing import Protocol

import numpy as np

from focal_ros.corruption_names import CLEAN, FAULTS
from focal_ros.frost.codebook import GENERIC, Codebook, Diagnosis
from focal_ros.frost.hysteresis import Hysteresis

_DOUBTFUL = 0.5
"""The weight of a reported set, for a frame that looks clean here."""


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
    unsure = diagnosis.norm_set in (CLEAN, GENERIC) or diagnosis.corruption in FAULTS
    return diagnosis.norm_set.partition("+")[0] if unsure else diagnosis.corruption


class NormSetChooser:
    """Chooses CLIP's FROST set for a stream of frames, and rates each frame."""

    def __init__(
        self, codebook: Codebook, reported: Callable[[], str | None] = lambda: None
    ) -> None:
        """`reported` returns the corruption that a `frost` node names now, if one is running."""
        self.codebook, self.reported = codebook, reported
        self._hysteresis = Hysteresis(hold_frames=2)

    def choose(self, pixels: np.ndarray) -> Diagnosis:
        """Return the steady diagnosis."""
        return self.decide(self.codebook.diagnose(pixels), self.reported())

    def decide(self, seen: Diagnosis, reported: str | None) -> Diagnosis:
        """As `choose`, for a frame that is already diagnosed."""
        seen = self._hysteresis.update(seen)
        if reported is None or (name := self.codebook.set_for(reported)) == seen.norm_set:
            return seen
        strength = sum(weight for _, weight in seen.blend) or _DOUBTFUL
        blend = () if name == CLEAN else ((name, strength if self.codebook.blended else 1.0),)
        return dataclasses.replace(seen, norm_set=name, blend=blend)
