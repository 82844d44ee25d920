"""Moves through Nav2's planner and controller servers.

Its navigator is left out, so no recovery runs and a behaviour tree can call `FindView` itself.
"""

import math
import time
import uuid
from collections.abc import Callable
from typing import Any

import numpy as np
from action_msgs.msg import GoalStatus
from rclpy.action import ActionClient
from unique_identifier_msgs.msg import UUID

from focal_ros.errors import FocalError, SettingError
from focal_ros.geometry.poses import planar_pose, transform, wrap
from focal_ros.geometry.robot import RobotConfig, Stance, Viewpoint
from focal_ros.geometry.transforms import TransformTree
from focal_ros.motion.driver import STAY_M, Blocked, aim, base_xy, is_aimed
from focal_ros.nodes.base import BaseNode
from focal_ros.nodes.driving.outputs import Head
from focal_ros.nodes.ros import SENSOR_QUEUE, fill, message_type
from focal_ros.nodes.settings import FramesConfig, Nav2Config
from focal_ros.recordings import messages

_PLANNING_S, _SILENT_S, _BUSY_S, _HEAD_S = 10.0, 3.0, 0.5, 5.0
_WELL_AIMED = math.radians(4)
_REAIMS = 2
_OFF_GOAL_M = 0.3
_STUCK = (104, 105, 106)
"""Jazzy's codes for a path that cannot be followed. Humble gives no code."""


class Call:
    """One goal of ours on an action server."""

    def __init__(self, client: Any, fields: messages.Fields, kind: Any) -> None:
        if not client.server_is_ready():
            raise FocalError(f"Nav2's {kind.__name__} server does not answer. Start Nav2.")
        self.name, self.id = kind.__name__, uuid.uuid4().bytes
        self.heard_s, self._cancelled = time.monotonic(), False
        self.answer: Any = None
        """The status and result, once it has ended."""

        self.over = False
        self._handle: Any = None
        goal_id = UUID(uuid=np.frombuffer(self.id, np.uint8))
        sent = client.send_goal_async(fill(kind.Goal(), fields), goal_uuid=goal_id)
        sent.add_done_callback(self._on_response)

    def cancel(self) -> None:
        """Cancel it, now or as soon as the server has accepted it."""
        self._cancelled = True
        if self._handle and not self.over:
            self._handle.cancel_goal_async()

    def _on_response(self, future: Any) -> None:
        handle = future.result()
        self.over = not handle.accepted
        if handle.accepted:
            self._handle = handle
            if self._cancelled:
                self.cancel()
            handle.get_result_async().add_done_callback(self._on_result)

    def _on_result(self, future: Any) -> None:
        self.answer, self.over = future.result(), True


class Nav2:
    """The two action clients. They outlive deactivation, so that a late goal is still cancelled."""

    def __init__(self, node: BaseNode) -> None:
        try:
            self._kinds = [
                message_type(f"nav2_msgs/action/{name}")
                for name in ("ComputePathToPose", "FollowPath")
            ]
        except ImportError:
            raise SettingError("The output 'nav2' needs nav2_msgs. Install Nav2.") from None
        self._planner = ActionClient(node, self._kinds[0], "compute_path_to_pose")
        self._controller = ActionClient(node, self._kinds[1], "follow_path")
        feedback = f"{node.resolve_topic_name('follow_path')}/_action/feedback"
        node.create_subscription(
            self._kinds[1].Impl.FeedbackMessage, feedback, self._on_feedback, SENSOR_QUEUE
        )
        self.following: Call | None = None
        self._foreign_s = -math.inf

    @property
    def busy(self) -> bool:
        """Whether the controller is following a path, ours or someone else's."""
        ours = self.following
        if ours and not ours.over and time.monotonic() - ours.heard_s < _SILENT_S:
            return True
        return time.monotonic() - self._foreign_s < _BUSY_S

    def problem(self) -> str:
        """Say so if the servers are absent."""
        ready = self._planner.server_is_ready() and self._controller.server_is_ready()
        return "" if ready else "Nav2's planner and controller servers do not answer."

    def plan(self, fields: messages.Fields) -> Call:
        """Ask for a path."""
        return Call(self._planner, fields, self._kinds[0])

    def follow(self, fields: messages.Fields) -> Call:
        """Start along one."""
        self.following = Call(self._controller, fields, self._kinds[1])
        return self.following

    def _on_feedback(self, message: Any) -> None:
        if self.following and bytes(message.goal_id.uuid) == self.following.id:
            self.following.heard_s = time.monotonic()
        else:
            self._foreign_s = time.monotonic()


class Nav2Mover:
    """Plans, checks the path, follows it, and then corrects the aim."""

    def __init__(
        self,
        node: BaseNode,
        nav2: Nav2,
        tree: TransformTree,
        head: Head | None,
        viewpoint: Viewpoint,
        stance: Stance,
        fence: tuple[np.ndarray, float],
    ) -> None:
        self._node, self._nav2, self._tree, self._head, self._fence = node, nav2, tree, head, fence
        self._config, self._robot = node.config(Nav2Config), node.config(RobotConfig)
        self._world, self._gaze = node.config(FramesConfig).world_frame, np.array(viewpoint.gaze)
        self._start, self._eye = stance, np.array(viewpoint.eye)
        self._drives = bool(np.linalg.norm(self._eye[:2] - stance.eye[:2]) > STAY_M)
        self._call: Call | None = None
        self._reaims, self._asked_yaw, self._since_s = 0, math.nan, time.monotonic()
        self._next: Callable[[Stance], bool | None] = self._plan if self._drives else self._aim

    def step(self, stance: Stance, now_s: float) -> bool:
        """See `Mover`."""
        if self._head:
            self._head.turn(*aim(self._robot, stance, self._gaze)[0])
        if self._call and not self._call.over:
            return False
        if self._call and not self._call.answer:
            raise FocalError(f"Nav2 rejected {self._call.name}. Activate its servers.")
        return bool(self._next(stance))

    def check(self) -> None:
        """See `Mover`."""
        if (call := self._call) and not call.over:
            limit_s = _SILENT_S if call is self._nav2.following else _PLANNING_S
            if time.monotonic() - call.heard_s > limit_s:
                raise FocalError(f"Nav2 has not answered {call.name} for {limit_s:g} s.")

    def stop(self) -> None:
        """See `Mover`."""
        if self._call:
            self._call.cancel()

    def _plan(self, stance: Stance) -> None:
        self._xy = base_xy(stance, self._eye[:2], self._gaze)
        x, y = (self._gaze - self._eye)[:2]
        yaw = math.atan2(y, x) - (0 if self._head else stance.head[0])
        goal = {"goal": self._pose(self._xy, yaw), "planner_id": self._config.nav2_planner_id}
        self._call, self._next = self._nav2.plan(goal), self._check_path

    def _check_path(self, stance: Stance) -> None:
        assert self._call
        path = self._call.answer.result.path
        if self._call.answer.status != GoalStatus.STATUS_SUCCEEDED or not path.poses:
            raise Blocked(f"Nav2 finds no path to ({self._xy[0]:.2f}, {self._xy[1]:.2f}).")
        T_world_path = self._tree.lookup(self._world, path.header.frame_id or self._world)
        places = [messages.read_xyz(each.pose.position) for each in path.poses]
        points = np.vstack([stance.xy, transform(T_world_path, places)[:, :2]])
        length_m = np.linalg.norm(np.diff(points, axis=0), axis=1).sum()
        if not length_m <= self._config.max_path_m:
            raise Blocked(f"Nav2's path is {length_m:.1f} m long, which is over max_path_m.")
        if np.linalg.norm(points - self._fence[0], axis=1).max() > self._fence[1]:
            raise Blocked("Nav2's path goes further from the start than max_distance_m.")
        if np.linalg.norm(points[-1] - self._xy) > _OFF_GOAL_M:
            raise Blocked("Nav2's path ends short of the viewpoint.")
        self._queue(path)

    def _queue(self, path: Any) -> None:
        self._path, self._call, self._next = path, None, self._follow
        self._since_s = time.monotonic()

    def _follow(self, stance: Stance) -> None:
        if self._nav2.busy:  # A new goal would replace the one that is running.
            if time.monotonic() - self._since_s > _SILENT_S:
                raise FocalError("Nav2 is following another path. End that first.")
            return
        goal = {
            "path": self._path,
            "controller_id": self._config.nav2_controller_id,
            "goal_checker_id": self._config.nav2_goal_checker_id,
        }
        self._call, self._next = self._nav2.follow(goal), self._check_arrival

    def _check_arrival(self, stance: Stance) -> None:
        assert self._call
        answer, self._call, self._next = self._call.answer, None, self._aim
        self._since_s = time.monotonic()
        if answer.status != GoalStatus.STATUS_SUCCEEDED:
            code = getattr(answer.result, "error_code", 0)
            # Without a code, someone else may have taken over, and we must not take it back.
            failure = Blocked if code in _STUCK else FocalError
            raise failure(f"Nav2 gave up our path, or it was replaced (error code {code}).")

    def _aim(self, stance: Stance) -> bool:
        head, unaimed = aim(self._robot, stance, self._gaze)
        if abs(unaimed) > _WELL_AIMED and self._reaims < _REAIMS:
            # The controller stops as soon as it is within its tolerance, so ask for that much more.
            short_by = abs(wrap(self._asked_yaw - stance.yaw))
            slack = short_by if self._reaims else self._config.nav2_yaw_tolerance
            self._asked_yaw = stance.yaw + unaimed + math.copysign(slack, unaimed)
            self._reaims += 1
            poses = [self._pose(stance.xy, yaw) for yaw in (stance.yaw, self._asked_yaw)]
            self._queue({"header": poses[0]["header"], "poses": poses})
            return False
        if not is_aimed(stance, head):
            if time.monotonic() - self._since_s > _HEAD_S:
                raise Blocked("The head does not reach its angles.")
            return False
        if self._drives and np.linalg.norm(stance.xy - self._start.xy) < STAY_M / 2:
            raise Blocked("The viewpoint is within Nav2's goal tolerance, so the base stayed.")
        return True

    def _pose(self, xy: np.ndarray, yaw: float) -> messages.Fields:
        if not math.isfinite(xy[0] + xy[1] + yaw):
            raise FocalError("A pose for Nav2 was not finite.")
        header = messages.header(self._node.now_s, self._world)
        return {"header": header, "pose": messages.pose(planar_pose(xy[0], xy[1], yaw))}
