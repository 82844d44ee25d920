"""The planner's direct outputs: velocity for the base, and a trajectory for the head."""

import math
from typing import Any

import numpy as np
from geometry_msgs.msg import Twist, TwistStamped
from rclpy.duration import Duration
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from focal_ros.errors import FocalError
from focal_ros.geometry.robot import RobotConfig
from focal_ros.geometry.transforms import TransformTree
from focal_ros.nodes.base import BaseNode
from focal_ros.nodes.inputs.freshness import InputFreshness
from focal_ros.nodes.ros import SENSOR_QUEUE, send, stance_at
from focal_ros.nodes.settings import FramesConfig, PlannerConfig
from focal_ros.recordings import messages

_STOP_REPEATS, _REPEAT_S = 3, 0.05
_ACK_S = 0.3


class Wheels:
    """Publishes nothing before the first command, and only a few zeros after the last."""

    def __init__(self, node: BaseNode) -> None:
        self._node, config = node, node.config(PlannerConfig)
        self._stamped, self._frame = config.cmd_vel_stamped, node.config(FramesConfig).base_frame
        kind = TwistStamped if self._stamped else Twist
        self._publisher = node.advertise(kind, config.cmd_vel_topic)
        self._stops_left, self._used = 0, False
        node.every(_REPEAT_S, self._repeat_stop)

    def command(self, *velocity: float) -> None:
        """Send forward, leftward and turning speed."""
        if not math.isfinite(sum(velocity)):
            raise FocalError("A velocity was not finite.")
        self._stops_left, self._used = 0, True
        self._send(*velocity)

    def stop(self) -> None:
        """Send zero, if anything else was sent."""
        if self._used:
            self._stops_left, self._used = _STOP_REPEATS, False
            self._send(0, 0, 0)

    def flush(self) -> None:
        """Wait until the base has the last command."""
        self._publisher.wait_for_all_acked(Duration(seconds=_ACK_S))

    def mismatch(self) -> str:
        """Say so if the topic's subscribers all take the other type."""
        topic, ours = self._publisher.topic_name, self._publisher.msg_type.__name__
        found = self._node.get_subscriptions_info_by_topic(topic)
        kinds = {each.topic_type.rpartition("/")[2]: each.node_name for each in found}
        if not kinds or ours in kinds:
            return ""
        theirs, who = kinds.popitem()
        return (
            f"{who} takes {theirs} on {topic}, but the planner sends {ours}. "
            f"Set cmd_vel_stamped to {str(not self._stamped).lower()}."
        )

    def doubt(self) -> str:
        """Say what else looks wrong with the wiring."""
        topic = self._publisher.topic_name
        if not self._node.count_subscribers(topic):
            return f"Nothing subscribes to {topic}. Set cmd_vel_topic."
        if self._node.count_publishers(topic) > 1:
            return f"Other nodes publish {topic} too. Go through a mux or the collision monitor."
        return ""

    def _repeat_stop(self) -> None:
        if self._stops_left:
            self._stops_left -= 1
            self._send(0, 0, 0)

    def _send(self, *velocity: float) -> None:
        fields = messages.twist(*velocity)
        if self._stamped:
            fields = {"header": messages.header(self._node.now_s, self._frame), "twist": fields}
        send(self._publisher, fields)


class Head:
    """Takes the camera's pan and tilt relative to the base, whatever the joints' zeros are."""

    def __init__(self, node: BaseNode, tree: TransformTree) -> None:
        self._tree, self._frames, config = (
            tree,
            node.config(FramesConfig),
            node.config(PlannerConfig),
        )
        self._node, self._names = node, [config.pan_joint, config.tilt_joint]
        self._signs = np.where([config.invert_pan, config.invert_tilt], -1.0, 1.0)
        self._speed = node.config(RobotConfig).max_joint_speed
        self._readings: list[tuple[float, np.ndarray]] = []
        self._offsets, self._used = np.zeros(2), False
        topic = node.resolve_topic_name(config.joint_states_topic)
        self.freshness = InputFreshness(
            node, f"The state of {' and '.join(self._names)} on {topic}"
        )
        self._publisher = node.advertise(JointTrajectory, config.trajectory_topic)
        node.subscribe(JointState, topic, self._on_joints, SENSOR_QUEUE)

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
        self._publisher.wait_for_all_acked(Duration(seconds=_ACK_S))

    def _send(self, angles: np.ndarray) -> None:
        seconds = max(abs(angles - self._readings[-1][1]).max(), 0.1) / self._speed
        point = {"positions": angles, "time_from_start": messages.time(seconds)}
        send(self._publisher, {"joint_names": self._names, "points": [point]})

    def _on_joints(self, message: Any) -> None:
        positions = dict(zip(message.name, message.position, strict=False))
        angles = np.array([positions.get(name, math.nan) for name in self._names])
        stamp_s = messages.seconds(message.header.stamp) or self._node.now_s
        if np.isfinite(angles).all() and self.freshness.beat(stamp_s):
            self._readings = [*self._readings[-20:], (stamp_s, angles)]
