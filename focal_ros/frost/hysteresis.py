"""Keeps the choice of set steady on a stream."""

import dataclasses

from focal_ros.frost.codebook import Diagnosis

HOLD_FRAMES = 3


class Hysteresis:
    """Changes set only after `hold_frames` frames in a row have asked for another."""

    def __init__(self, hold_frames: int) -> None:
        self._hold_frames = hold_frames
        self._held: Diagnosis | None = None
        self._dissent: list[Diagnosis] = []

    def update(self, seen: Diagnosis) -> Diagnosis:
        """Return the steady diagnosis. Its `quality` is always that of the newest frame."""
        held = self._held
        if held is None or (seen.norm_set, seen.group) == (held.norm_set, held.group):
            held, self._dissent = seen, []
        else:
            self._dissent.append(seen)
            if len(self._dissent) >= self._hold_frames:
                sets = [diagnosis.norm_set for diagnosis in self._dissent]
                held = max(reversed(self._dissent), key=lambda other: sets.count(other.norm_set))
                self._dissent = []
        self._held = held
        return dataclasses.replace(held, quality=seen.quality)
