"""Seeks the most recognisable view of anything, as FoCal's own active-vision experiment does."""

import numpy as np

from focal_ros.geometry.poses import bearing
from focal_ros.geometry.robot import Frame
from focal_ros.search.belief import expected_share, likeness, predict
from focal_ros.search.models import Models
from focal_ros.search.placing import Placing
from focal_ros.search.settings import SearchConfig
from focal_ros.search.sighting import point_at, sight
from focal_ros.search.space import Space, directions, reachable
from focal_ros.search.task import Ranking
from focal_ros.search.types import Answer, View

_CANDIDATES = 160
_REACH_M = 2.0
_VIEW_M, _VIEW_ANGLE = 1.2, np.radians(35)
_PITCHES = np.radians([0, 22])
_MOST_VIEWS = 64
_ROOM_M = 1.5
"""Nearer than this, a view is mostly one flat surface, which CLIP is confidently wrong about."""


class Explore:
    """The `Task` without a target. Candidates are level, since the rig knows which way is up."""

    def __init__(self, models: Models, config: SearchConfig) -> None:
        self._models, self._config = models, config
        self._views: list[View] = []
        self._latest: View
        self._answer = Answer()
        self._best_frame: Frame | None = None
        """That of the best view, until it has been read."""

        self._random = np.random.default_rng(0)

    def observe(self, frame: Frame, at_rest: bool) -> View | None:
        """See `Task`."""
        stance, camera = frame.stance, frame.camera
        here = _places(stance.eye[None], stance.forward[None])
        if not at_rest and likeness(here, self._known()).max() > 0.8:
            return None
        (score,) = self._models.rate([frame.rgb], frame.rgb)
        pitch = bearing(stance.forward)[1]
        log_sight = -20 * (stance.roll**2 + (pitch - pitch.clip(*_PITCHES)) ** 2)
        if frame.depth_m is not None:
            depth = frame.depth_m[::8, ::8]
            log_sight += 3 * np.log(np.nan_to_num(depth / _ROOM_M).clip(0, 1).mean() + 0.01)
        box = (camera.cx, camera.cy, float(min(camera.width, camera.height)))
        gaze = stance.eye + 2 * stance.forward
        view = self._latest = View.of(score, frame, box=box, gaze=gaze, log_sight=log_sight)
        self._views = sorted([view, *self._views], key=lambda each: -each.log_weight)[:_MOST_VIEWS]
        self._best_frame = frame if view is self.best() else self._best_frame
        if self._best_frame and (at_rest or not self._models.namer.slow):
            self._answer, self._best_frame = self._name(self._best_frame), None
        return view

    def answer(self) -> Answer:
        """See `Task`."""
        return self._answer

    def done(self) -> bool:
        """See `Task`."""
        upright = -self.best().stance.T_world_optical[2, 1] > np.cos(_PITCHES[1] + 0.1)
        return (
            bool(upright)
            and not self._best_frame
            and self.answer().confidence >= self._config.sure_confidence
        )

    def best(self) -> View:
        """See `Task`."""
        return self._views[0]

    def worth_returning(self, present: View) -> bool:
        """See `Task`."""
        return self.best().log_weight - present.log_weight > 0.05

    def rank(self, space: Space) -> Ranking:
        """See `Task`."""
        eyes = space.nearby(_CANDIDATES, _REACH_M, self._random)
        eyes[::4] = self._latest.stance.eye
        yaws = self._random.uniform(-np.pi, np.pi, _CANDIDATES)
        facing = directions(yaws, self._random.uniform(_PITCHES[0], _PITCHES[1], _CANDIDATES))
        options = reachable(space, eyes, eyes + 2 * facing)
        known, new = self._known(), _places(options.eyes, (options.gazes - options.eyes) / 2)
        log_weights = np.array([view.log_weight for view in self._views])
        near = likeness(new, known)
        floored = np.maximum(log_weights, log_weights[0] - 4)
        mean, variance = predict(likeness(known, known), near, floored)
        gain = expected_share(mean, 2 * variance, log_weights[:1]) * (1 - near.max(1))
        return Ranking(options, -mean * self._models.steering.energy_unit, gain / options.seconds)

    def _name(self, frame: Frame) -> Answer:
        """Name the best view alone, since the others are of other things."""
        naming, camera, placing = self._models.namer.name([self.best()]), frame.camera, Placing()
        middle = point_at(frame, camera.cx, camera.cy, camera.height / 20, _ROOM_M)
        placing.add(sight(frame, middle, _VIEW_M / 2), middle)
        return Answer(naming.label, naming.confidence, *placing.place(), naming.runners_up)

    def _known(self) -> np.ndarray:
        return np.array([_places(view.stance.eye, view.stance.forward) for view in self._views])


def _places(eyes: np.ndarray, forwards: np.ndarray) -> np.ndarray:
    return np.hstack([eyes / _VIEW_M, forwards / _VIEW_ANGLE])
