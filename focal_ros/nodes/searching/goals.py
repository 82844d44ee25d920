"""The `FindView` action server."""

import dataclasses
import math
import threading
import time
from collections.abc import Callable

from geometry_msgs.msg import PointStamped
from rclpy.action import ActionClient, ActionServer, CancelResponse, GoalResponse
from rclpy.action.server import ServerGoalHandle
from rclpy.qos import QoSProfile
from rclpy.task import Future

from focal_ros.action import FindView
from focal_ros.errors import FocalError, describe_error
from focal_ros.files import decode_image
from focal_ros.nodes.base import BaseNode
from focal_ros.nodes.inputs.posed_frames import PosedFrames
from focal_ros.nodes.ros import fill
from focal_ros.nodes.searching.answers import answer_fields, approach_fields
from focal_ros.nodes.searching.detections import Detections
from focal_ros.nodes.searching.markers import Markers
from focal_ros.nodes.searching.rig import PlannerLink, RosRig
from focal_ros.nodes.settings import FocalNodeConfig, FramesConfig
from focal_ros.recordings import messages
from focal_ros.search.loop import Search, Watcher
from focal_ros.search.settings import SearchConfig
from focal_ros.search.types import ANSWERED, Goal, Interrupted, Outcome, Progress, Result, View

ACTION = "find_view"
_CLICK_LASTS_S = 60.0
_BURST = QoSProfile(depth=500)
"""With a shorter queue, some of a burst of requests would never be answered."""

_STUCK_S, _ALARM_S = 1.0, 3.0
"""A search that is silent this long is not waited for once it must end, and then reported."""

_MOST_STUCK = 4
_SUCCESSES = (*ANSWERED, Outcome.ADVISED)


class _Job:
    """One goal. Its thread may hang in a model, so the executor can end it without that thread."""

    def __init__(self, node: BaseNode, handle: ServerGoalHandle) -> None:
        self._node, self.handle, self.done = node, handle, Future(executor=node.executor)
        self._started_s, self._checked_s = node.now_s, time.monotonic()
        self.allowed_s = handle.request.deadline_s or node.config(SearchConfig).allowed_s("")
        self._lock = threading.Lock()
        self.ending: Interrupted | None = None
        self.so_far = Result(Outcome.ERROR, "")
        self.returned = False
        self.rig: RosRig

    @property
    def silence_s(self) -> float:
        """Wall time since its thread last looked up."""
        return time.monotonic() - self._checked_s

    def end(self, outcome: Outcome, message: str) -> None:
        """Make it end; the first reason counts."""
        self.ending = self.ending or Interrupted(outcome, message)

    def must_end(self) -> Interrupted | None:
        """Return why, if it must."""
        now_s = self._node.now_s
        self._started_s = self._started_s or now_s  # Simulated time is 0 until the first tick.
        if self.handle.is_cancel_requested:
            self.end(Outcome.CANCELLED, "The goal was cancelled.")
        if now_s - self._started_s > self.allowed_s:
            self.end(Outcome.DEADLINE, f"The deadline of {self.allowed_s:g} s has passed.")
        return self.ending

    def check(self) -> None:
        """Raise, on its own thread, if it must end."""
        self._checked_s = time.monotonic()
        if ending := self.must_end():
            raise ending

    def finish(self, result: Result) -> None:
        """Hand the executor the result, unless it has one."""
        with self._lock:
            if not self.done.done():
                self.done.set_result(result)
        self._node.executor.wake()


class GoalServer:
    """Runs one search at a time, on a thread of its own.

    It outlives deactivation, so that a client whose goal that ends still gets its result.
    """

    def __init__(self, node: BaseNode, begin: Callable[[Goal], Search]) -> None:
        self._node, self._begin = node, begin
        self._advised: Search | None = None
        self._jobs: list[_Job] = []
        self._abandoned: list[_Job] = []
        self._click: tuple[float, PointStamped | None] = (-math.inf, None)
        self._server = ActionServer(
            node,
            FindView,
            ACTION,
            self._execute,
            goal_callback=self._admit,
            handle_accepted_callback=self._accept,
            cancel_callback=lambda _: CancelResponse.ACCEPT,
            goal_service_qos_profile=_BURST,
            result_service_qos_profile=_BURST,
            cancel_service_qos_profile=_BURST,
        )
        self._own_client = ActionClient(node, FindView, ACTION)
        node.create_timer(0.1, self._abandon_stuck, clock=node.wall_clock)

    def connect(self, frames: PosedFrames) -> None:
        """Take goals for a newly activated node."""
        node = self._node
        self._frames, self._planner, self._markers = frames, PlannerLink(node), Markers(node)
        self._detections = Detections(node)
        self._world = node.config(FramesConfig).world_frame
        node.subscribe(PointStamped, "clicked_point", self._on_click)

    @property
    def busy(self) -> bool:
        """Whether a goal is running."""
        return bool(self._jobs)

    def end_all(self, outcome: Outcome, message: str) -> None:
        """Make the running goals end, and leave none to resume."""
        self._advised = None
        for job in self._jobs:
            job.end(outcome, message)

    def problem(self) -> str:
        """Say so if a search's thread has not come back from a model."""
        jobs = [job for job in (*self._jobs, *self._abandoned) if not job.returned]
        silence_s = max((job.silence_s for job in jobs), default=0)
        if silence_s < _ALARM_S:
            return ""
        return f"The recogniser, or another of a search's models, hangs: {silence_s:.0f} s so far."

    def _admit(self, request: FindView.Goal) -> GoalResponse:
        if self._node.stopping.is_set():
            self._node.warn("Rejected a goal: the node is not active.")
        elif self.busy and not request.preempt:
            self._node.warn("Rejected a goal: a search is running; set preempt to replace it.")
        else:
            return GoalResponse.ACCEPT
        return GoalResponse.REJECT

    def _accept(self, handle: ServerGoalHandle) -> None:
        job, earlier = _Job(self._node, handle), self._jobs
        job.rig = RosRig(self._node, self._frames, self._planner, job.check)
        self._jobs = [*earlier, job]
        self._node.work(lambda: self._run(job, earlier))
        handle.execute()

    async def _execute(self, handle: ServerGoalHandle) -> FindView.Result:
        job = next(job for job in self._jobs if job.handle is handle)
        result: Result = await job.done
        self._jobs = [other for other in self._jobs if other is not job]
        if handle.is_cancel_requested:
            handle.canceled()
        elif result.outcome in _SUCCESSES:
            handle.succeed()
        else:
            handle.abort()
        self._node.get_logger().info(str(result))
        if result.outcome in (Outcome.NO_INPUT, Outcome.ERROR):
            self._node.name_fault(f"A search failed: {result.message}")
        header = messages.header(self._node.now_s, self._world)
        fields = {**result.summary(), "inventory": messages.things(header, result.things)}
        fields.update(approach=approach_fields(result.approach, self._world))
        fields.update(searched=fields["searched"] or {})
        seen_s = result.best.stamp_s if result.best else 0
        fields.update(answer_fields(result.answer, seen_s, self._world))
        if result.best:
            fields.update(best_pose=self._pose(result.best), energy=result.best.energy)
        if result.advice:
            fields.update(next_view=job.rig.describe(result.advice))
        return fill(FindView.Result(), fields)

    def _abandon_stuck(self) -> None:
        self._abandoned = [job for job in self._abandoned if not job.returned]
        for job in self._jobs:
            if job.silence_s > _STUCK_S and not job.done.done():
                if reason := job.rig.stop_reason:
                    job.end(Outcome.MOTION_FAILED, reason)
                if ending := job.must_end():
                    self._abandoned.append(job)
                    message = f"{ending} The recogniser has not answered for {job.silence_s:.0f} s."
                    job.finish(
                        dataclasses.replace(job.so_far, outcome=ending.outcome, message=message)
                    )

    def _run(self, job: _Job, earlier: list[_Job]) -> None:
        try:
            request, resumed = job.handle.request, self._resumed(job.handle.request)
            goal = resumed.goal if resumed else self._read_goal(job)
            job.allowed_s = request.deadline_s or self._node.config(SearchConfig).allowed_s(
                goal.kind
            )
            job.rig.region, self._advised = goal.region, None
            for other in earlier:  # Only a goal that can run replaces another.
                other.end(Outcome.PREEMPTED, "A new goal replaced this one.")
            while not all(other.done.done() for other in earlier):
                job.check()
                time.sleep(0.005)
            if len(self._abandoned) >= _MOST_STUCK:
                raise FocalError("The recogniser hangs in every search. Restart the focal node.")
            watcher = Watcher(lambda progress: self._feed_back(job, progress), self._markers.show)
            self._detections.clear()
            result = (search := resumed or self._begin(goal)).run(job.rig, watcher)
            self._advised = search if result.outcome is Outcome.ADVISED and not job.ending else None
            self._markers.show_searched(result.searched)
            if result.outcome in _SUCCESSES and not job.ending:
                self._detections.publish(result)
            job.finish(result)
        except (Exception, SystemExit) as error:  # Whatever went wrong, the client gets an outcome.
            outcome = error.outcome if isinstance(error, Interrupted) else Outcome.ERROR
            job.finish(Result(outcome, describe_error(error)))
        job.returned = True

    def _resumed(self, request: FindView.Goal) -> Search | None:
        if not 0 <= request.deadline_s < 1e9:
            raise FocalError(
                f"deadline_s cannot be {request.deadline_s}. Give seconds, or 0 for the default."
            )
        if request.resume and not self._advised:
            raise FocalError("There is nothing to resume, since the last goal did not end advised.")
        return self._advised if request.resume else None

    def _read_goal(self, job: _Job) -> Goal:
        request = job.handle.request
        point = messages.read_xyz(request.target.point)
        given = request.target if request.target.header.frame_id or any(point) else None
        photo = decode_image(bytes(request.photo)) if request.photo else None
        finding = (request.find_all, job.rig.region_in_world(request.region), request.size_m)
        goal = Goal(request.kind, given and point, request.text, photo, *finding)
        (clicked_s, click), self._click = self._click, (-math.inf, None)
        if goal.kind not in ("find", "explore") and time.monotonic() - clicked_s < _CLICK_LASTS_S:
            given = given or click
        return dataclasses.replace(goal, target=given and job.rig.in_world(given))

    def _pose(self, view: View) -> messages.Fields:
        return {
            "header": messages.header(view.stamp_s, self._world),
            "pose": messages.pose(view.stance.T_world_reported),
        }

    def _feed_back(self, job: _Job, progress: Progress) -> None:
        if job.done.done():
            return
        view, effort = progress.view, {"moves": progress.moves, "travel_m": progress.travel_m}
        best = max(view, job.so_far.best or view, key=lambda each: each.log_weight)
        so_far = Result(Outcome.ERROR, "", best, progress.answer, progress.moves, progress.travel_m)
        job.so_far = dataclasses.replace(so_far, searched=progress.searched)
        self._markers.show_searched(progress.searched)
        fields = {"pose": self._pose(view), "box": view.box, "energy": view.energy, **effort}
        fields.update(answer_fields(progress.answer, view.stamp_s, self._world))
        fields.update(searched=progress.searched.summary() if progress.searched else {})
        job.handle.publish_feedback(fill(FindView.Feedback(), fields))

    def _on_click(self, point: PointStamped) -> None:
        point.header.stamp.sec = point.header.stamp.nanosec = 0  # RViz may be on another clock.
        if self._node.config(FocalNodeConfig).click_starts_goal:
            self._own_client.send_goal_async(FindView.Goal(target=point, preempt=True))
        else:
            self._click = (time.monotonic(), point)
