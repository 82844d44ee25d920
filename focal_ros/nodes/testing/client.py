"""A client of running nodes, for the demo, the benchmarks and the tests."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import rclpy
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.msg import SetParametersResult
from rcl_interfaces.srv import SetParametersAtomically
from rclpy.action import ActionClient
from rclpy.action.client import ClientGoalHandle
from rclpy.client import Client as ServiceClient
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile
from rclpy.signals import SignalHandlerOptions

from focal_ros.action import FindView
from focal_ros.errors import FocalError
from focal_ros.nodes.ros import QUEUED, fill
from focal_ros.nodes.searching.goals import ACTION

T = TypeVar("T")
_REPLY_S = 20.0


class Client(contextlib.ExitStack):
    """A node in a context of its own. Its callbacks run only while it waits."""

    def __init__(self, name: str, namespace: str, watch: Callable[[], None] = lambda: None) -> None:
        """`watch` is called in every wait, and may raise."""
        super().__init__()
        context, self.watch = rclpy.Context(), watch
        rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
        self.callback(context.try_shutdown)
        self.node = rclpy.create_node(name, namespace=namespace, context=context)
        self.callback(self.node.destroy_node)
        self.executor = SingleThreadedExecutor(context=context)
        self.callback(self.executor.shutdown)
        self.executor.add_node(self.node)
        self.action = ActionClient(self.node, FindView, ACTION)
        self.callback(self.action.destroy)

    def until(self, condition: Callable[[], T], limit_s: float = 90, what: str = "the nodes") -> T:
        """Wait for a true value, and return it."""
        until_s = time.monotonic() + limit_s
        while not (value := condition()):
            self.watch()
            if time.monotonic() > until_s:
                raise FocalError(f"Gave up waiting for {what}. Run `focal doctor`.")
            self.executor.spin_once(0.02)
        return value

    def spin(self, seconds: float) -> None:
        """Handle messages for a while."""
        end_s = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end_s, seconds + 60)

    def collect(self, kind: type[T], topic: str, qos: QoSProfile = QUEUED) -> list[T]:
        """Return a list that grows with a topic's messages."""
        seen: list[T] = []
        self.node.create_subscription(kind, topic, lambda message: seen.append(message), qos)
        return seen

    @contextlib.contextmanager
    def service(self, kind: type, name: str) -> Iterator[ServiceClient]:
        """Connect to a service."""
        client = self.node.create_client(kind, name)
        try:
            self.until(client.service_is_ready, what=name)
            yield client
        finally:
            self.node.destroy_client(client)

    def call(self, kind: type, name: str, request: object) -> Any:
        """Return a service's response."""
        with self.service(kind, name) as client:
            for _ in range(5):  # A reply can be lost while discovery is still one-sided.
                future, end_s = client.call_async(request), time.monotonic() + _REPLY_S
                self.until(lambda f=future, end_s=end_s: f.done() or time.monotonic() > end_s)  # type: ignore[misc]
                if future.done():
                    return future.result()
        raise FocalError(f"{name} does not answer.")

    def state(self, node: str) -> str:
        """Return a node's lifecycle state."""
        return str(self.call(GetState, f"{node}/get_state", GetState.Request()).current_state.label)

    def set(self, node: str, **values: object) -> SetParametersResult:
        """Set parameters, all or none; return whether that worked, and why not."""
        parameters = [
            Parameter(name, value=each).to_parameter_msg() for name, each in values.items()
        ]
        request = SetParametersAtomically.Request(parameters=parameters)
        return self.call(
            SetParametersAtomically, f"{node}/set_parameters_atomically", request
        ).result

    def transition(self, node: str, label: str) -> bool:
        """Ask for a lifecycle transition."""
        request = fill(ChangeState.Request(), {"transition": {"label": label}})
        return bool(self.call(ChangeState, f"{node}/change_state", request).success)

    def send(self, **goal: object) -> tuple[ClientGoalHandle, list[FindView.Feedback]]:
        """Send a `FindView` goal; return its handle, and a list that grows with its feedback."""
        self.until(self.action.server_is_ready, what="the focal node")
        feedback: list[FindView.Feedback] = []
        future = self.action.send_goal_async(
            fill(FindView.Goal(), goal), lambda message: feedback.append(message.feedback)
        )
        self.until(future.done, what="the goal to be accepted")
        return future.result(), feedback

    def result(self, handle: ClientGoalHandle, limit_s: float = 90) -> FindView.Result:
        """Wait for a goal to end."""
        future = handle.get_result_async()
        self.until(future.done, limit_s, "the search")
        return future.result().result
