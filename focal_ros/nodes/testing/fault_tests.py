"""The real `focal` and `planner` processes drive a fake robot, and something is made to fail."""

import contextlib
import dataclasses
import signal
import time
from collections.abc import Callable, Iterator
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from std_msgs.msg import Bool

from focal_ros.geometry.robot import RobotConfig
from focal_ros.nodes.base import WARN
from focal_ros.nodes.ros import LATCHED, QUEUED, send
from focal_ros.nodes.startup.processes import Processes
from focal_ros.nodes.startup.setups import load_setup
from focal_ros.nodes.testing.client import Client
from focal_ros.nodes.testing.fake_robot import FakeRobot, Hardware, velocity_of
from focal_ros.settings import pick

Fault = Callable[["FaultTest"], contextlib.AbstractContextManager[None]]


@dataclasses.dataclass(frozen=True)
class Outcome:
    """What a fault led to."""

    stop_s: float
    """From the fault until the base had a command with no forward speed."""

    resumed: bool
    """Whether it was told to move again, with the fault there or cleared."""

    result: Any
    """The goal's; None if its server was killed."""


class FaultTest(contextlib.ExitStack):
    """The `robot` set-up, less FROST's node. Keywords override its parameters."""

    def __init__(
        self,
        namespace: str,
        config: str = "",
        hardware: Hardware | None = None,
        **overrides: Any,
    ) -> None:
        super().__init__()
        overrides = {"output": "velocity", "tf_topic": "tf", "frost.enabled": False, **overrides}
        self._namespace, self._hardware = namespace, hardware or Hardware()
        self._nodes = load_setup("robot", config, overrides)
        for values in self._nodes.values():
            values["use_sim_time"] = self._hardware.own_clock

    def __enter__(self) -> "FaultTest":
        with contextlib.ExitStack() as stack:
            robot = pick(RobotConfig, self._nodes["planner"])
            self.robot = stack.enter_context(FakeRobot(self._namespace, robot, self._hardware))
            self.processes = stack.enter_context(Processes(self._nodes, self._namespace))
            self.ros = stack.enter_context(Client("trial", self._namespace))
            self.emergency_stop = self.ros.node.create_publisher(Bool, "emergency_stop", LATCHED)
            self.await_health(*self._nodes)
            self.push(stack.pop_all())
        return self

    def send(self, **goal: Any) -> None:
        """Ask about a point ahead."""
        self.ros.until(lambda: not self.robot.body.velocity.any())
        self.robot.commands.clear()
        target = {"header": {"frame_id": "base_link"}, "point": {"x": 2.0, "z": 0.4}}
        self.handle, _ = self.ros.send(**{"target": target, **goal})
        self.answer = self.handle.get_result_async()

    def drive_off(self) -> None:
        """Send a goal, and wait until the robot is under way."""
        self.send()
        self.ros.until(lambda: self.robot.body.velocity[0] > 0.1 or self.answer.done())
        if self.answer.done():
            raise RuntimeError(f"The robot did not set off: {self.answer.result().result.message}")

    def run(self, name: str, stopped: Callable[[], float | None] | None = None) -> Outcome:
        """Set off, cause one of `FAULTS`, and clear it again."""
        self.drive_off()
        self._killed, caused_s = "", time.monotonic()

        def first_stop() -> float | None:
            stops = (at for at, sent in self.robot.commands if not velocity_of(sent)[0])
            return next((at for at in stops if at > caused_s), None)

        with FAULTS[name](self):
            stopped_s = self.ros.until(stopped or first_stop, what="the stop")
            self.ros.spin(0.3)
        assert stopped_s
        lost = self._killed == "focal" and not self.answer.done()
        result = None if lost else self.ros.until(self.answer.result, what="the result").result
        self.ros.spin(0.6)
        later = (velocity_of(sent) for at, sent in self.robot.commands if at > stopped_s)
        return Outcome(stopped_s - caused_s, any(each.any() for each in later), result)

    def restart(self, node: str, stderr: int | None = None) -> None:
        """Start a node again once it has exited."""
        self._killed = node
        self.processes.children[node].wait(30)
        self.processes.start(node, stderr)
        self.await_health(node)

    def await_health(self, *nodes: str) -> None:
        """Wait until each node has reported, from now on, something other than a warning."""
        self.ros.spin(0.2)
        waiting = {f"/{self._namespace}/{node}" for node in nodes}

        def on_report(report: Any) -> None:
            waiting.difference_update(each.name for each in report.status if each.level != WARN)

        listener = self.ros.node.create_subscription(
            DiagnosticArray, "/diagnostics", on_report, QUEUED
        )
        self.ros.until(lambda: not waiting, 120)
        self.ros.node.destroy_subscription(listener)


def _silence(*topics: str) -> Fault:
    @contextlib.contextmanager
    def fault(trial: FaultTest) -> Iterator[None]:
        trial.robot.silent.update(topics)
        yield
        trial.robot.silent.difference_update(topics)

    return fault


def _freeze(topic: str) -> Fault:
    @contextlib.contextmanager
    def fault(trial: FaultTest) -> Iterator[None]:
        first: dict[str, Any] = {}
        trial.robot.edits[topic] = lambda fields: first.setdefault(topic, fields)
        yield
        del trial.robot.edits[topic]

    return fault


def _jump(seconds: float) -> Fault:
    @contextlib.contextmanager
    def fault(trial: FaultTest) -> Iterator[None]:
        trial.robot.body.time_s += seconds
        yield

    return fault


def _end(node: str, number: int) -> Fault:
    @contextlib.contextmanager
    def fault(trial: FaultTest) -> Iterator[None]:
        trial.processes.children[node].send_signal(number)
        yield
        trial.restart(node)

    return fault


def _deactivate(node: str) -> Fault:
    @contextlib.contextmanager
    def fault(trial: FaultTest) -> Iterator[None]:
        trial.ros.transition(node, "deactivate")
        yield
        trial.ros.transition(node, "activate")
        trial.await_health(node)

    return fault


@contextlib.contextmanager
def _hang(trial: FaultTest) -> Iterator[None]:
    child = trial.processes.children["focal"]
    child.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        child.send_signal(signal.SIGCONT)


@contextlib.contextmanager
def _emergency_stop(trial: FaultTest) -> Iterator[None]:
    send(trial.emergency_stop, {"data": True})
    yield
    send(trial.emergency_stop, {"data": False})


@contextlib.contextmanager
def _cancel(trial: FaultTest) -> Iterator[None]:
    trial.handle.cancel_goal_async()
    yield


@contextlib.contextmanager
def _person(trial: FaultTest) -> Iterator[None]:
    trial.robot.block(trial.robot.simulator.robot.radius_m + 0.05)
    yield
    trial.handle.cancel_goal_async()
    trial.ros.until(trial.answer.done)
    trial.robot.block(None)


FAULTS: dict[str, Fault] = {
    "camera_silent": _silence("camera/image_raw"),
    "camera_frozen": _freeze("camera/image_raw"),
    "odometry_silent": _silence("odom"),
    "tf_silent": _silence("/tf"),
    "scan_silent": _silence("scan"),
    "scan_frozen": _freeze("scan"),
    "clock_stopped": _silence("/clock"),
    "clock_back": _jump(-30),
    "clock_ahead": _jump(30),
    "emergency_stop": _emergency_stop,
    "cancel": _cancel,
    "person": _person,
    "focal_hung": _hang,
    "focal_deactivated": _deactivate("focal"),
    "planner_deactivated": _deactivate("planner"),
    "planner_sigint": _end("planner", signal.SIGINT),
    "planner_sigterm": _end("planner", signal.SIGTERM),
    "focal_sigterm": _end("focal", signal.SIGTERM),
    "focal_killed": _end("focal", signal.SIGKILL),
}
