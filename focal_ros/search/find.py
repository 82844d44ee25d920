"""Looks around for something described in words, then goes to make sure of it."""

import dataclasses
import itertools
import math

import numpy as np

from focal_ros.geometry.robot import Frame
from focal_ros.search.identify import Identify
from focal_ros.search.imagination import Imagination
from focal_ros.search.lookouts import Lookouts
from focal_ros.search.models import Models
from focal_ros.search.settings import SearchConfig
from focal_ros.search.sighting import point_at, separate_things, upright_crop
from focal_ros.search.space import Space
from focal_ros.search.task import Ranking
from focal_ros.search.types import Answer, View

_WORTH_A_LOOK = 0.05
_MOST_LEADS = 4
_SAME_M = 1.0
_MOVES_PER_LEAD = 2
_CLOSE_M = 5.0


@dataclasses.dataclass(eq=False)
class _Lead:
    """A place where the thing may be, with the task that checks it."""

    task: Identify
    moves: int = 0

    @property
    def certainty(self) -> float:
        """The answering model's confidence. A sight from afar is only a reason to go there."""
        evidence = self.task.evidence
        distance_m = np.linalg.norm(evidence.eyes - self.task.target, axis=1).min()
        return evidence.naming.confidence * min(_CLOSE_M / float(distance_m), 1) ** 2

    @property
    def confidence(self) -> float:
        """That certainty or, until the answering model has had a look, CLIP's."""
        evidence = self.task.evidence
        return self.certainty if evidence.views_read else float(evidence.hunch()[0])


class Find:
    """The `Task` for a text. `models` must already be seeking it."""

    def __init__(
        self, models: Models, config: SearchConfig, imagination: Imagination | None
    ) -> None:
        self._models, self._config, self._imagination = models, config, imagination
        self._lookouts = Lookouts()
        self._leads: list[_Lead] = []
        self._following: _Lead | None = None
        self._frame: Frame

    def observe(self, frame: Frame, at_rest: bool) -> View | None:
        """See `Task`."""
        self._frame = frame
        if self._following:
            return self._following.task.observe(frame, at_rest)
        if not self._lookouts.admit(frame, at_rest):
            return None
        view = self._best_crop(frame)
        distance_m = float(np.linalg.norm(view.gaze - frame.stance.eye))
        self._add_lead(view, view.box[2] / 2 / frame.camera.fx * distance_m)
        if at_rest:
            for lead in self._leads:
                if not lead.task.evidence.views_read and lead.confidence >= _WORTH_A_LOOK:
                    lead.task.evidence.read()
        return view

    def answer(self) -> Answer:
        """See `Task`."""
        lead = self._likeliest()
        answer = lead.task.answer(may_say_no=False)
        seen = None if self._frame.depth_m is None else tuple(lead.task.target.tolist())
        return Answer(self._models.sought, lead.certainty, answer.position or seen, answer.size)

    def done(self) -> bool:
        """See `Task`."""
        return self.answer().confidence >= self._config.sure_confidence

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
        stance, energy = self._frame.stance, self.best().energy
        if not self._following and (turns := self._lookouts.turns(space, stance, energy)).options:
            return turns
        # A lead that closer looks have not confirmed gives way to the next.
        lead = max(self._leads, key=lambda it: it.confidence / (1 + it.moves // _MOVES_PER_LEAD))
        self._following = lead if lead.confidence >= _WORTH_A_LOOK else None
        if self._following:
            lead.moves += 1
            lead.task.frame = self._frame
            return lead.task.rank(space)
        return self._lookouts.elsewhere(space, stance, energy)

    def _best_crop(self, frame: Frame) -> View:
        camera = frame.camera
        side = min(camera.width, camera.height)
        spots = itertools.product((0.25, 0.5, 0.75), (0.38, 0.68))
        grid = [(camera.width * x, camera.height * y, 0.55 * side) for x, y in spots]
        boxes = [(camera.width / 2, camera.height / 2, float(side)), *grid, *separate_things(frame)]
        scores = self._models.rate([upright_crop(frame, box, 1) for box in boxes], frame.rgb)
        best = np.argmax([it.log_weight + np.log(it.probabilities[0] + 1e-9) for it in scores])
        column, row, size = boxes[best]
        point = point_at(frame, column, row, size / 8, self._config.target_range_m)
        # These crops are not centred on the thing, so their look says nothing of its side.
        score = dataclasses.replace(scores[best], pose_embedding=None)
        return View.of(score, frame, box=boxes[best], gaze=point)

    def _add_lead(self, view: View, radius_m: float) -> None:
        """Keep a view as a lead, unless a better one points at the same thing."""
        new = _Lead(Identify(self._models, self._config, view.gaze, self._imagination, radius_m))
        new.task.evidence.add(view)
        same = [lead for lead in self._leads if math.dist(lead.task.target, view.gaze) < _SAME_M]
        if all(new.confidence > lead.confidence for lead in same):
            kept = [new, *(lead for lead in self._leads if lead not in same)]
            self._leads = sorted(kept, key=lambda lead: -lead.confidence)[:_MOST_LEADS]

    def _likeliest(self) -> _Lead:
        return max(self._leads, key=lambda lead: lead.confidence)
