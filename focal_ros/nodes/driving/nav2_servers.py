"""Nav2's planner and controller servers, and our goals on them.

They are called through the services that make up an action. `ActionClient` cannot cancel a goal
whose acceptance it has not heard, and in some releases it leaks a future with each goal.
"""

import math
import os
import time
from typing import Protocol

import numpy as np
from action_msgs.msg import GoalStatus
from action_msgs.srv import CancelGoal
from nav_msgs.msg import Path
from rclpy.task import Future
from unique_identifier_msgs.msg import UUID

from focal_ros.errors import FocalError, SettingError
from focal_ros.motion.nav2 import failure
from focal_ros.nodes.base import BaseNode
from focal_ros.nodes.ros import SENSOR_QUEUE, fill, message_type
from focal_ros.recordings.messages import Fields

BUSY_S = 0.5
"""The controller reports on a path more often than this."""

ANSWER_S = 3.0
"""A server that works takes a goal, or gives one up, within this time."""


class Result(Protocol):
    """Of either action. Only the planner's has a path, and Humble's have no error fields."""

    path: Path


class FeedbackMessage(Protocol):
    """Of `FollowPath`; the rest of it differs between releases."""

    goal_id: UUID


class Server:
    """One action server."""

    def __init__(self, node: BaseNode, kind: str, name: str) -> None:
        try:
            self.types = message_type(f"nav2_msgs/action/{kind}").Impl
        except ImportError:
            raise SettingError("The output 'nav2' needs nav2_msgs. Install Nav2.") from None
        self._node, self.name = node, node.resolve_topic_name(name)
        self.goals = node.create_client(self.types.SendGoalService, self.part("send_goal"))
        self.results = node.create_client(self.types.GetResultService, self.part("get_result"))
        self.cancels = node.create_client(CancelGoal, self.part("cancel_goal"))

    def part(self, name: str) -> str:
        """Name one of the action's topics or services."""
        return f"{self.name}/_action/{name}"

    def problem(self) -> str:
        """Say so unless exactly one server is there."""
        if not all(each.service_is_ready() for each in (self.goals, self.results, self.cancels)):
            return f"No Nav2 server answers on {self.name}. Start Nav2."
        if (count := self._node.count_publishers(self.part("status"))) > 1:
            return f"{count} Nav2 servers answer on {self.name}. Give each robot a namespace."
        return ""


class Call:
    """One goal of ours. Fields that this release of Nav2 lacks are left out."""

    def __init__(self, server: Server, goal_id: bytes, fields: Fields) -> None:
        if problem := server.problem():
            raise FocalError(problem)
        self.server, self.id = server, goal_id
        self.heard_s, self.under_way, self.cancelled = time.monotonic(), False, False
        self.over = False
        self.status: int = GoalStatus.STATUS_UNKNOWN
        self.result: Result | None = None
        self._uuid = UUID(uuid=np.frombuffer(goal_id, np.uint8))
        request = server.types.SendGoalService.Request(goal_id=self._uuid)
        fill(request.goal, {name: fields[name] for name in fields if hasattr(request.goal, name)})
        server.goals.call_async(request).add_done_callback(self._on_response)

    def cancel(self) -> None:
        """Cancel it now, and again if the server accepts it later."""
        self.cancelled = True
        if not self.over:
            request = CancelGoal.Request()
            request.goal_info.goal_id = self._uuid
            self.server.cancels.call_async(request)

    def outcome(self, what: str) -> Result:
        """Return the result once it is over. If it failed, raise with `what` and the cause."""
        if self.result is None:
            raise FocalError(
                f"Nav2 rejected our goal on {self.server.name}. "
                "Activate its servers, and check the nav2_*_id parameters."
            )
        if self.status == GoalStatus.STATUS_ABORTED:
            code = getattr(self.result, "error_code", 0)
            text = getattr(self.result, "error_msg", "")
            raise failure(what, code, text)
        if self.status != GoalStatus.STATUS_SUCCEEDED and not self.cancelled:
            raise FocalError(f"Someone else cancelled our goal on {self.server.name}.")
        return self.result

    def _on_response(self, future: Future) -> None:
        self.over = not future.result().accepted
        if not self.over:
            if self.cancelled:
                self.cancel()
            request = self.server.types.GetResultService.Request(goal_id=self._uuid)
            self.server.results.call_async(request).add_done_callback(self._on_result)

    def _on_result(self, future: Future) -> None:
        self.status, self.result, self.over = future.result().status, future.result().result, True


class Nav2:
    """Both servers. This outlives deactivation, so that a late goal is still cancelled."""

    def __init__(self, node: BaseNode) -> None:
        self._planner = Server(node, "ComputePathToPose", "compute_path_to_pose")
        self._controller = controller = Server(node, "FollowPath", "follow_path")
        feedback = controller.types.FeedbackMessage
        node.create_subscription(
            feedback, controller.part("feedback"), self._on_feedback, SENSOR_QUEUE
        )
        self._mark = os.urandom(8)
        """The id of each of our goals starts with this."""

        self.following: Call | None = None
        self._foreign_s = -math.inf

    @property
    def taken(self) -> bool:
        """Whether the controller is following someone else's path."""
        return time.monotonic() - self._foreign_s < BUSY_S

    @property
    def busy(self) -> bool:
        """Whether it is following any path."""
        ours = self.following
        running = ours and not ours.over and time.monotonic() - ours.heard_s < ANSWER_S
        return bool(running) or self.taken

    def problem(self) -> str:
        """Say so if a server is absent or doubled."""
        return self._planner.problem() or self._controller.problem()

    def plan(self, fields: Fields) -> Call:
        """Ask for a path."""
        return Call(self._planner, self._mark + os.urandom(8), fields)

    def follow(self, fields: Fields) -> Call:
        """Start along one."""
        self.following = Call(self._controller, self._mark + os.urandom(8), fields)
        return self.following

    def _on_feedback(self, message: FeedbackMessage) -> None:
        goal_id, ours = bytes(message.goal_id.uuid), self.following
        if not goal_id.startswith(self._mark):
            self._foreign_s = time.monotonic()
        elif ours and ours.id == goal_id:
            ours.heard_s, ours.under_way = time.monotonic(), True
