"""What every node has: a lifecycle, checked parameters, diagnostics and a quiet exit."""

import contextlib
import functools
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, TypeVar

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.publisher import Publisher
from rclpy.qos import QoSProfile
from rclpy.signals import SignalHandlerOptions

from focal_ros.errors import FocalError, SettingError, describe_error
from focal_ros.nodes.ros import NEWEST, QUEUED, send
from focal_ros.nodes.settings import NODES, NodeConfig
from focal_ros.nodes.startup.environment import STOPS_ASKED_S, defer_signals
from focal_ros.recordings import messages
from focal_ros.settings import S, describe, pick, refuse_unknown

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
Status = tuple[bytes, str, Mapping[str, object]]
"""A diagnostic level, a message and some values."""

R = TypeVar("R")
_JOIN_S = 5.0
_FAULT_SHOWN_S = 3.0


class BaseNode(LifecycleNode):
    """Subclasses load in `prepare`, connect in `start`, and make themselves safe in `stop`.

    Whatever `start` creates through this class goes away again on deactivation.
    """

    private_namespace: ClassVar[str | None] = None
    """Set for a node that must never reach a real robot; it also keeps discovery on this host."""

    ros_arguments: ClassVar[tuple[str, ...]] = ()
    live: ClassVar[tuple[str, ...]] = ()
    """Parameters that may change while the node is configured."""

    def __init__(self, name: str) -> None:
        super().__init__(name, namespace=self.private_namespace)
        self._classes = NODES[name]
        # A shared file may also hold the other nodes' parameters.
        known = {setting.name for classes in NODES.values() for setting in describe(*classes)}
        given = (key for key in self._parameter_overrides if not key.startswith("qos_overrides."))
        refuse_unknown(given, known | set(self._parameters), "parameter")
        self._values = {}
        for setting in describe(*self._classes):
            default = (
                list(setting.default) if isinstance(setting.default, tuple) else setting.default
            )
            descriptor = ParameterDescriptor(description=setting.doc, dynamic_typing=True)
            self._values[setting.name] = self.declare_parameter(
                setting.name, default, descriptor
            ).value
        for cls in self._classes:
            self.config(cls)
        self.add_on_set_parameters_callback(self._on_parameters)

        self.failure: Exception | None = None
        self.finished = False
        """Set by a node whose work is over, to end its process."""

        self.stopping = threading.Event()
        """Set while the node is not active; worker threads watch it."""

        self.stopping.set()
        self.prepared = False
        self.wall_clock = Clock(clock_type=ClockType.STEADY_TIME)
        self._undo = contextlib.ExitStack()
        self._workers: list[threading.Thread] = []
        self._complained_s: dict[str, float] = {}
        self._fault = (0.0, "")
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", QUEUED)
        self.create_timer(1.0, self._report, clock=self.wall_clock)

    def prepare(self) -> None:
        """Load models and scenes."""

    def start(self) -> None:
        """Create publishers, subscriptions, timers and workers."""

    def stop(self) -> None:
        """Finish up, while publishing still works."""

    def wind_down(self, spin_once: Callable[[float], None]) -> None:
        """Do what needs the executor before the process exits."""

    def changed(self) -> None:
        """React to new values of the `live` parameters."""

    def status(self) -> Status:
        """Describe the active node."""
        return OK, "Running", {}

    def config(self, cls: type[S]) -> S:
        """Return the present values of some parameters."""
        return pick(cls, self._values)

    @property
    def now_s(self) -> float:
        """The node's ROS time."""
        return float(self.get_clock().now().nanoseconds * 1e-9)

    def advertise(self, kind: type, topic: str, qos: QoSProfile = NEWEST) -> Publisher:
        """Create a publisher that lasts until deactivation."""
        publisher = self.create_publisher(kind, topic, qos)
        self._undo.callback(Node.destroy_publisher, self, publisher)
        return publisher

    def subscribe(
        self, kind: type, topic: str, callback: Callable[..., None], qos: QoSProfile = NEWEST
    ) -> None:
        """Create a subscription that lasts until deactivation. A bad message is only logged."""

        @functools.wraps(callback)  # rclpy passes what the signature asks for.
        def guarded(*arguments: object) -> None:
            try:
                callback(*arguments)
            except FocalError as error:
                self.complain(f"Dropped a message on {topic}", error)

        subscription = self.create_subscription(kind, topic, guarded, qos)
        self._undo.callback(self.destroy_subscription, subscription)

    def serve(self, kind: type, name: str, act: Callable[[R], str]) -> None:
        """Offer a service until deactivation. Its response has `success`, and `act`'s message."""

        def respond(request: R, response: Any) -> Any:
            try:
                response.message, response.success = act(request), True
            except (FocalError, OSError) as error:
                response.message = str(error)
            return response

        self._undo.callback(self.destroy_service, self.create_service(kind, name, respond))

    def every(self, period_s: float, callback: Callable[[], object]) -> None:
        """Call back on the wall clock, which runs even if ROS time does not."""
        self._undo.callback(
            self.destroy_timer, self.create_timer(period_s, callback, clock=self.wall_clock)
        )

    def until_deactivated(self, undo: Callable[[], object]) -> None:
        """Register a further clean-up."""
        self._undo.callback(undo)

    def work(self, target: Callable[[], None]) -> None:
        """Run a function on a thread; it must return once `stopping` is set."""

        def guarded() -> None:
            try:
                target()
            except Exception as error:
                self.failure = error  # A node with a dead worker must not look alive.

        self._workers = [
            *filter(threading.Thread.is_alive, self._workers),
            threading.Thread(target=guarded, daemon=True),
        ]
        self._workers[-1].start()

    def complain(self, what: str, detail: object) -> None:
        """Warn, at most every five seconds for each `what`."""
        if time.monotonic() - self._complained_s.get(what, -5.0) >= 5:
            self._complained_s[what] = time.monotonic()
            self.warn(f"{what}: {detail}")

    def name_fault(self, text: str) -> None:
        """Report an error now and for a few seconds, even if its cause has passed."""
        self._fault = (time.monotonic() + _FAULT_SHOWN_S, text)
        self._report()
        self.warn(text)

    def warn(self, text: str) -> None:
        """Log a warning."""
        self.get_logger().warning(text)

    def halt(self) -> None:
        """Stop, wait for the workers, and disconnect."""
        if not self.stopping.is_set():
            self.stopping.set()
            with self._undo:
                self.stop()
                until_s = time.monotonic() + _JOIN_S
                for worker in self._workers:
                    worker.join(max(until_s - time.monotonic(), 0))

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        """Lifecycle transition."""
        result = self._attempt(self.prepare)
        self.prepared = result == TransitionCallbackReturn.SUCCESS
        return result

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        """Lifecycle transition."""
        self.stopping.clear()
        if (result := self._attempt(self.start)) != TransitionCallbackReturn.SUCCESS:
            self.stopping.set()
            self._undo.close()
        return result

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        """Lifecycle transition."""
        return self._attempt(self.halt)

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        """Lifecycle transition."""
        self.prepared = False
        return self._attempt(self.halt)

    on_shutdown = on_cleanup

    def _attempt(self, step: Callable[[], None]) -> TransitionCallbackReturn:
        try:
            step()
        except Exception as error:  # rclpy would swallow it.
            if self.executor is None:
                self.failure = error
            else:
                self.warn(describe_error(error))
            return TransitionCallbackReturn.FAILURE
        return TransitionCallbackReturn.SUCCESS

    def _on_parameters(self, parameters: list[Parameter]) -> SetParametersResult:
        changes = {each.name: each.value for each in parameters if each.name in self._values}
        try:
            if self.prepared and (fixed := sorted(changes.keys() - set(self.live))):
                raise SettingError(
                    f"{fixed[0]} is fixed while the node is configured. Clean it up first."
                )
            for cls in self._classes:
                pick(cls, {**self._values, **changes})
        except FocalError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self._values = {**self._values, **changes}
        if self.prepared:
            self.changed()
        return SetParametersResult(successful=True)

    def _report(self) -> None:
        level, text, values = (WARN, "Not active", {}) if self.stopping.is_set() else self.status()
        if level != ERROR and time.monotonic() < self._fault[0]:
            level, text = ERROR, self._fault[1]
        status = {
            "level": level,
            "name": self.get_fully_qualified_name(),
            "hardware_id": self.get_namespace(),
            "message": text,
            "values": [{"key": key, "value": str(value)} for key, value in values.items()],
        }
        send(self._diagnostics, {"header": messages.header(self.now_s, ""), "status": [status]})


def run(node_class: type[BaseNode], name: str, argv: list[str]) -> None:
    """Run a node until a signal ends it. Signals are ours, so a stop can still be published."""
    with contextlib.ExitStack() as stack:
        try:
            rclpy.init(
                args=[*argv, *node_class.ros_arguments],
                signal_handler_options=SignalHandlerOptions.NO,
            )
        except Exception as error:
            raise SettingError(f"ROS cannot start with these arguments: {error}") from None
        stack.callback(rclpy.try_shutdown)
        node = node_class(name)
        stack.callback(node.destroy_node)
        stack.callback(node.halt)
        if node.config(NodeConfig).autostart:
            node.trigger_configure()  # Loading may be long, so a signal still interrupts it.

        defer_signals()
        if node.prepared and not STOPS_ASKED_S:
            node.trigger_activate()
        executor = SingleThreadedExecutor()
        stack.callback(executor.shutdown, 0)
        executor.add_node(node)
        try:
            while not (STOPS_ASKED_S or node.failure or node.finished):
                executor.spin_once(0.05)
        finally:
            node.wind_down(executor.spin_once)
        if node.failure:
            raise node.failure
