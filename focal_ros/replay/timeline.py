"""A few numbers for every frame of a replay."""

import array
import dataclasses
import math

import numpy as np

from focal_ros.replay.reading import BagFrame, Position
from focal_ros.replay.scoring import ScoredFrame

UNDECODABLE, UNJUDGED = "undecodable", ""
"""What a frame has in place of a diagnosis: it has no picture, or FROST is off."""

_NOWHERE = (math.nan,) * 3
_COLUMNS = 9


@dataclasses.dataclass(frozen=True, eq=False)
class Rows:
    """The frames in the order of recording. NaN is a value that a frame lacks."""

    number: np.ndarray
    """What `Timeline.add` returned."""

    offset_s: np.ndarray
    """When it was recorded, from the bag's start."""

    stamp_s: np.ndarray
    energy: np.ndarray
    probability: np.ndarray
    diagnosis: np.ndarray
    """An index into `diagnoses`."""

    label: np.ndarray
    """An index into `labels`, whose first is empty."""

    position: np.ndarray
    """(frames, 3)."""

    diagnoses: list[str]
    labels: list[str]

    def __len__(self) -> int:
        return len(self.number)

    def diagnosed(self, *names: str) -> np.ndarray:
        """Tell which frames have one of these diagnoses."""
        return np.isin(self.diagnosis, [i for i, it in enumerate(self.diagnoses) if it in names])


class Timeline:
    """Takes 72 bytes for each frame."""

    def __init__(self) -> None:
        self._values = array.array("d")
        self._diagnoses: dict[str, int] = {}
        self._labels = {"": 0}

    def add(self, scored: ScoredFrame, position: Position | None) -> int:
        """Take a frame, and return its row. One that shows nothing has no label or energy."""
        if scored.fault:
            return self.add_unseen(scored.frame, scored.fault, position)
        score = scored.score
        seen = score["labels"][0], score["probabilities"][0], score["energy"]
        return self._add(scored.frame, scored.corruption, position, *seen)

    def add_unseen(self, frame: BagFrame, why: str, position: Position | None) -> int:
        """Take a frame of which nothing can be said but `why`."""
        return self._add(frame, why, position, "", math.nan, math.nan)

    def rows(self, start_s: float) -> Rows:
        """Return all that it has taken, given when the bag starts."""
        table = np.array(self._values).reshape(-1, _COLUMNS)
        order = np.argsort(table[:, 0], kind="stable")
        time_s, stamp_s, energy, probability, diagnosis, label, *xyz = table[order].T
        return Rows(
            number=order,
            offset_s=(time_s - start_s).round(6),
            stamp_s=stamp_s,
            energy=energy,
            probability=probability,
            diagnosis=diagnosis.astype(int),
            label=label.astype(int),
            position=np.stack(xyz, 1),
            diagnoses=list(self._diagnoses),
            labels=list(self._labels),
        )

    def _add(
        self,
        frame: BagFrame,
        diagnosis: str,
        position: Position | None,
        label: str,
        probability: float,
        energy: float,
    ) -> int:
        self._values.extend((frame.time_s, frame.stamp_s, energy, probability))
        self._values.append(self._diagnoses.setdefault(diagnosis, len(self._diagnoses)))
        self._values.append(self._labels.setdefault(label, len(self._labels)))
        self._values.extend(position or _NOWHERE)
        return len(self._values) // _COLUMNS - 1
