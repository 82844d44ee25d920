"""Chooses the frames whose pictures go into the report: a bounded number, however long the bag."""

import collections
import dataclasses
from collections.abc import Iterable

import cv2
import numpy as np

from focal_ros.replay.pictures import jpeg
from focal_ros.replay.scoring import ScoredFrame

_SLOTS, _MOST_IN_A_SLOT = 300, 6
_CHAPTERS, _SHOWN, _ALIKE = 24, 6, 4.0


@dataclasses.dataclass(frozen=True, eq=False)
class Still:
    """One frame of a gallery."""

    row: int
    """In the `Timeline`."""

    energy: float
    rgb: np.ndarray


class Album:
    """The bag is cut into slots. Each keeps a picture of every diagnosis, and of a few changes."""

    def __init__(self) -> None:
        self.jpegs: dict[int, bytes] = {}
        """By row in the `Timeline`."""

        self._slots: dict[int, list[tuple[int, str]]] = collections.defaultdict(list)
        self._best: dict[int, Still] = {}
        self._worst: dict[int, Still] = {}
        self._keyframes: dict[int, Still] = {}
        self._last = ""

    def add(self, row: int, scored: ScoredFrame, progress: float) -> None:
        """Take the next frame, which lies at a share of the bag from 0 to 1."""
        slot, name = self._slots[int(progress * _SLOTS)], scored.corruption
        notable = (name != self._last or scored.keyframe) and len(slot) < _MOST_IN_A_SLOT
        if notable or all(name != other for _, other in slot):
            slot.append((row, name))
            self.jpegs[row] = jpeg(scored.thumbnail)
        self._last = name
        if scored.fault:
            return
        still = Still(row, scored.score["energy"], scored.thumbnail)
        chapter = int(progress * _CHAPTERS)
        self._best[chapter] = min(self._best.get(chapter, still), still, key=_energy)
        self._worst[chapter] = max(self._worst.get(chapter, still), still, key=_energy)
        if scored.keyframe:
            self._keyframes.setdefault(chapter, still)

    def evenly(self) -> list[int]:
        """Return the first row of each slot."""
        return [slot[0][0] for slot in self._slots.values()]

    def best_and_worst(self) -> tuple[list[Still], list[Still]]:
        """Return the stills of lowest and of highest energy; no frame is in both."""
        stills = dict.fromkeys([*self._best.values(), *self._worst.values()])
        ranked, half = sorted(stills, key=_energy), (len(stills) + 1) // 2
        return _distinct(ranked[:half]), _distinct(ranked[half:][::-1])

    def some_keyframes(self) -> list[Still]:
        """Return a few, from all through the bag."""
        stills = list(self._keyframes.values())
        return stills[:: -(-len(stills) // _SHOWN) or 1]


def _energy(still: Still) -> float:
    return still.energy


def _distinct(stills: Iterable[Still]) -> list[Still]:
    kept: dict[Still, np.ndarray] = {}
    for still in stills:
        look = cv2.resize(still.rgb, (8, 8), interpolation=cv2.INTER_AREA).astype(float)
        if all(abs(look - other).mean() > _ALIKE for other in kept.values()):
            kept[still] = look
    return list(kept)[:_SHOWN]
