"""Follows the camera info of the colour and the depth image."""

import functools
import math

from rclpy.qos import DurabilityPolicy
from sensor_msgs.msg import CameraInfo

from focal_ros.errors import DataError
from focal_ros.nodes.base import BaseNode
from focal_ros.nodes.ros import LATCHED, SENSOR
from focal_ros.nodes.settings import ImageTopics, InputConfig
from focal_ros.recordings import messages
from focal_ros.recordings.calibration import Calibrations
from focal_ros.recordings.lens import Lens
from focal_ros.recordings.topics import info_topics, is_rectified

_MOST_CHANGES = 64


class CameraInfos:
    """Gives each image its lens, so the resolution, the window and the binning may change."""

    def __init__(self, node: BaseNode) -> None:
        self._node, self.colour_topic = node, node.config(ImageTopics).info
        colour, depth = node.config(ImageTopics).image_topic, node.config(InputConfig).depth_topic
        self._depth_topics = [t for t in info_topics(depth) if depth and t != self.colour_topic]
        self._colour_rectified, self._depth_rectified = (
            bool(topic) and is_rectified(node.resolve_topic_name(topic))
            for topic in (colour, depth)
        )
        self._not_latched = {self.colour_topic, *self._depth_topics}
        self._infos = {topic: Calibrations(_MOST_CHANGES) for topic in self._not_latched}
        self._heard: set[str] = set()
        for topic in self._not_latched:
            node.subscribe(CameraInfo, topic, functools.partial(self._keep, topic), SENSOR)
        node.every(0.5, self._follow_latched)

    @property
    def awaited(self) -> bool:
        """Whether the colour camera's info is published, but has not come yet."""
        topic = self._node.resolve_topic_name(self.colour_topic)
        return self.colour_topic not in self._heard and bool(self._node.count_publishers(topic))

    def colour(self, width: int, height: int, stamp_s: float = math.inf) -> Lens | None:
        """Return the colour camera's lens; None if it has no calibration that fits."""
        calibration = self._infos[self.colour_topic].at(stamp_s)
        try:
            return calibration.lens(width, height, self._colour_rectified) if calibration else None
        except DataError as error:
            self._node.complain("The camera info is ignored", error)
            return None

    def depth(
        self, frame: str, width: int, height: int, stamp_s: float, registered: bool = False
    ) -> Lens:
        """Return the lens of depth that is stamped with `frame`, which may be the colour's."""
        for topic in (*self._depth_topics, self.colour_topic):
            calibration, shared = self._infos[topic].at(stamp_s), topic == self.colour_topic
            if calibration and (
                calibration.frame in (frame.lstrip("/"), "") or shared & registered
            ):
                rectified = self._depth_rectified or (shared and self._colour_rectified)
                return calibration.lens(width, height, rectified)
        topic = self._node.resolve_topic_name([self.colour_topic, *self._depth_topics][-1])
        raise DataError(f"Depth in '{frame}' needs calibrated camera info on {topic}.")

    def _keep(self, topic: str, info: CameraInfo) -> None:
        self._infos[topic].add(messages.seconds(info.header.stamp), info)
        self._heard.add(topic)

    def _follow_latched(self) -> None:
        """Some drivers send their info only once."""
        for topic in self._not_latched - self._heard:
            found = self._node.get_publishers_info_by_topic(topic)
            if any(p.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL for p in found):
                self._not_latched.remove(topic)
                self._node.subscribe(
                    CameraInfo, topic, functools.partial(self._keep, topic), LATCHED
                )
