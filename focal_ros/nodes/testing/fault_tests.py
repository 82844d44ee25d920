"""The real `focal` and `planner` processes drive a fake robot, and something is made to fail."""

import contextlib
import dataclasses
import time
from collections.abc import Callable

from diagnostic_msgs.msg import DiagnosticArray
from std_msgs.msg import Bool

from focal_ros.action import FindView
from focal_ros.geometry.robot import RobotConfig
from focal_ros.nodes.base import OK, WARN
from focal_ros.nodes.ros import LATCHED, QUEUED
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

    result: FindView.Result | None
    """The goal's; None if its server was killed."""

    diagnostics: set[str]
    """The warnings and errors that the nodes reported meanwhile."""


class FaultTest(contextlib.ExitStack):
    """The `robot` set-up, less FROST's node. Keywords override its parameters."""

    def __init__(
        self,
        namespace: str,
        config: str = "",
        hardware: Hardware | None = None,
        **overrides: object,
    ) -> None:
        super().__init__()
        overrides = {
            "output": "velocity",
            "tf_topic": "tf",
            "frost.enabled": False,
            "sure_confidence": 1.0,  # The room is empty, and the robot must keep driving.
            **overrides,
        }
        self.namespace, self._hardware = namespace, hardware or Hardware()
        self._nodes = load_setup("robot", config, overrides)
        for values in self._nodes.values():
            values["use_sim_time"] = self._hardware.own_clock

    def __enter__(self) -> "FaultTest":
        with contextlib.ExitStack() as stack:
            robot = pick(RobotConfig, self._nodes["planner"])
            self.robot = stack.enter_context(FakeRobot(self.namespace, robot, self._hardware))
            self.processes = stack.enter_context(Processes(self._nodes, self.namespace))
            self.ros = stack.enter_context(Client("trial", self.namespace))
            self.emergency_stop = self.ros.node.create_publisher(Bool, "emergency_stop", LATCHED)
            self._reports = self.ros.collect(DiagnosticArray, "/diagnostics")
            self.await_health(*self._nodes)
            self.push(stack.pop_all())
        return self

    def send(self, **goal: object) -> None:
        """Ask about a point ahead."""
        self.ros.until(lambda: not self.robot.body.velocity.any())
        if abs(self.robot.body.place[:2]).max() > 2:  # Keep clear of the walls.
            self.robot.go_home()
            self.ros.spin(1.0)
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

    def run(self, fault: Fault, stopped: Callable[[], float | None] | None = None) -> Outcome:
        """Set off, cause a fault, and clear it again."""
        self.await_readiness()
        self.drive_off()
        self._reports.clear()
        self._killed, caused_s = "", time.monotonic()

        def first_stop() -> float | None:
            stops = (at for at, sent in self.robot.commands if not velocity_of(sent)[0])
            return next((at for at in stops if at > caused_s), None)

        with fault(self):
            stopped_s = self.ros.until(stopped or first_stop, what="the stop")
            self.ros.spin(0.3)
        assert stopped_s
        lost = self._killed == "focal" and not self.answer.done()
        result = None if lost else self.ros.until(self.answer.result, what="the result").result
        self.ros.spin(0.6)
        later = (velocity_of(sent) for at, sent in self.robot.commands if at > stopped_s)
        said = {each.message for r in self._reports for each in r.status if each.level != OK}
        return Outcome(stopped_s - caused_s, any(each.any() for each in later), result, said)

    def await_readiness(self) -> None:
        """Wait until the planner would move again; it names a stop's cause for a while longer."""
        self._reports.clear()
        self.ros.until(
            lambda: any(
                each.name == f"/{self.namespace}/planner"
                and any(value.key == "problem" and not value.value for value in each.values)
                for report in self._reports
                for each in report.status
            )
        )

    def restart(self, node: str, stderr: int | None = None) -> None:
        """Start a node again once it has exited."""
        self._killed = node
        self.processes.children[node].wait(30)
        self.processes.start(node, stderr)
        self.await_health(node)

    def await_health(self, *nodes: str) -> None:
        """Wait until each node has reported, from now on, something other than a warning."""
        self.ros.spin(0.2)
        waiting = {f"/{self.namespace}/{node}" for node in nodes}

        def on_report(report: DiagnosticArray) -> None:
            waiting.difference_update(each.name for each in report.status if each.level != WARN)

        listener = self.ros.node.create_subscription(
            DiagnosticArray, "/diagnostics", on_report, QUEUED
        )
        self.ros.until(lambda: not waiting, 120)
        self.ros.node.destroy_subscription(listener)
