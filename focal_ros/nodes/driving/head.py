"""The planner's output for a pan-tilt head."""

import math

import numpy as np
from rclpy.duration import Duration
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from focal_ros.errors import FocalError
from focal_ros.geometry.robot import RobotConfig
from focal_ros.geometry.transforms import TransformTree
from focal_ros.nodes.base import BaseNode
from focal_ros.nodes.inputs.freshness import InputFreshness
from focal_ros.nodes.inputs.senders import Sender, with_sender
from focal_ros.nodes.ros import ACK_S, SENSOR_QUEUE, send, stance_at
from focal_ros.nodes.settings import FramesConfig, PlannerConfig
from focal_ros.recordings import messages

_LEAP, _FASTEST = 0.5, 10.0
"""No joint turns further than this at once, in rad, or faster, in rad/s."""


class Head:
    """Takes the camera's pan and tilt relative to the base, whatever the joints' zeros are."""

    def __init__(self, node: BaseNode, tree: TransformTree) -> None:
        config = node.config(PlannerConfig)
        self._tree, self._frames = tree, node.config(FramesConfig)
        self._node, self._names = node, [config.pan_joint, config.tilt_joint]
        self._signs = np.where([config.invert_pan, config.invert_tilt], -1.0, 1.0)
        self._speed = node.config(RobotConfig).max_joint_speed
        self._readings: list[tuple[float, np.ndarray]] = []
        self._offsets, self._used = np.zeros(2), False
        topic = config.joint_states_topic
        self.freshness = InputFreshness(
            node, f"The state of {' and '.join(self._names)} on {node.resolve_topic_name(topic)}"
        )
        self._publisher = node.advertise(JointTrajectory, config.trajectory_topic)
        node.subscribe(JointState, topic, with_sender(node, topic, self._on_joints), SENSOR_QUEUE)

    def calibrate(self, camera_frame: str, pose_s: float) -> None:
        """Measure how the joints' angles differ from the camera's, from readings of one moment."""
        stamp_s, angles = max(self._readings, key=lambda each: each[0] * (each[0] <= pose_s))
        stance = stance_at(self._tree, self._frames, camera_frame, min(stamp_s, pose_s))
        self._offsets = angles - self._signs * stance.head

    def turn(self, pan: float, tilt: float) -> None:
        """Head for camera angles."""
        if not math.isfinite(pan + tilt):
            raise FocalError("A head angle was not finite.")
        self._used = True
        self._send(self._signs * (pan, tilt) + self._offsets)

    def stop(self) -> None:
        """Hold the joints where they are, if they were sent anywhere."""
        if self._used:
            self._used = False
            self._send(self._readings[-1][1])

    def flush(self) -> None:
        """Wait until the controller has the last command."""
        self._publisher.wait_for_all_acked(Duration(seconds=ACK_S))

    def _send(self, angles: np.ndarray) -> None:
        seconds = max(abs(angles - self._readings[-1][1]).max(), 0.1) / self._speed
        point = {"positions": angles, "time_from_start": messages.time(seconds)}
        send(self._publisher, {"joint_names": self._names, "points": [point]})

    def _on_joints(self, message: JointState, sender: Sender) -> None:
        positions = dict(zip(message.name, message.position, strict=False))
        # Other joints' drivers share the topic, so an unknown sender is no sign of a rival.
        if not positions.keys() >= {*self._names} or (
            sender.id and self.freshness.is_doubled(sender)
        ):
            return
        angles = np.array([positions[name] for name in self._names])
        stamp_s = messages.seconds(message.header.stamp) or self._node.now_s
        before_s, before = self._readings[-1] if self._readings else (stamp_s, angles)
        if not np.isfinite(angles).all():
            self.freshness.refuse("Its angles are not finite.")
        elif abs(angles - before).max() > _LEAP + _FASTEST * abs(stamp_s - before_s):
            self.freshness.refuse("Its angles leap. They must be radians, from one publisher.")
        elif self.freshness.accept(stamp_s):
            self._readings = [*self._readings[-200:], (stamp_s, angles)]
