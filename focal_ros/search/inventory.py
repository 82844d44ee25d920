"""Lists the things around a place, and goes to look at those that are still uncertain."""

import collections
import dataclasses
from collections.abc import Callable

import numpy as np
from scipy.optimize import linear_sum_assignment

from focal_ros.geometry.poses import transform
from focal_ros.geometry.robot import Frame
from focal_ros.search.identify import Identify
from focal_ros.search.recognisers import Recogniser
from focal_ros.search.settings import SearchConfig
from focal_ros.search.sighting import Sighting
from focal_ros.search.space import Space
from focal_ros.search.task import Ranking
from focal_ros.search.things import Thing, cut_out, located
from focal_ros.search.types import Interrupted, Outcome, View

Segment = Callable[[np.ndarray], np.ndarray]
"""From a picture to its mask."""

_SAME_M, _SMALLEST_M, _HIDDEN_M = 0.07, 0.012, 0.12
_VISITS = 2
_FILL = 0.25
"""From any nearer, a thing's parts would be taken for things."""


@dataclasses.dataclass(eq=False)
class _Item:
    task: Identify
    radius_m: float
    hits: int = 0
    misses: int = 0
    visits: int = 0

    def holds(self, other: "_Item") -> bool:
        apart_m = np.linalg.norm(self.task.target - other.task.target)
        return bool(self.hits > other.hits and apart_m < self.radius_m / 2)


class Inventory:
    """The `Task` for everything within `inventory_radius_m` of a point."""

    def __init__(
        self, recogniser: Recogniser, config: SearchConfig, place: np.ndarray, segment: Segment
    ) -> None:
        self._recogniser, self._config, self._segment = recogniser, config, segment
        self._place = Identify(recogniser, config, place, radius_m=config.inventory_radius_m)
        self._items: list[_Item] = []
        self._frames: collections.deque[Frame] = collections.deque(maxlen=8)

    def observe(self, frame: Frame, at_rest: bool) -> View | None:
        """See `Task`. Segmenting takes too long for frames on the way."""
        if not at_rest:
            return None
        if frame.depth_m is None:
            raise Interrupted(Outcome.NO_INPUT, "An inventory needs depth. Set depth_topic.")
        place, reach_m, camera = self._place.target, self._config.inventory_radius_m, frame.camera
        optical = transform(np.linalg.inv(frame.stance.T_world_optical), place)
        if not camera.pixels(optical)[2]:
            return self._place.observe(frame, at_rest)
        (column, row), half = camera.project(optical), max(reach_m * camera.fx / optical[2], 16)
        window = tuple(slice(max(round(at - half), 0), round(at + half)) for at in (row, column))
        labels = np.zeros(frame.rgb.shape[:2], np.uint16)
        labels[window] = self._segment(frame.rgb[window])
        points = transform(frame.stance.T_world_optical, camera.lift(frame.depth_m))
        cut_off = {*labels[[0, -1]].ravel().tolist(), *labels[:, [0, -1]].ravel().tolist()}
        things = [
            thing
            for thing in located(labels, points)
            if thing.position
            and np.linalg.norm(thing.position - place) < reach_m
            and _SMALLEST_M < thing.radius_m < reach_m
            and thing.id not in cut_off
        ]
        for thing, item in zip(things, self._match(things, frame), strict=True):
            others = points[::4, ::4][~np.isin(labels[::4, ::4], (0, thing.id))]
            seen = Sighting(
                thing.square,
                1.0,
                np.array(thing.position),
                thing.radius_m,
                others[np.isfinite(others[:, 0])],
            )
            item.task.note(frame, True, seen, [cut_out(frame.rgb, labels, thing)])
        return self._place.note(
            frame, True, Sighting((column, row, 2 * half), 1.0), [frame.rgb[window]]
        )

    def things(self) -> list[Thing]:
        """Return the inventory, in the world frame."""
        return [
            Thing(
                number, None, tuple(item.task.target.tolist()), item.radius_m, *item.task.answer()
            )
            for number, item in enumerate(self._believed(), 1)
        ]

    def answer(self) -> tuple[str, float]:
        """See `Task`. It names them all, with their mean confidence."""
        things = self.things()
        return ", ".join(each.label for each in things), sum(
            t.confidence / len(things) for t in things
        )

    def done(self) -> bool:
        """See `Task`."""
        return bool(self._believed()) and not self._uncertain()

    def rank(self, space: Space) -> Ranking:
        """See `Task`. Each move is for the least certain thing, but adds to all that it shows."""
        for item in self._uncertain():
            item.task.frame = self._place.frame
            if len((ranking := item.task.rank(space)).options):
                item.visits += 1
                return ranking
        return self._place.rank(space)

    def best(self) -> View:
        """See `Task`."""
        return self._place.best()

    def worth_returning(self, present: View) -> bool:
        """See `Task`. No one view is the answer."""
        return False

    def _believed(self) -> list[_Item]:
        """Return what is found often enough, and is not a part of something found more often."""
        often = [item for item in self._items if 2 * item.hits >= item.misses]
        return [item for item in often if not any(other.holds(item) for other in often)]

    def _uncertain(self) -> list[_Item]:
        open_ = (
            each for each in self._believed() if each.visits < _VISITS and not each.task.done()
        )
        return sorted(open_, key=lambda each: (each.visits, each.task.answer()[1]))

    def _match(self, things: list[Thing], frame: Frame) -> list[_Item]:
        """Return each thing's item, and count a miss for the others that were in plain sight."""
        known = np.reshape([item.task.target for item in self._items], (-1, 3))
        apart = np.linalg.norm(np.reshape([t.position for t in things], (-1, 1, 3)) - known, axis=2)
        pairs = zip(*linear_sum_assignment(apart.clip(max=_SAME_M)), strict=True)
        found = {new: self._items[old] for new, old in pairs if apart[new, old] < _SAME_M}
        for item in self._items:
            item.misses += item not in found.values() and _shows(frame, item)
        for index, thing in enumerate(things):
            if index not in found:
                task = Identify(self._recogniser, self._config, np.array(thing.position))
                task.fill, found[index] = _FILL, (item := _Item(task, thing.radius_m))
                item.misses = sum(_shows(earlier, item) for earlier in self._frames)
                self._items.append(item)
            found[index].hits += 1
        self._frames.append(frame)
        return [found[index] for index in range(len(things))]


def _shows(frame: Frame, item: _Item) -> bool:
    assert frame.depth_m is not None
    optical = transform(np.linalg.inv(frame.stance.T_world_optical), item.task.target)
    row, column, inside = frame.camera.pixels(optical)
    return bool(
        inside and not optical[2] - frame.depth_m[row, column] > max(item.radius_m, _HIDDEN_M)
    )
