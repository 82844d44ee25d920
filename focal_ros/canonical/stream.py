"""Repairs a stream of frames, starting each from the last answer."""

import cv2
import numpy as np

from focal_ros.canonical import searches
from focal_ros.canonical.canonicalizer import Canonicalizer
from focal_ros.canonical.repaired import Repaired
from focal_ros.runtime.pixels import as_rgb

_HOLD_FRAMES = 3
_LONGEST_HOLD = 24
_UNFITTED_EVERY = 30
_SAME, _DIFFERENT = 1.5, 8.0
"""Mean differences between thumbnails, in grey levels."""


class Stream:
    """A frame costs one look, or none if it is like the last one that was looked at.

    A family is searched again only after several frames in a row have spoken against it. If that
    changes nothing, it takes twice as many the next time.
    """

    def __init__(self, canonicalizer: Canonicalizer) -> None:
        self._canonicalizer, count = canonicalizer, len(canonicalizer.families)
        self._values = [family.identity for family in canonicalizer.families]
        self._dissent, self._hold = np.zeros(count, int), np.full(count, _HOLD_FRAMES)
        self._looked: np.ndarray | None = None
        self._searched, self._age, self._energy = np.empty(0), 0, np.nan

    def __call__(self, rgb: np.ndarray) -> Repaired:
        """Repair the next frame."""
        rgb, evaluations = as_rgb(rgb), 0
        step = max(min(rgb.shape[:2]) // 128, 1)
        look = cv2.resize(rgb[::step, ::step], (16, 16), interpolation=cv2.INTER_AREA).astype(float)
        self._age += 1
        first = self._looked is None
        if (
            first
            or self._dissent.any()
            or abs(look - self._looked).mean() > _SAME
            or self._due(look)
        ):
            evaluations = self._review(rgb, look, first)
        steps = list(zip(self._canonicalizer.families, self._values, strict=True))
        return Repaired(rgb, steps, self._energy, evaluations)

    def _due(self, look: np.ndarray) -> bool:
        """Tell whether it is time for the families that one look cannot judge."""
        return self._age >= _UNFITTED_EVERY and abs(look - self._searched).mean() > _DIFFERENT

    def _review(self, rgb: np.ndarray, look: np.ndarray, first: bool) -> int:
        candidates = self._canonicalizer.candidates(rgb, self._values)
        due = first or self._due(look)
        stages = []
        for stage in range(len(self._values)):
            holds = None if first else searches.holds(candidates, stage)
            self._dissent[stage] = (self._dissent[stage] + 1) * (holds is False)
            if self._dissent[stage] >= self._hold[stage] or (holds is None and due):
                stages.append(stage)
        self._energy = self._canonicalizer.search(candidates, stages) if stages else self._energy
        for stage in stages:
            in_vain = not first and (candidates.values[stage] == self._values[stage]).all()
            self._hold[stage] = (
                min(2 * self._hold[stage], _LONGEST_HOLD) if in_vain else _HOLD_FRAMES
            )
            self._dissent[stage] = 0
        if due:
            self._searched, self._age = look, 0
        self._values, self._looked = candidates.values, look
        return candidates.evaluations
