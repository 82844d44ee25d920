"""Learns the thing at a point, by looking at it from all round."""

import dataclasses

import numpy as np

from focal_ros.errors import DataError
from focal_ros.geometry.robot import Frame
from focal_ros.recognition.taught import Taught
from focal_ros.search.identify import Identify
from focal_ros.search.models import Models
from focal_ros.search.settings import SearchConfig
from focal_ros.search.sides import azimuths, unseen
from focal_ros.search.space import Space
from focal_ros.search.task import Ranking
from focal_ros.search.types import Answer, Outcome, Result, View

_SIDES = 12
_CLEAR, _CLEAN, _LEAST_PX = 0.8, 0.8, 32
"""A view is kept if this much of the thing shows, at this quality and size."""

_NEAR_ENOUGH = 0.5
"""It is dropped again once the thing has been seen in much more detail."""

_ALL_ROUND = 0.2
_ENDINGS = (Outcome.FOUND, Outcome.UNSURE, Outcome.NOTHING_THERE, Outcome.ADVISED)


class Teach(Identify):
    """The `Task` of a teach goal. It keeps the best view of each side."""

    def __init__(
        self, models: Models, config: SearchConfig, target: np.ndarray, label: str
    ) -> None:
        super().__init__(dataclasses.replace(models, taught=Taught()), config, target)
        self._label, self._looker = label, models.taught.looker
        self._sides: dict[int, tuple[tuple[bool, float], View]] = {}

    @property
    def kept(self) -> list[View]:
        """The views to learn."""
        views = [view for _, (_, view) in sorted(self._sides.items())]
        largest_px = max((view.box[2] for view in views), default=0)
        return [view for view in views if view.box[2] >= _NEAR_ENOUGH * largest_px]

    def observe(self, frame: Frame, at_rest: bool) -> View | None:
        """See `Task`. Frames on the way may be blurred, so those at rest come first."""
        if not (view := super().observe(frame, at_rest)):
            return None
        seen = self.sighting
        # Where depth has shown a thing, a view in which it does not is of something else.
        same = self.placing.solid <= 0 if seen.centre is None else not self._is_other(seen)
        clear = seen.visibility >= _CLEAR and view.box[2] >= _LEAST_PX
        if same and clear and (at_rest or view.quality >= _CLEAN):
            side = round(float(azimuths(frame.stance.eye, self.target)) * _SIDES / 2 / np.pi)
            merit = (at_rest, view.box[2] * seen.visibility * view.quality)
            if merit >= self._sides.get(side % _SIDES, (merit,))[0]:
                self._sides[side % _SIDES] = merit, view
        if at_rest and not self.answer().no:
            self._looker.at_scores(self.kept)  # Now, so that the end is not one long wait.
        return view

    def answer(self, may_say_no: bool = True) -> Answer:
        """See `Task`. The label is the user's own, so it is certain once there is a view."""
        if may_say_no and (answer := super().answer()).no is Outcome.NOTHING_THERE:
            return answer
        learned = may_say_no and bool(self.kept)
        return Answer(self._label, float(learned), *self.place())

    def done(self) -> bool:
        """See `Task`."""
        if self.answer().no:
            return super().done()
        around = np.radians(np.arange(0, 360, 5))
        return bool(unseen(around, self.bearings()).max() < _ALL_ROUND)

    def worth_returning(self, present: View) -> bool:
        """See `Task`."""
        return False

    def rank(self, space: Space) -> Ranking:
        """See `Task`. Get one clear view as `Identify` would, then go round."""
        if self.answer().no or not self.kept:
            return super().rank(space)
        options = self.options(space)
        tried = azimuths(np.reshape(self._stops[1:], (-1, 3)), self.target)
        new = unseen(azimuths(options.eyes, self.target), np.append(self.bearings(), tried))
        gain = new * self.clearness(options.eyes) / options.seconds
        return Ranking(options, np.full(len(options), self.best().energy), gain)

    def bearings(self) -> np.ndarray:
        """Return the azimuth of each kept view."""
        return np.array([azimuths(view.stance.eye, view.gaze) for view in self.kept])


class Teacher:
    """Starts a `Teach` task, and learns from it unless the search was cut short."""

    def __init__(self, models: Models, label: str) -> None:
        self._models, self._label = dataclasses.replace(models.for_goal(""), listed=()), label
        self._task: Teach | None = None

    def start(self, config: SearchConfig, target: np.ndarray) -> Teach:
        """Return the task."""
        self._task = Teach(self._models, config, target, self._label)
        return self._task

    def conclude(self, result: Result) -> Result:
        """Learn what the task has kept, and say what that was."""
        task, taught, label = self._task, self._models.taught, self._label
        if not task or result.outcome not in _ENDINGS or not task.kept or result.answer.no:
            outcome, why = result.outcome, ""
            if outcome in _ENDINGS:
                outcome = result.answer.no or outcome
                why = ": no thing is there" if result.answer.no else ": it was never seen clearly"
            answer = result.answer if result.answer.no else Answer()
            message = f"Nothing was taught{why}. {result.message}"
            return dataclasses.replace(result, outcome=outcome, message=message, answer=answer)
        views = task.kept
        try:
            looks = taught.looker.at_scores(views)
            taught.learn(label, [view.crop for view in views], looks, task.bearings().tolist())
        except DataError as error:
            failed = {"outcome": Outcome.ERROR, "message": str(error), "error": error}
            return dataclasses.replace(result, **failed)  # type: ignore[arg-type]
        sides = f"{len(views)} sides" if len(views) > 1 else "one side only"
        kept = f"Saved in {taught.folder / label}." if taught.folder else "It is not saved yet."
        why = "" if task.done() else f" {result.message}"
        message = f"Learned '{label}' from {sides}.{why} {kept}"
        return dataclasses.replace(result, outcome=Outcome.FOUND, message=message, advice=None)
