"""Merges a replay's sightings into the things that were seen."""

import dataclasses
import math
from collections.abc import Iterable

from focal_ros.geometry.robot import Point

_MOST_GUESSES = 12
_SAME_LABEL_M = 0.3
"""Sightings with one label are of one thing if they are this near, or overlap."""


@dataclasses.dataclass(frozen=True)
class SeenThing:
    """One thing, by the best sight of it. Times are those of recording."""

    label: str
    confidence: float | None
    """None for the everyday name that a memory browses by."""

    position: Point | None
    size: Point | None
    world_frame: str
    jpeg: bytes
    time_s: float
    """When a frame shows it."""

    first_s: float
    last_s: float

    def is_same(self, other: "SeenThing") -> bool:
        """Without places, only the label can tell. A mug is not the table that it stands on."""
        if not (self.position and other.position):
            return self.label == other.label
        small, large = sorted(max(each.size or (0,)) for each in (self, other))
        apart_m = math.dist(self.position, other.position)
        if self.label == other.label:
            return apart_m < max(_SAME_LABEL_M, large / 2)
        return apart_m < small / 2 and large < 2 * small

    def summary(self, start_s: float) -> dict[str, object]:
        """Return its fields in JSON, given when the bag starts."""
        named = {key: getattr(self, key) for key in ("label", "confidence", "position", "size")}
        times = {key: round(getattr(self, key) - start_s, 6) for key in ("first_s", "last_s")}
        return {**named, **times}


class Things:
    """Each has the label and the picture of its surest sighting, of those that have a place."""

    def __init__(self, remembered: Iterable[SeenThing] = ()) -> None:
        self._things, self._guesses = list(remembered), list[SeenThing]()

    def add(self, seen: SeenThing) -> None:
        """Take a sighting whose label can be acted on."""
        _merge(self._things, seen)

    def add_guess(self, seen: SeenThing) -> None:
        """Take a sighting whose label is unsure. Only the likeliest few are kept."""
        _merge(self._guesses, seen)
        self._guesses.sort(key=lambda each: each.confidence or 0, reverse=True)
        del self._guesses[_MOST_GUESSES:]

    def in_order(self) -> list[SeenThing]:
        """Return the things as they were first seen."""
        return sorted(self._things, key=lambda each: each.first_s)

    def guesses(self) -> list[SeenThing]:
        """Return the guesses that are none of the things, likeliest first."""
        return [each for each in self._guesses if not any(map(each.is_same, self._things))]


def _merge(things: list[SeenThing], seen: SeenThing) -> None:
    for index, old in enumerate(things):
        if old.is_same(seen):
            best = max(old, seen, key=lambda it: (bool(it.position), it.confidence or 0))
            first_s, last_s = min(old.first_s, seen.first_s), max(old.last_s, seen.last_s)
            things[index] = dataclasses.replace(best, first_s=first_s, last_s=last_s)
            return
    things.append(seen)
