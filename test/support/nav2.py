"""A double of Nav2's planner and controller servers, with a stand-in robot as their base.

As in Nav2's Humble and Jazzy source: paths come back in the global frame; a goal succeeds as soon
as the pose is within 0.25 m and 0.25 rad; feedback comes with each control step; a new goal aborts
the running one, with no error code; and a cancel stops the base.
"""

import contextlib
import math
import threading
import time

import numpy as np
import pytest
from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.executors import MultiThreadedExecutor

from focal_ros.geometry.poses import wrap
from focal_ros.nodes.ros import fill
from focal_ros.nodes.testing.client import Client

actions = pytest.importorskip("nav2_msgs.action", reason="`make test` generates nav2_msgs")
TOLERANCE = 0.25


class Nav2Double(contextlib.ExitStack):
    def __init__(self, namespace):
        super().__init__()
        self.body, self.paths, self.cancelled, self.stopped_s = None, [], [], None
        self.detour, self.error_code, self.mute, self._current = [], 0, False, None
        client = self.enter_context(Client("nav2", namespace))
        client.executor.remove_node(client.node)
        executor = MultiThreadedExecutor(4, context=client.node.context)
        executor.add_node(client.node)
        for kind, name, execute in (
            (actions.ComputePathToPose, "compute_path_to_pose", self._plan),
            (actions.FollowPath, "follow_path", self._follow),
        ):
            options = {"callback_group": ReentrantCallbackGroup(), "cancel_callback": self._cancel}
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

    def _cancel(self, handle):
        self.cancelled.append(bytes(handle.goal_id.uuid))
        return CancelResponse.ACCEPT

    def _plan(self, handle):
        if self.detour is None:
            handle.abort()
            return actions.ComputePathToPose.Result()
        poses = [{"pose": {"position": {"x": x, "y": y}}} for x, y in self.detour]
        path = {
            "header": {"frame_id": "map"},
            "poses": [*poses, {"pose": handle.request.goal.pose}],
        }
        handle.succeed()
        return fill(actions.ComputePathToPose.Result(), {"path": path})

    def _follow(self, handle):
        self._current, end = handle, handle.request.path.poses[-1].pose
        self.paths.append(handle.request.path)
        heading = 2 * math.atan2(end.orientation.z, end.orientation.w)
        while self._current is handle and not (handle.is_cancel_requested or self.error_code):
            x, y, yaw = self.body.place
            far = math.hypot(end.position.x - x, end.position.y - y) > TOLERANCE
            error = wrap(
                (math.atan2(end.position.y - y, end.position.x - x) if far else heading) - yaw
            )
            if not far and abs(error) < TOLERANCE:
                handle.succeed()
                break
            self.body.command_velocity(
                0.3 * (far and abs(error) < 0.3), 0, np.clip(2 * error, -1, 1)
            )
            if not self.mute:
                handle.publish_feedback(actions.FollowPath.Feedback())
            time.sleep(0.05)
        if handle.is_active:
            handle.canceled() if handle.is_cancel_requested else handle.abort()
        if self._current is handle:
            self.body.command_velocity(0, 0, 0)
            self.stopped_s = time.monotonic()
        return actions.FollowPath.Result(error_code=self.error_code)
