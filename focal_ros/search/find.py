"""Looks around for something described in words, then goes to make sure of it."""

import dataclasses

import numpy as np

from focal_ros.geometry.poses import bearing, wrap
from focal_ros.geometry.robot import Frame, Stance
from focal_ros.search.identify import Identify
from focal_ros.search.imagination import Imagination
from focal_ros.search.recognisers import Recogniser
from focal_ros.search.settings import SearchConfig
from focal_ros.search.sighting import point_at, separate_things, upright_crop
from focal_ros.search.space import Space, directions, reachable
from focal_ros.search.task import Ranking
from focal_ros.search.types import View

_HEADINGS = np.radians(np.arange(-180, 180, 10))
_LEVEL = np.radians(8)
_WORTH_A_LOOK = 0.05
_MOST_LEADS = 4
_SAME_THING_M = 1.0
_MOVES_PER_LEAD = 2
_ELSEWHERE_M = 3.0


@dataclasses.dataclass(eq=False)
class _Lead:
    """A place where the thing may be, with the task that checks it."""

    task: Identify
    moves: int = 0

    @property
    def confidence(self) -> float:
        return self.task.evidence.answer()[1]


class Find:
    """The `Task` for a text. `recogniser` must already be seeking it."""

    def __init__(
        self, recogniser: Recogniser, config: SearchConfig, imagination: Imagination | None
    ) -> None:
        self._recogniser, self._config, self._imagination = recogniser, config, imagination
        self._unseen = np.ones(len(_HEADINGS), bool)
        self._lookouts: list[np.ndarray] = []
        self._leads: list[_Lead] = []
        self._following: _Lead | None = None
        self._frame: Frame

    def observe(self, frame: Frame, at_rest: bool) -> View | None:
        """See `Task`."""
        self._frame, camera, eye = frame, frame.camera, frame.stance.eye
        if self._following:
            return self._following.task.observe(frame, at_rest)
        if at_rest and all(np.linalg.norm(eye - lookout) > 1 for lookout in self._lookouts):
            self._lookouts.append(eye)
            self._unseen[:] = True
        off_axis = abs(wrap(_HEADINGS - bearing(frame.stance.forward)[0]))
        half_view = np.arctan(camera.width / 2 / camera.fx)
        if not at_rest and not self._unseen[off_axis <= max(0.4 * half_view, off_axis.min())].any():
            return None
        self._unseen &= off_axis > max(0.75 * half_view, off_axis.min())
        return self._note(self._best_crop(frame))

    def answer(self) -> tuple[str, float]:
        """See `Task`."""
        return self._recogniser.labels[0], self._likeliest().confidence

    def done(self) -> bool:
        """See `Task`."""
        return self.answer()[1] >= self._config.sure_confidence

    def best(self) -> View:
        """See `Task`."""
        return self._likeliest().task.best()

    def worth_returning(self, present: View) -> bool:
        """See `Task`. It always ends facing what it found."""
        best = self.best()
        towards = best.gaze - present.stance.eye
        facing = present.stance.forward @ towards > np.cos(np.radians(10)) * np.linalg.norm(towards)
        return not facing or bool(present.probabilities[0] < best.probabilities[0] / 2)

    def rank(self, space: Space) -> Ranking:
        """See `Task`. Turn right round first, then check the leads, or else try elsewhere."""
        stance = self._frame.stance
        if not self._following and len((turns := self._turns(space, stance)).options):
            return turns
        # A lead that closer looks have not confirmed gives way to the next.
        lead = max(
            self._leads, key=lambda each: each.confidence / (1 + each.moves // _MOVES_PER_LEAD)
        )
        self._following = lead if lead.confidence >= _WORTH_A_LOOK else None
        if self._following:
            lead.moves += 1
            lead.task.frame = self._frame
            return lead.task.rank(space)
        eyes = space.nearby(200, _ELSEWHERE_M, np.random.default_rng(len(self._lookouts)))
        options = reachable(
            space, eyes, eyes + 2 * directions(bearing(eyes - stance.eye)[0], _LEVEL)
        )
        apart = np.linalg.norm(options.eyes[:, None] - np.array(self._lookouts), axis=2).min(1)
        gain = (apart > 1) * apart**2 / 10
        return Ranking(options, np.full(len(options), self.best().energy), gain / options.seconds)

    def _turns(self, space: Space, stance: Stance) -> Ranking:
        """Rate turns on the spot by how many unseen headings they sweep past."""
        headings = _HEADINGS[self._unseen]
        eyes = np.tile(stance.eye, (len(headings), 1))
        options = reachable(space, eyes, eyes + 2 * directions(headings, _LEVEL))
        now, unseen = stance.head[0], wrap(headings - stance.yaw)
        ends = wrap(bearing(options.gazes - options.eyes)[0] - stance.yaw)[:, None]
        swept = (
            (unseen >= np.minimum(now, ends) - 0.01) & (unseen <= np.maximum(now, ends) + 0.01)
        ).sum(1)
        return Ranking(options, np.full(len(options), self.best().energy), swept.astype(float))

    def _best_crop(self, frame: Frame) -> View:
        camera = frame.camera
        side = min(camera.width, camera.height)
        grid = [
            (camera.width * x, camera.height * y, 0.55 * side)
            for x in (0.25, 0.5, 0.75)
            for y in (0.38, 0.68)
        ]
        boxes = [(camera.width / 2, camera.height / 2, float(side)), *grid, *separate_things(frame)]
        scores = self._recogniser.score([upright_crop(frame, box, 1) for box in boxes], frame.rgb)
        merits = -scores.energy / self._recogniser.energy_unit + np.log(scores.quality)
        best = int(np.argmax(merits + np.log(scores.probabilities[:, 0] + 1e-9)))
        column, row, size = boxes[best]
        point = point_at(frame, column, row, size / 8, self._config.target_range_m)
        seen = (float(scores.energy[best]), scores.probabilities[best], float(merits[best]))
        return View(frame.stamp_s, frame.stance, boxes[best], *seen, point, None, scores.quality)

    def _note(self, view: View) -> View:
        """Keep a view as a lead, unless a better one points at the same thing."""
        radius_m = (
            view.box[2] / 2 / self._frame.camera.fx * np.linalg.norm(view.gaze - view.stance.eye)
        )
        new = _Lead(
            Identify(
                self._recogniser, self._config, view.gaze, True, self._imagination, float(radius_m)
            )
        )
        new.task.evidence.add(view)
        same = [
            lead
            for lead in self._leads
            if np.linalg.norm(lead.task.target - view.gaze) < _SAME_THING_M
        ]
        if all(new.confidence > lead.confidence for lead in same):
            kept = [new, *(lead for lead in self._leads if lead not in same)]
            self._leads = sorted(kept, key=lambda lead: -lead.confidence)[:_MOST_LEADS]
        return view

    def _likeliest(self) -> _Lead:
        return max(self._leads, key=lambda lead: lead.confidence)
