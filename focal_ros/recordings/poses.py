"""The camera's pose through a bag, from TF or from a pose topic."""

import math

import numpy as np

from focal_ros.errors import DataError
from focal_ros.geometry.poses import T_BODY_OPTICAL
from focal_ros.geometry.transforms import TransformError, TransformTree
from focal_ros.recordings import messages
from focal_ros.recordings.bags import Bag, Entry

POSE_TYPES = (
    "geometry_msgs/msg/PoseStamped",
    "geometry_msgs/msg/PoseWithCovarianceStamped",
    "nav_msgs/msg/Odometry",
)
_CONVENTIONS = {"optical": np.eye(4), "body": T_BODY_OPTICAL}
TRACKED = "(pose topic)"
"""The name in a `TransformTree` of whatever a pose topic tracks."""


def read_tracked(tree: TransformTree, entry: Entry) -> None:
    """Add a message of one of `POSE_TYPES` to a tree."""
    pose = getattr(entry.message.pose, "pose", entry.message.pose)
    values = messages.read_pose(pose.position, pose.orientation)
    tree.add(entry.message.header.frame_id, TRACKED, entry.stamp_s, values)


class CameraTrack:
    """Looks poses up in the same `TransformTree` that the live nodes use.

    Args:
        bag: An open bag.
        camera: The topic of its images.
        world_frame: The fixed frame; by default the root of the camera's TF tree.
        pose_topic: Take poses from here, instead of from TF.
        pose_of: What that topic tracks: a TF frame, or the camera in `optical` or `body` axes.
        tf_topic: The robot's TF, for a bag of several whose names do not tell.
    """

    def __init__(
        self,
        bag: Bag,
        camera: str,
        world_frame: str = "",
        pose_topic: str = "",
        pose_of: str = "",
        tf_topic: str = "",
    ) -> None:
        camera_frame = bag.first(camera).header.frame_id
        self.tree, self._camera = TransformTree(), camera_frame
        for topic, message in bag.messages(bag.tf_topics(camera, tf_topic)):
            messages.read_transforms(self.tree, message, static=topic.endswith("_static"))
        self.world_frame = world_frame or self.tree.root(camera_frame)
        self._track: TransformTree | None = None
        if pose_topic or not math.isfinite(self.tree.newest(self.world_frame, camera_frame)):
            what = "pose (and TF does not move the camera)" if not pose_topic else "pose"
            choices = bag.of_type(*POSE_TYPES, near="" if pose_topic else camera)
            topic = bag.choose(pose_topic, choices, what, "--pose-topic")
            self._follow(bag, topic, pose_of)

    def at(self, stamp_s: float) -> np.ndarray:
        """Return `T_world_optical`, or raise `TransformError`."""
        if self._track is None:
            return self.tree.lookup(self.world_frame, self._camera, stamp_s)
        mount = _CONVENTIONS.get(self._pose_of)
        mount = self.tree.lookup(self._pose_of, self._camera, stamp_s) if mount is None else mount
        return np.asarray(self._track.lookup(self.world_frame, TRACKED, stamp_s) @ mount)

    def _follow(self, bag: Bag, topic: str, pose_of: str) -> None:
        first, self._track = bag.first(topic), TransformTree()
        self.world_frame = first.header.frame_id
        self._pose_of = pose_of or getattr(first, "child_frame_id", "")
        try:
            if self._pose_of not in _CONVENTIONS:
                self.tree.lookup(self._pose_of or TRACKED, self._camera)
        except TransformError:
            raise DataError(
                f"The bag does not say how the camera sits on what {topic} tracks. Give --pose-of "
                "optical (the camera, z forward), body (the camera, x forward), or a TF frame."
            ) from None
        for entry in bag.entries([topic]):
            read_tracked(self._track, entry)
