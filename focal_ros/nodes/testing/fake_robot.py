"""A robot's drivers on the wall clock, with switches for their faults."""

import contextlib
import dataclasses
import threading
import time
from collections.abc import Callable

import numpy as np
from geometry_msgs.msg import Twist, TwistStamped
from rclpy.publisher import Publisher
from trajectory_msgs.msg import JointTrajectory

from focal_ros.geometry.grid import OccupancyGrid
from focal_ros.geometry.robot import RobotConfig
from focal_ros.nodes.ros import FRAMES, LATCHED, QUEUED, message_type, send
from focal_ros.nodes.testing.client import Client
from focal_ros.recordings.messages import Fields
from focal_ros.sim import topics
from focal_ros.sim.settings import SensorConfig
from focal_ros.sim.simulator import STEP_S, Capture, Simulator
from focal_ros.sim.world import World

_SIDE_M, _CELL_M = 12.0, 0.05

Edit = Callable[[Fields], Fields]


@dataclasses.dataclass(frozen=True)
class Hardware:
    """What the robot is fitted with."""

    size: tuple[int, int] = (160, 120)
    stamped: bool = False
    """Its base takes `TwistStamped`."""

    range_sensors: tuple[str, ...] = ("scan",)
    calibrated: bool = True
    """Otherwise its camera has no camera info and no stamps."""

    own_clock: bool = True
    """It publishes `/clock`, so that time can be made to jump. Otherwise it has the system's."""


class FakeRobot(contextlib.ExitStack):
    """Stands in an empty room and sees next to nothing, so a search always wants to move.

    Unlike the `sim` node it never waits for anyone, and its TF lies in its namespace.
    """

    def __init__(self, namespace: str, robot: RobotConfig, hardware: Hardware) -> None:
        super().__init__()
        size, stamped = hardware.size, hardware.stamped
        cells = np.pad(
            np.zeros((round(_SIDE_M / _CELL_M) - 2,) * 2, np.int8), 1, constant_values=100
        )
        self._floor = OccupancyGrid(cells, _CELL_M, (-_SIDE_M / 2, -_SIDE_M / 2))
        world = World([], [], self._floor, self._floor, (0, 0, 0))
        sensors = SensorConfig(width=size[0], height=size[1], camera_height_m=0.4, device="cpu")
        self.simulator = Simulator(world, robot, sensors)
        self.simulator.scan()
        self._rays = self.simulator.camera.lift(np.ones(size[::-1]))
        self.body = self.simulator.body
        self.silent: set[str] = {"map", "collision", "camera/instances", "camera/depth", "scan"}
        """Topics that are left out."""

        self.silent.difference_update(hardware.range_sensors)
        self.silent.update([] if hardware.calibrated else ["camera/camera_info"])
        self.silent.update([] if hardware.own_clock else ["/clock"])

        self.edits: dict[str, Edit] = {}
        """For some topics, a function that changes each message's fields."""

        self.rivals: dict[str, Edit] = {}
        """For some topics, what a second publisher makes of each message, half a step later."""

        self.delays_s: dict[str, float] = {}
        """For some topics, how long each message is held back."""

        self.last: dict[str, Fields] = {}
        """Each topic's newest message, as it was sent."""

        self._waiting: list[tuple[float, Publisher, Fields]] = []
        self._noise, self._homeward = np.random.default_rng(0), False
        self.commands: list[tuple[float, Twist | TwistStamped]] = []
        """Each velocity message, with the wall time of its arrival."""

        self.head_commands: list[JointTrajectory] = []
        self.client = self.enter_context(Client("fake_robot", namespace))
        self._topics, self._outputs = (
            topics.Topics(self.simulator, ""),
            dict[tuple[str, bool], Publisher](),
        )
        node = self.client.node
        node.create_subscription(TwistStamped if stamped else Twist, "cmd_vel", self._drive, QUEUED)
        node.create_subscription(JointTrajectory, "joint_trajectory", self._turn, QUEUED)
        if not hardware.calibrated:
            self.edits["camera/image_raw"] = lambda f: {**f, "header": {**f["header"], "stamp": {}}}
        self._publish(self._topics.once())
        self.body.time_s = time.time() - STEP_S
        self._started_s, self._steps, ended = time.monotonic(), 0, threading.Event()

        def run() -> None:
            while not ended.is_set():
                self.client.executor.spin_once(min(max(self._due_s - time.monotonic(), 0), 0.02))
                self._flush()
                if time.monotonic() >= self._due_s:
                    self._step()

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        self.callback(thread.join)
        self.callback(ended.set)

    @property
    def velocity(self) -> np.ndarray:
        """The last commanded forward and turning speed."""
        return velocity_of(self.commands[-1][1]) if self.commands else np.zeros(2)

    def go_home(self) -> None:
        """Put the robot back in the middle of the room."""
        self._homeward = True

    def block(self, ahead_m: float | None) -> None:
        """Put a person this far in front of the robot's middle, or take everyone away."""
        self._floor.occupied[1:-1, 1:-1] = False
        if ahead_m is not None:
            x, y, yaw = self.body.place
            row, column, _ = self._floor.index(
                (x + (ahead_m + 0.2) * np.cos(yaw), y + (ahead_m + 0.2) * np.sin(yaw))
            )
            self._floor.occupied[row - 3 : row + 4, column - 3 : column + 4] = True

    @property
    def _due_s(self) -> float:
        return self._started_s + self._steps * STEP_S

    def _drive(self, message: Twist | TwistStamped) -> None:
        self.commands.append((time.monotonic(), message))
        forward, turning = velocity_of(message)
        self.body.command_velocity(forward, 0, turning)

    def _turn(self, message: JointTrajectory) -> None:
        self.head_commands.append(message)
        self.body.command_head(*message.points[-1].positions)

    def _step(self) -> None:
        self._steps += 1
        if self._homeward:
            self.body.place[:] = self.body.odometry[:] = self._homeward = False
        self.body.step(STEP_S)
        self._publish(self._topics.motion())
        if self._steps % 2:
            self._publish(self._topics.surroundings())
            self._publish(self._topics.images(self._capture()))

    def _capture(self) -> Capture:
        camera, stance = self.simulator.camera, self.simulator.stance
        size = (camera.height, camera.width)
        descent = -np.einsum("rck,k->rc", self._rays, stance.T_world_optical[2, :3])
        floor_m = (stance.eye[2] / descent.clip(stance.eye[2] / 8)).astype(np.float32)
        floor_m *= self._noise.uniform(0.995, 1.005, size)
        grey = nearly_grey(*size, self._steps)
        return Capture(self.body.time_s, grey, floor_m, camera, stance, np.zeros(size, np.uint16))

    def _publish(self, messages: topics.Messages) -> None:
        for topic, fields in messages:
            if topic not in self.silent:
                edited = self.last[topic] = self.edits.get(topic, lambda same: same)(fields)
                due_s = time.monotonic() + self.delays_s.get(topic, 0)
                self._waiting.append((due_s, self._output(topic), edited))
                if rival := self.rivals.get(topic):
                    self._waiting.append(
                        (due_s + STEP_S / 2, self._output(topic, True), rival(fields))
                    )
            if topic not in self.rivals and (ended := self._outputs.pop((topic, True), None)):
                self._waiting = [each for each in self._waiting if each[1] is not ended]
                self.client.node.destroy_publisher(ended)
        self._flush()

    def _flush(self) -> None:
        waiting, now_s = self._waiting, time.monotonic()
        self._waiting = [each for each in waiting if each[0] > now_s]
        for due_s, publisher, fields in waiting:
            if due_s <= now_s:
                send(publisher, fields)

    def _output(self, topic: str, rival: bool = False) -> Publisher:
        if (topic, rival) not in self._outputs:
            qos = LATCHED if topic in topics.LATCHED else FRAMES
            name = topic if topic == "/clock" else topic.lstrip("/")
            kind = message_type(topics.TYPES[topic])
            self._outputs[topic, rival] = self.client.node.create_publisher(kind, name, qos)
        return self._outputs[topic, rival]


def nearly_grey(height: int, width: int, number: int) -> np.ndarray:
    """Return a picture with a changing mark in a corner, so that its camera seems to work."""
    grey = np.full((height, width, 3), 128, np.uint8)
    grey[height // 20 : height // 6, width // 20 : width // 6] = 140 + number % 15
    return grey


def velocity_of(message: Twist | TwistStamped) -> np.ndarray:
    """Read forward and turning speed from a `Twist` or a `TwistStamped`."""
    twist = getattr(message, "twist", message)
    return np.array([twist.linear.x, twist.angular.z])
