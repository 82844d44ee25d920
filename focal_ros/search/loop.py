"""The search itself. It runs unchanged under ROS, in the simulator and in benchmarks."""

import contextlib
import dataclasses
import math
from collections.abc import Callable

import numpy as np

from focal_ros.errors import describe_error
from focal_ros.frost.health import CameraHealth
from focal_ros.geometry.poses import bearing, planar_pose
from focal_ros.geometry.robot import Frame, Viewpoint
from focal_ros.motion.driver import Blocked
from focal_ros.search.explore import Explore
from focal_ros.search.finding.find import Find
from focal_ros.search.identify import Identify
from focal_ros.search.imagination import Imagination
from focal_ros.search.inventory import Inventory
from focal_ros.search.levelling import Leveller
from focal_ros.search.mapping import Mapper
from focal_ros.search.models import Models
from focal_ros.search.settings import USUAL_MOVES, SearchConfig
from focal_ros.search.shake import is_smeared, steadied
from focal_ros.search.sighting import has_depth, point_at
from focal_ros.search.space import directions, reachable
from focal_ros.search.task import Ranking, Task
from focal_ros.search.teach import Teacher
from focal_ros.search.types import (
    Advised,
    Answer,
    Goal,
    Interrupted,
    Outcome,
    Progress,
    Result,
    Rig,
    View,
)

_MOST_BLOCKED, _MOST_BLANKS = 6, 5
_TOO_FAR = "The distance that it may travel is used up."
_DEGRADED = 0.8

_AROUND = directions(np.arange(8) * np.pi / 4, 0)
_BESIDE = np.vstack([np.zeros(3), 0.05 * _AROUND, 0.12 * _AROUND])


@dataclasses.dataclass(frozen=True)
class Watcher:
    """Callbacks for whoever shows a search."""

    on_view: Callable[[Progress], None] = lambda _: None
    on_ranking: Callable[[Ranking], None] = lambda _: None


def search(
    rig: Rig,
    models: Models,
    goal: Goal,
    config: SearchConfig,
    watcher: Watcher | None = None,
    mapper: Mapper | None = None,
) -> Result:
    """Move `rig` until the goal is answered, and leave it at the best view.

    A find starts from what `mapper` remembers. Whoever has the frames hands them to it.
    """
    return Search(models, goal, config, mapper).run(rig, watcher)


class Search:
    """One goal. After a run that ends `advised`, another goes on with the same evidence."""

    def __init__(
        self, models: Models, goal: Goal, config: SearchConfig, mapper: Mapper | None = None
    ) -> None:
        self.goal, self._mapper = goal, mapper
        self._teacher = Teacher(models, goal.text) if goal.kind == "teach" else None
        self._models = models if self._teacher else models.seeking(goal)
        # Exploring seeks level views by moving, so it must judge the poses that the rig reports.
        self._config = dataclasses.replace(config, level=config.level and goal.kind != "explore")
        self._task: Task | None = None
        self._moves = 0

    def run(self, rig: Rig, watcher: Watcher | None = None) -> Result:
        """See `search`."""
        run = Roam if self.goal.kind == "find" else Run
        result = run(rig, self._config, watcher or Watcher(), self._moves).follow(self._start)
        self._moves = result.moves + 1  # Whoever was advised makes that move.
        return self._teacher.conclude(result) if self._teacher else result

    def _start(self, frame: Frame) -> Task:
        self._task = self._task or self._new_task(frame)
        return self._task

    def _new_task(self, frame: Frame) -> Task:
        models, goal, config = self._models, self.goal, self._config
        if goal.kind == "find":
            return Find(models, config, goal, frame, self._mapper)
        if goal.kind == "explore":
            return Explore(models, config)
        target = np.array(goal.target or centre_of(frame, config))
        if self._teacher:
            return self._teacher.start(config, target)
        if goal.kind == "inventory":
            return Inventory(models, config, target)
        imagines = models.known_map or config.imagine == "seen"
        imagination = Imagination(models.known_map, models.device) if imagines else None
        ranged = bool(goal.target) or has_depth(frame)
        return Identify(models, config, target, imagination, ranged=ranged)


def centre_of(frame: Frame, config: SearchConfig) -> np.ndarray:
    """Return the world point that a goal without a target means."""
    camera = frame.camera
    return point_at(frame, camera.cx, camera.cy, camera.height / 20, config.target_range_m)


class Run:
    """One search: look, rank, move, and finally return to the best view."""

    _most_moves: float = USUAL_MOVES

    def __init__(self, rig: Rig, config: SearchConfig, watcher: Watcher, moves: int = 0) -> None:
        self._rig, self._config, self._watcher = rig, config, watcher
        self._moves, self._start_m = moves, rig.travel_m
        self._most_moves = self._most_moves if config.max_moves < 0 else config.max_moves
        self._present: View | None = None
        self._health, self._believed, self._blanks = CameraHealth(), False, 0
        self._level = Leveller() if config.level else lambda frame: frame
        self._task: Task
        self._so_far = Result(Outcome.UNSURE, "")
        """As of the last view, so that ending never needs a model that has failed."""

    def follow(self, start: Callable[[Frame], Task]) -> Result:
        """Run the task that `start` makes from the first frame."""
        try:
            first = self._rig.look()
            self._task = start(first)
            self._dwell(first)
            message = self._seek()
            message += self._return()
        except Advised as stop:
            self._moves -= 1
            if self._lacks_only_a_range():
                return self._result(Outcome.FOUND, "The evidence is enough.")
            return dataclasses.replace(self._result(stop.outcome, str(stop)), advice=stop.viewpoint)
        except Interrupted as stop:
            return self._result(stop.outcome, str(stop))
        except Exception as error:
            result = self._result(Outcome.ERROR, describe_error(error))
            return dataclasses.replace(result, error=error)
        return self._result(self._so_far.answer.outcome_at(self._config.unsure_confidence), message)

    def _lacks_only_a_range(self) -> bool:
        """A robot that may not move is not sent off for that."""
        task, answer = self._task, self._so_far.answer
        sure = bool(answer.label) and answer.confidence >= self._config.sure_confidence
        return sure and type(task) is Identify and task.wants_parallax

    def _seek(self) -> str:
        blocked: list[Viewpoint] = []
        while not self._task.done():
            assert self._present
            left = self._most_moves - self._moves
            # The last move is kept for the way back, unless the budget allows nothing else.
            if left <= (self._most_moves > 2):
                return "The moves are used up."
            if self._too_far:
                return _TOO_FAR
            ranking = self._task.rank(space := self._rig.space()).without(blocked)
            self._watcher.on_ranking(ranking)
            if not len(ranking.options):
                return "No other viewpoint is within reach."
            if ranking.gain_per_s.max() < self._config.min_gain_per_m * space.speed:
                return "No other viewpoint is worth the travel."
            viewpoint = ranking.options.viewpoint(int(ranking.gain_per_s.argmax()))
            if reason := self._go(viewpoint, stop_when_done=True):
                blocked.append(viewpoint)
                if len(blocked) == _MOST_BLOCKED:
                    return f"{len(blocked)} viewpoints were blocked. {reason}"
        return "The evidence is enough."

    def _return(self) -> str:
        assert self._present
        spent = self._moves >= self._most_moves or self._too_far
        if spent or not self._task.worth_returning(self._present):
            return ""
        best = self._task.best()
        # A view from the way may have been taken closer to something than a viewpoint may be.
        near = reachable(self._rig.space(), best.stance.eye + _BESIDE, best.gaze)
        exact = Viewpoint(tuple(best.stance.eye.tolist()), tuple(best.gaze.tolist()))
        viewpoint = near.viewpoint(0) if len(near) else exact
        reason = self._go(viewpoint, stop_when_done=False)
        return reason and f" The way back to the best view is blocked. {reason}"

    def _go(self, viewpoint: Viewpoint, stop_when_done: bool) -> str:
        """Travel and look; return why the way was blocked, if it was."""
        before_m, reason = self._rig.travel_m, ""
        self._moves += 1
        try:
            with contextlib.closing(self._rig.travel(viewpoint)) as frames:
                for frame in frames:
                    self._observe(frame, at_rest=False)
                    if self._too_far or (stop_when_done and self._task.done()):
                        break
        except Blocked as error:
            reason = str(error)
            self._moves -= self._rig.travel_m - before_m < 0.01
        self._dwell(self._rig.look())
        return reason

    def _dwell(self, frame: Frame) -> None:
        """Observe at rest. Noise and snow differ from frame to frame, so a mean is cleaner."""
        if self._config.remedies and self._moves:
            frame = steadied(frame, self._rig.look)
        self._observe(frame, at_rest=True)
        degraded = self._present and self._present.quality < _DEGRADED
        if degraded and self._config.burst_frames > 1 and not self._task.done():
            burst = [frame, *(self._rig.look() for _ in range(self._config.burst_frames - 1))]
            alike = [each.rgb for each in burst if each.rgb.shape == burst[-1].rgb.shape]
            mean = np.rint(np.mean(alike, 0, np.float32))
            self._observe(dataclasses.replace(burst[-1], rgb=mean.astype(np.uint8)), at_rest=True)

    def _observe(self, frame: Frame, at_rest: bool) -> None:
        # Exploring starts from any pose, and gets away from a blank view by moving.
        fault = self._health.check(frame.rgb, frame.stance.T_world_optical, frame.depth_m)
        if fault and not isinstance(self._task, Explore):
            self._blanks += at_rest
            # Without depth, the camera may merely face a plain wall. A find turns away from that.
            roams = isinstance(self._task, Find)
            wall = not has_depth(frame) and fault not in ("black", "frozen")
            wall &= self._blanks <= _MOST_BLANKS if roams else self._believed
            if at_rest and not wall:
                shown = fault.replace("_", " ")
                raise Interrupted(Outcome.NO_INPUT, f"The camera's picture is {shown}.")
            if not (at_rest and roams):
                return
        else:
            self._believed, self._blanks = True, 0
        if view := self._task.observe(frame := self._level(frame), at_rest):
            self._present, self._so_far = view, self._sum_up()
            answer, effort = self._so_far.answer, (self._moves, self._travel_m)
            self._watcher.on_view(Progress(frame, view, answer, *effort, self._so_far.searched))

    def _sum_up(self) -> Result:
        task, best, answer = self._task, self._task.best(), self._task.answer()
        things = tuple(task.things()) if isinstance(task, Inventory) else ()
        return Result(
            Outcome.UNSURE, "", best, answer, things=things, approach=_facing(best, answer)
        )

    @property
    def _too_far(self) -> bool:
        return self._travel_m >= self._config.max_travel_m

    @property
    def _travel_m(self) -> float:
        return self._rig.travel_m - self._start_m

    def _result(self, outcome: Outcome, message: str) -> Result:
        ended = dataclasses.replace(self._so_far, outcome=outcome, message=message)
        return dataclasses.replace(ended, moves=self._moves, travel_m=self._travel_m)


class Roam(Run):
    """A find. Its task gets round what blocks them."""

    _task: Find
    _most_moves = math.inf

    def _seek(self) -> str:
        task, failures = self._task, 0
        while not task.finished:
            if self._too_far or self._moves >= self._most_moves:
                return _TOO_FAR if self._too_far else "The moves are used up."
            self._watcher.on_ranking(ranking := task.rank(self._rig.space()))
            self._so_far = self._sum_up()
            if task.exhausted:
                return "No other place is within reach."
            if not task.finished:
                reason = self._go(ranking.options.viewpoint(0), stop_when_done=True)
                if failures := failures + 1 if reason else 0:
                    task.blocked()
                if failures == 2 * _MOST_BLOCKED:
                    return f"{failures} viewpoints in a row were blocked. {reason}"
        return "The evidence is enough."

    def _observe(self, frame: Frame, at_rest: bool) -> None:
        """What a smeared frame passes over stays unsearched, and so gets a look from a stop."""
        if at_rest or not (self._config.remedies and is_smeared(frame.rgb)):
            super()._observe(frame, at_rest)

    def _sum_up(self) -> Result:
        task, answer = self._task, self._task.answer()
        found = Result(Outcome.UNSURE, "", task.best(), answer, things=tuple(task.things()))
        approach = _facing(task.nearest_view(), answer)
        return dataclasses.replace(found, searched=task.searched(), approach=approach)


def _facing(view: View, answer: Answer) -> np.ndarray | None:
    """Return the base's pose at a view, turned towards the thing."""
    if not answer.position:
        return None
    x, y = view.stance.xy
    T = planar_pose(x, y, bearing(np.subtract(answer.position, (x, y, 0)))[0])
    T[2, 3] = view.stance.floor_m
    return T
