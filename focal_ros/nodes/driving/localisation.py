"""The planner's sources of the robot's pose: TF, and odometry as a sign of the base's life."""

import contextlib
import math
from collections.abc import Callable

from nav_msgs.msg import Odometry

from focal_ros.geometry.transforms import TransformError
from focal_ros.motion.plausibility import displacement
from focal_ros.nodes.base import BaseNode
from focal_ros.nodes.inputs.freshness import InputFreshness
from focal_ros.nodes.inputs.senders import Sender, with_sender
from focal_ros.nodes.ros import SENSOR_QUEUE, listen_to_tf
from focal_ros.nodes.settings import FramesConfig, PlannerConfig
from focal_ros.recordings import messages

_MOMENT_S, _NOTICEABLE = 0.1, 0.003
"""The base is moving if it has gone this many metres or radians in that time."""


class Localisation:
    """Calls `on_pose` after each TF message."""

    def __init__(self, node: BaseNode, on_pose: Callable[[], None]) -> None:
        frames, topic = node.config(FramesConfig), node.config(PlannerConfig).odom_topic
        self._ends, self._on_pose = (frames.world_frame, frames.base_frame), on_pose
        self._pose_s = math.inf
        self.tree = listen_to_tf(node, self._on_tf)
        self.tf = InputFreshness(node, "TF from {} to {}".format(*self._ends))
        self.odometry = InputFreshness(node, f"Odometry on {node.resolve_topic_name(topic)}")
        node.subscribe(Odometry, topic, with_sender(node, topic, self._on_odometry), SENSOR_QUEUE)

    def is_moving(self, stamp_s: float, frame: str = "") -> bool:
        """Tell whether the base was moving at a stamp, and took a sensor's `frame` with it."""
        world, base = self._ends
        return all(self._moved(world, each, stamp_s) for each in {base, frame or base})

    def _moved(self, world: str, frame: str, stamp_s: float) -> bool:
        with contextlib.suppress(TransformError):
            end_s = min(stamp_s or math.inf, self.tree.newest(world, frame))
            poses = (self.tree.lookup(world, frame, each) for each in (end_s - _MOMENT_S, end_s))
            return max(displacement(*poses)) > _NOTICEABLE
        return False

    def _on_tf(self) -> None:
        with contextlib.suppress(TransformError):
            if (pose_s := self.tree.newest(*self._ends)) != self._pose_s:
                self._pose_s = pose_s
                self.tf.accept(pose_s)
        self._on_pose()

    def _on_odometry(self, message: Odometry, sender: Sender) -> None:
        pose = message.pose.pose
        if self.odometry.is_doubled(sender):
            return
        if math.isfinite(sum(messages.read_pose(pose.position, pose.orientation))):
            self.odometry.accept(messages.seconds(message.header.stamp))
        else:
            self.odometry.refuse("Its pose is not finite.")
