"""A double of Nav2's planner and controller servers, with a fake robot as their base.

As in Nav2's source: paths come back in the global frame, and start at the robot; a goal that cannot
be reached is replaced by the nearest point that can; a path is done as soon as the pose is within
0.25 m and 0.25 rad of its end; feedback comes with each control step; a new goal aborts the
running one, with no error code; and a cancel stops the base.
"""

import contextlib
import dataclasses
import math
import threading
import time

import numpy as np
import pytest
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.executors import MultiThreadedExecutor

from focal_ros.geometry.poses import wrap
from focal_ros.nodes.ros import fill
from focal_ros.nodes.testing.client import Client

actions = pytest.importorskip("nav2_msgs.action", reason="`make test` generates nav2_msgs")


@dataclasses.dataclass
class Behaviour:
    tolerance: float = 0.25
    wall_x: float = math.inf
    """The planner finds no way past this."""

    detour: tuple = ()
    frame: str = "map"
    planner_error: int | None = None
    """Abort with this code. 0 is all that Humble says."""

    controller_error: int | None = None
    mute_after: float = math.inf
    """How many control steps give feedback."""

    accept_after_s: float = 0.0
    active: bool = True


class Nav2Double(contextlib.ExitStack):
    def __init__(self, namespace):
        super().__init__()
        self.body, self._current = None, None
        self.reset()
        client = self.enter_context(Client("nav2", namespace))
        client.executor.remove_node(client.node)
        executor = MultiThreadedExecutor(4, context=client.node.context)
        executor.add_node(client.node)
        for kind, name, execute in (
            (actions.ComputePathToPose, "compute_path_to_pose", self._plan),
            (actions.FollowPath, "follow_path", self._follow),
        ):
            options = {"callback_group": ReentrantCallbackGroup(), "cancel_callback": self._cancel}
            options["goal_callback"] = self._accept
            self.callback(ActionServer(client.node, kind, name, execute, **options).destroy)
        ended = threading.Event()

        def spin():
            while not ended.is_set():
                executor.spin_once(0.02)

        (thread := threading.Thread(target=spin, daemon=True)).start()
        self.callback(executor.shutdown)
        self.callback(thread.join)
        self.callback(ended.set)
        self.callback(setattr, self, "_current", None)

    def reset(self, **behaviour):
        self.behaviour = Behaviour(**behaviour)
        self.planned, self.followed, self.cancelled, self.stopped_s = [], [], [], None

    def _accept(self, goal):
        if isinstance(goal, actions.FollowPath.Goal):
            time.sleep(self.behaviour.accept_after_s)
        return GoalResponse.ACCEPT if self.behaviour.active else GoalResponse.REJECT

    def _cancel(self, handle):
        self.cancelled.append(bytes(handle.goal_id.uuid))
        return CancelResponse.ACCEPT

    def _plan(self, handle):
        behaviour, goal = self.behaviour, handle.request.goal.pose
        if behaviour.planner_error is not None:
            handle.abort()
            return actions.ComputePathToPose.Result(error_code=behaviour.planner_error)
        goal.position.x = min(goal.position.x, behaviour.wall_x)
        corners = [self.body.place[:2], *behaviour.detour]
        poses = [*({"pose": {"position": {"x": x, "y": y}}} for x, y in corners), {"pose": goal}]
        path = {"header": {"frame_id": behaviour.frame}, "poses": poses}
        result = fill(actions.ComputePathToPose.Result(), {"path": path})
        self.planned.append(result.path)
        handle.succeed()
        return result

    def _follow(self, handle):
        self._current, end = handle, handle.request.path.poses[-1].pose
        self.followed.append(handle.request)
        heading = 2 * math.atan2(end.orientation.z, end.orientation.w)
        behaviour, steps = self.behaviour, 0
        while self._current is handle and not handle.is_cancel_requested:
            if behaviour.controller_error is not None:
                break
            x, y, yaw = self.body.place
            far = math.hypot(end.position.x - x, end.position.y - y) > behaviour.tolerance
            error = wrap(
                (math.atan2(end.position.y - y, end.position.x - x) if far else heading) - yaw
            )
            if not far and abs(error) < 0.25:
                handle.succeed()
                break
            self.body.command_velocity(
                0.25 * (far and abs(error) < 0.3), 0, np.clip(2 * error, -1, 1)
            )
            if (steps := steps + 1) <= behaviour.mute_after:
                handle.publish_feedback(actions.FollowPath.Feedback())
            time.sleep(0.05)
        if handle.is_active:
            handle.canceled() if handle.is_cancel_requested else handle.abort()
        if self._current is handle:
            self.body.command_velocity(0, 0, 0)
            self.stopped_s = time.monotonic()
        return actions.FollowPath.Result(error_code=behaviour.controller_error or 0)
