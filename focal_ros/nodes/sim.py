"""The `sim` node: a robot in a splat scene."""

import time
from pathlib import Path

import numpy as np
from geometry_msgs.msg import Twist
from trajectory_msgs.msg import JointTrajectory

from focal_ros.corruption_names import CORRUPTIONS
from focal_ros.errors import DataError
from focal_ros.geometry.robot import RobotConfig
from focal_ros.nodes.base import OK, WARN, BaseNode, Status
from focal_ros.nodes.ros import FRAMES, LATCHED, QUEUED, message_type, send, subscribed
from focal_ros.nodes.settings import SimNodeConfig
from focal_ros.nodes.startup.environment import SIM_NAMESPACE
from focal_ros.recordings.recorder import Recorder
from focal_ros.sim import topics
from focal_ros.sim.corruptions import corrupt
from focal_ros.sim.settings import SensorConfig, WorldConfig
from focal_ros.sim.simulator import STEP_S, Simulator
from focal_ros.sim.world import load_world


class SimNode(BaseNode):
    """Steps on the executor's thread, so commands are taken between any two steps."""

    private_namespace = SIM_NAMESPACE
    live = (
        *(
            "corruption",
            "severity",
            "corruption_period_s",
            "lighting",
            "lighting_swing",
            "camera_roll_deg",
        ),
        *("exposure_s", "latency_s", "depth_noise", "depth_holes", "depth_min_m", "sway_deg"),
        *("photon_share", "defocus", "dirt", "haze", "glare", "glare_from_deg", "jpeg_quality"),
        "real_sensors",
    )

    def prepare(self) -> None:
        """Load the world and render once, so that nothing compiles while the clock runs."""
        robot, self._config = self.config(RobotConfig), self.config(SimNodeConfig)
        world = load_world(self.config(WorldConfig), robot.radius_m)
        self._simulator = Simulator(world, robot, self.config(SensorConfig))
        self._load_corruptions()
        self._simulator.capture()
        self._simulator.scan()
        self._topics = topics.Topics(self._simulator, self._config.frame_prefix)
        self._exposure_due_s = 0.0
        low, high = world.bounds
        self.get_logger().info("The scene is {:.1f} x {:.1f} x {:.1f} m.".format(*(high - low)))

    def start(self) -> None:
        """Start the clock."""
        self._recorder = (
            Recorder(Path(self._config.record).expanduser()) if self._config.record else None
        )
        if self._recorder:
            self.until_deactivated(self._recorder.close)
        optional = {
            "map": self._config.publish_map,
            "camera/depth": self._simulator.sensors.depth_camera,
        }
        self._outputs = {
            topic: self.advertise(
                message_type(kind),
                topic,
                LATCHED if topic in topics.LATCHED else QUEUED if topic == "/tf" else FRAMES,
            )
            for topic, kind in topics.TYPES.items()
            if optional.get(topic, True)
        }
        self.subscribe(Twist, "cmd_vel", self._on_velocity)
        self.subscribe(JointTrajectory, "joint_trajectory", self._on_head)
        self._publish(self._topics.once())
        self._stepped_s, self._unanswered, self._driven = 0.0, 0, False
        self._since = (time.monotonic(), self._simulator.body.time_s)
        self.every(STEP_S / self._config.real_time_factor, self._step)

    def changed(self) -> None:
        """Switch the sensors over, once a corruption's code is loaded and compiled."""

        def switch() -> None:
            self._load_corruptions()
            self._simulator.sensors = self.config(SensorConfig)

        self.work(switch)

    def status(self) -> Status:
        """Report collisions and the pace."""
        body, before = self._simulator.body, self._since
        self._since = (time.monotonic(), body.time_s)
        values = {
            "renderer": self._simulator.renderer.name,
            "real_time_factor": f"{(body.time_s - before[1]) / (self._since[0] - before[0]):.2f}",
            "collisions": body.collisions,
            "corruption": self._simulator.corruption[0],
        }
        return (
            (WARN, "Collision: the robot is pushing against something", values)
            if body.touching
            else (OK, "Running", values)
        )

    def _load_corruptions(self) -> None:
        sensors = self.config(SensorConfig)
        for name in CORRUPTIONS if sensors.corruption_period_s else [sensors.corruption]:
            corrupt(np.zeros((32, 32, 3), np.uint8), name, 1, 0)

    def _on_velocity(self, message: Twist) -> None:
        command = (message.linear.x, message.linear.y, message.angular.z)
        self._simulator.body.command_velocity(*command)
        self._unanswered, self._driven = 0, any(command)

    def _on_head(self, message: JointTrajectory) -> None:
        body = self._simulator.body
        positions = message.points[-1].positions if message.points else ()
        if message.points and (
            len(positions) != len(message.joint_names)
            or set(message.joint_names) - set(topics.JOINTS)
        ):
            raise DataError(
                f"Give one position for each joint named, out of {', '.join(topics.JOINTS)}."
            )
        wanted = dict(zip(message.joint_names, positions, strict=False))
        body.command_head(
            *(wanted.get(name, now) for name, now in zip(topics.JOINTS, body.head, strict=True))
        )

    def _step(self) -> None:
        simulator, body = self._simulator, self._simulator.body
        # While a controller is late, running ahead would give it a lag that no real robot has.
        if (
            self._driven
            and 2 <= self._unanswered < 20
            and time.monotonic() - self._stepped_s < 0.9 * STEP_S
        ):
            return
        self._stepped_s = time.monotonic()
        self._unanswered += 1
        collisions = body.collisions
        simulator.step()
        if body.collisions > collisions:
            self.get_logger().warning("Collision at ({:.2f}, {:.2f}).".format(*body.place[:2]))
        self._publish(self._topics.surroundings())
        self._publish(self._topics.motion())
        if body.time_s >= self._exposure_due_s - 1e-6:
            self._exposure_due_s = max(
                self._exposure_due_s + 1 / self._config.camera_hz, body.time_s
            )
            simulator.expose()
        for capture in simulator.arrived():
            self._publish(self._topics.images(capture))

    def _publish(self, messages: topics.Messages) -> None:
        if self._recorder:
            messages = self._topics.record(self._recorder, self.get_namespace(), messages)
        for topic, fields in messages:
            publisher = self._outputs.get(topic)
            if publisher and (topic in topics.LATCHED or subscribed(publisher)):
                send(publisher, fields)
