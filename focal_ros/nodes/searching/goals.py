"""The `FindView` action server."""

import dataclasses
import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from geometry_msgs.msg import PointStamped
from rclpy.action import ActionClient, ActionServer, CancelResponse, GoalResponse
from rclpy.task import Future
from visualization_msgs.msg import Marker, MarkerArray

from focal_ros.action import FindView
from focal_ros.errors import FocalError
from focal_ros.nodes.base import BaseNode
from focal_ros.nodes.ros import LATCHED, fill, send
from focal_ros.nodes.searching.rig import RosRig
from focal_ros.nodes.settings import FocalNodeConfig, FramesConfig
from focal_ros.recordings import messages
from focal_ros.search.loop import Watcher
from focal_ros.search.settings import SearchConfig
from focal_ros.search.task import Ranking
from focal_ros.search.types import Goal, Interrupted, Outcome, Progress, Result, View

ACTION = "find_view"
_CLICK_LASTS_S = 60.0


@dataclasses.dataclass
class _Job:
    handle: Any
    ending: tuple[Outcome, str] | None = None


class GoalServer:
    """Runs one search at a time, on a thread of its own.

    It outlives deactivation, so that a client whose goal that ends still gets its result.
    """

    def __init__(self, node: BaseNode, search: Callable[[Goal, Watcher], Result]) -> None:
        self._node, self._search = node, search
        self._jobs: list[_Job] = []
        self._one_at_a_time = threading.Lock()
        self._click: tuple[float, Any] | None = None
        self._server = ActionServer(
            node,
            FindView,
            ACTION,
            self._execute,
            goal_callback=self._admit,
            handle_accepted_callback=self._accept,
            cancel_callback=lambda _: CancelResponse.ACCEPT,
        )
        self._own_client = ActionClient(node, FindView, ACTION)

    def connect(self, rig: RosRig) -> None:
        """Take goals for a newly activated node."""
        self._rig, self._world = rig, self._node.config(FramesConfig).world_frame
        self._markers = self._node.advertise(MarkerArray, "focal/candidates", LATCHED)
        self._node.subscribe(PointStamped, "clicked_point", self._on_click)

    @property
    def busy(self) -> bool:
        """Whether a goal is running."""
        return bool(self._jobs)

    def end_all(self, outcome: Outcome, message: str) -> None:
        """Make the running goals end."""
        for job in self._jobs:
            job.ending = job.ending or (outcome, message)

    def _admit(self, request: Any) -> Any:
        if self._node.stopping.is_set() or (self.busy and not request.preempt):
            reason = (
                "a search is running; set preempt to replace it"
                if self.busy
                else "the node is not active"
            )
            self._node.get_logger().warning(f"Rejected a goal: {reason}.")
            return GoalResponse.REJECT
        return GoalResponse.ACCEPT

    def _accept(self, handle: Any) -> None:
        if self._is_valid(handle.request):
            self.end_all(Outcome.PREEMPTED, "A new goal replaced this one.")
        self._jobs.append(_Job(handle))
        handle.execute()

    def _is_valid(self, request: Any) -> bool:
        try:
            self._parse(request)
        except FocalError:
            return False
        return True

    async def _execute(self, handle: Any) -> Any:
        job, done = (
            next(job for job in self._jobs if job.handle is handle),
            Future(executor=self._node.executor),
        )

        def run() -> None:
            done.set_result(self._run(job))
            self._node.executor.wake()

        self._node.work(run)
        result: Result = await done
        self._jobs.remove(job)
        if handle.is_cancel_requested:
            handle.canceled()
        elif result.outcome in (Outcome.FOUND, Outcome.UNSURE, Outcome.ADVISED):
            handle.succeed()
        else:
            handle.abort()
        label, confidence = result.answer.label, result.answer.confidence
        self._node.get_logger().info(
            f"{result.outcome.value}: {label!r} ({confidence:.0%}). {result.message}"
        )
        fields: messages.Fields = result.summary()
        if result.best:
            fields.update(best_pose=self._pose(result.best), energy=result.best.energy)
        fields.update(
            inventory=messages.things(messages.header(self._node.now_s, self._world), result.things)
        )
        if result.advice:
            fields.update(next_view=self._rig.describe(result.advice))
        return fill(FindView.Result(), fields)

    def _parse(self, request: Any) -> Goal:
        point = messages.read_xyz(request.target.point)
        if not 0 <= request.deadline_s < 1e9:
            raise FocalError(
                f"deadline_s cannot be {request.deadline_s}. Give seconds, or 0 for the default."
            )
        return Goal(
            request.kind,
            point if request.target.header.frame_id or any(point) else None,
            request.text,
        )

    def _run(self, job: _Job) -> Result:
        request, node = job.handle.request, self._node
        started_s, allowed_s = (
            node.now_s,
            request.deadline_s or node.config(SearchConfig).deadline_s,
        )

        def check() -> None:
            nonlocal started_s
            started_s = started_s or node.now_s  # Simulated time is 0 until the first tick.
            if job.handle.is_cancel_requested:
                raise Interrupted(Outcome.CANCELLED, "The goal was cancelled.")
            if job.ending:
                raise Interrupted(*job.ending)
            if node.now_s - started_s > allowed_s:
                raise Interrupted(Outcome.DEADLINE, f"The deadline of {allowed_s:g} s has passed.")

        try:
            goal = self._parse(request)
            with self._one_at_a_time:
                self._rig.begin(check)
                (clicked_s, click), self._click = self._click or (-np.inf, None), None
                if goal.target:
                    goal = dataclasses.replace(goal, target=self._rig.in_world(request.target))
                elif (
                    goal.kind in ("identify", "inventory")
                    and time.monotonic() - clicked_s < _CLICK_LASTS_S
                ):
                    goal = dataclasses.replace(goal, target=self._rig.in_world(click))
                return self._search(
                    goal, Watcher(lambda progress: self._feed_back(job, progress), self._show)
                )
        except Exception as error:  # Whatever went wrong, the client gets an outcome.
            outcome = error.outcome if isinstance(error, Interrupted) else Outcome.ERROR
            return Result(
                outcome,
                str(error) if isinstance(error, FocalError) else repr(error),
            )

    def _pose(self, view: View) -> messages.Fields:
        return {
            "header": messages.header(view.stamp_s, self._world),
            "pose": messages.pose(view.stance.T_world_reported),
        }

    def _feed_back(self, job: _Job, progress: Progress) -> None:
        fields: messages.Fields = progress.answer.summary()
        fields.update(moves=progress.moves, travel_m=progress.travel_m)
        fields.update(
            pose=self._pose(progress.view), box=progress.view.box, energy=progress.view.energy
        )
        job.handle.publish_feedback(fill(FindView.Feedback(), fields))

    def _show(self, ranking: Ranking) -> None:
        common = {"header": messages.header(0, self._world), "pose": {"orientation": {"w": 1}}}
        markers = [{**common, "action": Marker.DELETEALL}]
        for index, (eye, tip, colour, energy) in enumerate(
            zip(*ranking.arrows(), ranking.energy, strict=True)
        ):
            both = {**common, "id": index, "color": dict(zip("rgba", (*colour, 1), strict=True))}
            points = [messages.xyz(eye), messages.xyz(tip)]
            markers.append(
                {
                    **both,
                    "ns": "views",
                    "type": Marker.ARROW,
                    "points": points,
                    "scale": messages.xyz((0.02, 0.05, 0.05)),
                }
            )
            above = {"position": messages.xyz(eye + np.array([0, 0, 0.08]))}
            markers.append(
                {
                    **both,
                    "ns": "energies",
                    "type": Marker.TEXT_VIEW_FACING,
                    "text": f"{energy:.3f}",
                    "pose": above,
                    "scale": {"z": 0.06},
                }
            )
        send(self._markers, {"markers": markers})

    def _on_click(self, point: Any) -> None:
        point.header.stamp.sec = point.header.stamp.nanosec = 0  # RViz may be on another clock.
        if self._node.config(FocalNodeConfig).click_starts_goal:
            self._own_client.send_goal_async(FindView.Goal(target=point, preempt=True))
        else:
            self._click = (time.monotonic(), point)
