"""Lists the things around a place, and goes to look at those that are still uncertain."""

import collections
import math

import numpy as np

from focal_ros.geometry.poses import transform
from focal_ros.geometry.robot import Frame
from focal_ros.search.identify import Identify
from focal_ros.search.models import Models
from focal_ros.search.settings import SearchConfig
from focal_ros.search.sighting import Sighting
from focal_ros.search.space import Space
from focal_ros.search.task import Ranking
from focal_ros.search.things import Thing, cut_out, located
from focal_ros.search.tracks import Track, Tracks
from focal_ros.search.types import Answer, Interrupted, Outcome, View

_SMALLEST_M = 0.012
_VISITS = 2
_NAMELESS = 0.2
"""What showed only once, and has no likelier name than this, was a flaw of the splitting."""

_FILL = 0.25
"""From any nearer, a thing's parts would be taken for things."""


class Inventory:
    """The `Task` for everything within `inventory_radius_m` of a point."""

    def __init__(self, models: Models, config: SearchConfig, place: np.ndarray) -> None:
        self._models, self._config = models, config
        self._place = Identify(models, config, place, radius_m=config.inventory_radius_m)
        self._place.aside = 0
        self._tracks, self._visits = Tracks(), collections.Counter[int]()
        self._tasks: dict[int, Identify] = {}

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
        labels[window] = self._models.segment(frame.rgb[window])
        points = transform(frame.stance.T_world_optical, camera.lift(frame.depth_m))
        cut_off = {*labels[[0, -1]].ravel().tolist(), *labels[:, [0, -1]].ravel().tolist()}
        whole = (thing for thing in located(labels, points) if thing.id not in cut_off)
        sized = (thing for thing in whole if _SMALLEST_M < thing.radius_m < reach_m)
        things = [it for it in sized if it.position and math.dist(it.position, place) < reach_m]
        for thing, track in zip(things, self._tracks.update(things, frame), strict=True):
            if track.id not in self._tasks:
                self._tasks[track.id] = Identify(self._models, self._config, track.position)
                self._tasks[track.id].fill, self._tasks[track.id].aside = _FILL, 0
            others = points[::4, ::4][~np.isin(labels[::4, ::4], (0, thing.id))]
            others = others[np.isfinite(others[:, 0])]
            seen = Sighting(thing.square, 1.0, np.array(thing.position), thing.radius_m, others)
            self._tasks[track.id].note(frame, True, seen, [cut_out(frame.rgb, labels, thing)])
            track.position = self._tasks[track.id].target
        around = Sighting((column, row, 2 * half), 1.0)
        return self._place.note(frame, True, around, [frame.rgb[window]])

    def things(self) -> list[Thing]:
        """Return the inventory, in the world frame."""
        things: list[Thing] = []
        for track in self._tracks.believed():
            said = self._tasks[track.id].answer()
            glimpsed = track.hits == 1 and track.misses and said.confidence < _NAMELESS
            if glimpsed or said.no is Outcome.NOTHING_THERE:
                continue
            place = (tuple(track.position.tolist()), track.radius_m)
            things.append(Thing(len(things) + 1, None, *place, said.label, said.confidence))
        return things

    def answer(self) -> Answer:
        """See `Task`. It names them all, with their mean confidence."""
        things = self.things()
        confidence = sum(each.confidence / len(things) for each in things)
        return Answer(", ".join(each.label or "?" for each in things), confidence)

    def done(self) -> bool:
        """See `Task`."""
        return bool(self._tracks.believed()) and not self._uncertain()

    def rank(self, space: Space) -> Ranking:
        """See `Task`. Each move is for the least certain thing, but adds to all that it shows."""
        for track in self._uncertain():
            self._tasks[track.id].frame = self._place.frame
            if (ranking := self._tasks[track.id].rank(space)).options:
                self._visits[track.id] += 1
                return ranking
        return self._place.rank(space)

    def best(self) -> View:
        """See `Task`."""
        return self._place.best()

    def worth_returning(self, present: View) -> bool:
        """See `Task`. No one view is the answer."""
        return False

    def _uncertain(self) -> list[Track]:
        tasks, visits = self._tasks, self._visits
        unvisited = (t for t in self._tracks.believed() if visits[t.id] < _VISITS)
        left = (t for t in unvisited if not tasks[t.id].done())
        return sorted(left, key=lambda t: (visits[t.id], tasks[t.id].answer().confidence))
