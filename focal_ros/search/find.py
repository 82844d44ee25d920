"""Looks around for something described in words, then goes to make sure of it."""

import numpy as np

from focal_ros.geometry.poses import bearing, wrap
from focal_ros.geometry.robot import Frame
from focal_ros.search.evidence import Evidence
from focal_ros.search.identify import Identify
from focal_ros.search.imagination import Imagination
from focal_ros.search.recognisers import Recogniser
from focal_ros.search.settings import SearchConfig
from focal_ros.search.sighting import crop, point_at, small_things
from focal_ros.search.space import Space, directions, reachable
from focal_ros.search.task import Ranking
from focal_ros.search.types import View

_HEADINGS = np.radians(np.arange(-180, 180, 10))
_SWEEP = np.radians(125)
_LEVEL = np.radians(8)
_LEAD = 0.05
"""A sighting this probable is worth a closer look."""

_ELSEWHERE_M = 3.0


class Find:
    """The `Task` for a text. `recogniser` must already be seeking it."""

    def __init__(
        self, recogniser: Recogniser, config: SearchConfig, imagination: Imagination | None
    ) -> None:
        self._recogniser, self._config, self._imagination = recogniser, config, imagination
        self._unseen = np.ones(len(_HEADINGS), bool)
        self._lookouts: list[np.ndarray] = []
        self._lead: tuple[View, float] | None = None
        self._closer: Identify | None = None
        self._frame: Frame | None = None

    def observe(self, frame: Frame, at_rest: bool) -> View | None:
        """See `Task`."""
        if self._closer:
            return self._closer.observe(frame, at_rest)
        self._frame, camera, eye = frame, frame.camera, frame.stance.eye
        if at_rest and all(np.linalg.norm(eye - lookout) > 1 for lookout in self._lookouts):
            self._lookouts.append(eye)
            self._unseen[:] = True
        off_axis = abs(wrap(_HEADINGS - bearing(frame.stance.forward)[0]))
        half_view = np.arctan(camera.width / 2 / camera.fx)
        if not at_rest and not self._unseen[off_axis <= max(0.4 * half_view, off_axis.min())].any():
            return None
        self._unseen &= off_axis > max(0.75 * half_view, off_axis.min())

        side = min(camera.width, camera.height)
        boxes = [(camera.width / 2, camera.height / 2, float(side))]
        boxes += [
            (camera.width * x, camera.height * y, 0.55 * side)
            for x in (0.25, 0.5, 0.75)
            for y in (0.38, 0.68)
        ]
        boxes += small_things(frame)
        scores = self._recogniser.score([crop(frame.rgb, box, 1) for box in boxes], frame.rgb)
        merits = (
            -scores.energy / self._recogniser.energy_unit
            + np.log(scores.probabilities[:, 0] + 1e-9) / 2
        )
        best = int(merits.argmax())
        column, row, size = boxes[best]
        point = point_at(frame, column, row, size / 8, self._config.target_range_m)
        merit = float(merits[best] + np.log(scores.quality))
        view = View(
            frame.stamp_s,
            frame.stance,
            boxes[best],
            float(scores.energy[best]),
            scores.probabilities[best],
            merit,
            point,
        )
        if not self._lead or view.merit > self._lead[0].merit:
            self._lead = view, float(size / 2 / camera.fx * np.linalg.norm(point - eye))
        return view

    def answer(self) -> tuple[str, float]:
        """See `Task`."""
        assert self._lead
        lead = Evidence(sought=True)
        lead.add(self._lead[0])
        return self._recogniser.labels[0], max(
            lead.answer()[1], self._closer.answer()[1] if self._closer else 0
        )

    def done(self) -> bool:
        """See `Task`."""
        return self.answer()[1] >= self._config.sure_confidence

    def best(self) -> View:
        """See `Task`."""
        assert self._lead
        views = [self._lead[0], *([self._closer.best()] if self._closer else [])]
        return max(views, key=lambda view: view.probabilities[0])

    def worth_returning(self, present: View) -> bool:
        """See `Task`. It always ends facing what it found."""
        best = self.best()
        towards = best.gaze - present.stance.eye
        facing = present.stance.forward @ towards > np.cos(np.radians(10)) * np.linalg.norm(towards)
        return not facing or bool(present.probabilities[0] < best.probabilities[0] / 2)

    def rank(self, space: Space) -> Ranking:
        """See `Task`. Turn right round first, then follow the best lead, or else try elsewhere."""
        assert self._lead and self._frame
        if self._closer:
            return self._closer.rank(space)
        (lead, radius_m), stance = self._lead, self._frame.stance
        headings = _HEADINGS[self._unseen]
        options = reachable(
            space,
            np.tile(stance.eye, (len(headings), 1)),
            stance.eye + 2 * directions(headings, _LEVEL),
        )
        if len(options):
            turn = abs(wrap(bearing(options.gazes - options.eyes)[0] - bearing(stance.forward)[0]))
            return Ranking(options, np.full(len(options), lead.energy), 1 - abs(turn - _SWEEP) / 4)
        if lead.probabilities[0] >= _LEAD:
            self._closer = Identify(
                self._recogniser, self._config, lead.gaze, True, self._imagination, radius_m
            )
            self._closer.observe(self._frame, at_rest=False)
            return self._closer.rank(space)
        eyes = space.nearby(200, _ELSEWHERE_M, np.random.default_rng(len(self._lookouts)))
        options = reachable(
            space, eyes, eyes + 2 * directions(bearing(eyes - stance.eye)[0], _LEVEL)
        )
        apart = np.linalg.norm(options.eyes[:, None] - np.array(self._lookouts), axis=2).min(1)
        return Ranking(
            options,
            np.full(len(options), lead.energy),
            (apart > 1) * apart**2 / 10 / options.seconds,
        )
