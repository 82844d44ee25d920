"""A client of `FindView` that follows and can stop every goal, whoever has sent it."""

import uuid
from collections.abc import Callable

from action_msgs.msg import GoalStatus, GoalStatusArray
from action_msgs.srv import CancelGoal
from rclpy.action import ActionClient
from rclpy.task import Future
from unique_identifier_msgs.msg import UUID

from focal_ros.action import FindView
from focal_ros.nodes.base import BaseNode
from focal_ros.nodes.ros import FRAMES, LATCHED, fill
from focal_ros.nodes.searching.answers import read_result
from focal_ros.nodes.searching.goals import ACTION
from focal_ros.nodes.settings import FramesConfig
from focal_ros.recordings import messages
from focal_ros.search.types import Goal, Outcome, Result

_RUNNING = (GoalStatus.STATUS_ACCEPTED, GoalStatus.STATUS_EXECUTING)


class GoalFollower:
    """Reports on the newest goal, until deactivation. `on_begin` gets None for another's goal."""

    def __init__(
        self,
        node: BaseNode,
        on_begin: Callable[[Goal | None], None],
        on_feedback: Callable[[FindView.Feedback], None],
        on_end: Callable[[Result], None],
    ) -> None:
        self._on_begin, self._on_feedback, self._on_end = on_begin, on_feedback, on_end
        self._world = node.config(FramesConfig).world_frame
        self._current: bytes | None = None
        self._open: dict[bytes, Goal | None] = {}
        self._taken: set[bytes] = set()
        """The goals that the server is known to have accepted."""

        self._stopped: set[bytes] = set()
        self._client, inner = ActionClient(node, FindView, ACTION), f"{ACTION}/_action"
        self._cancels = node.create_client(CancelGoal, f"{inner}/cancel_goal")
        self._results = node.create_client(FindView.Impl.GetResultService, f"{inner}/get_result")
        node.until_deactivated(self._client.destroy)
        node.until_deactivated(lambda: node.destroy_client(self._cancels))
        node.until_deactivated(lambda: node.destroy_client(self._results))
        node.subscribe(GoalStatusArray, f"{inner}/status", self._on_status, LATCHED)
        node.subscribe(FindView.Impl.FeedbackMessage, f"{inner}/feedback", self._feed, FRAMES)
        node.every(0.5, self._watch_server)

    @property
    def connected(self) -> bool:
        """Whether the `focal` node serves goals."""
        services = (self._cancels, self._results)
        return self._client.server_is_ready() and all(it.service_is_ready() for it in services)

    def send(self, goal: Goal) -> None:
        """Replace any running goal."""
        fields: messages.Fields = {"kind": goal.kind, "text": goal.text, "preempt": True}
        header = messages.header(0, self._world)
        if goal.target:
            fields["target"] = {"header": header, "point": messages.xyz(goal.target)}
        if goal.region:
            corners = [messages.xyz((x, y, 0)) for x, y in goal.region.corners]
            fields["region"] = {"header": header, "polygon": {"points": corners}}
        self._begin(key := uuid.uuid4().bytes, goal)
        sent = self._client.send_goal_async(fill(FindView.Goal(), fields), goal_uuid=_id(key))
        sent.add_done_callback(lambda _: self._on_answer(key, sent.result().accepted))

    def stop(self) -> None:
        """Cancel every goal."""
        self._stopped = set(self._open) - self._taken  # The cancel may overtake these.
        self._cancels.call_async(CancelGoal.Request())

    def _begin(self, key: bytes, goal: Goal | None) -> None:
        self._current, self._open[key] = key, goal
        self._on_begin(goal)

    def _on_answer(self, key: bytes, accepted: bool) -> None:
        if not accepted:
            self._end(key, Result(Outcome.ERROR, "The focal node is not active."))

    def _on_status(self, message: GoalStatusArray) -> None:
        statuses = {bytes(each.goal_info.goal_id.uuid): each.status for each in message.status_list}
        for key, status in statuses.items():
            if key not in self._taken and (key in self._open or status in _RUNNING):
                if key not in self._open:
                    self._begin(key, None)
                if key in self._stopped:
                    self._cancels.call_async(
                        fill(CancelGoal.Request(), {"goal_info": {"goal_id": _id(key)}})
                    )
                self._await_result(key)
        self._taken = set(statuses)

    def _await_result(self, key: bytes) -> None:
        def on_reply(reply: Future) -> None:
            result = reply.result().result
            lost = Result(Outcome.ERROR, "The focal node no longer knows the goal.")
            self._end(key, read_result(result) if result.outcome else lost)

        request = FindView.Impl.GetResultService.Request(goal_id=_id(key))
        self._results.call_async(request).add_done_callback(on_reply)

    def _feed(self, message: FindView.Impl.FeedbackMessage) -> None:
        if bytes(message.goal_id.uuid) == self._current:
            self._on_feedback(message.feedback)

    def _watch_server(self) -> None:
        if self._current and not self.connected:
            self._open.clear()
            self._end(self._current, Result(Outcome.ERROR, "The focal node has gone."))

    def _end(self, key: bytes, result: Result) -> None:
        self._open.pop(key, None)
        if key == self._current:
            self._current = None
            self._on_end(result)
            if self._open:  # A goal that cannot run has replaced no other.
                self._begin(*self._open.popitem())


def _id(key: bytes) -> UUID:
    return UUID(uuid=list(key))
