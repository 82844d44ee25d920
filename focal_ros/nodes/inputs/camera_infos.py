"""Follows the camera info of the colour and the depth image."""

import functools

from rclpy.qos import DurabilityPolicy
from sensor_msgs.msg import CameraInfo

from focal_ros.errors import DataError
from focal_ros.geometry.camera import Pinhole
from focal_ros.nodes.base import BaseNode
from focal_ros.nodes.ros import LATCHED, SENSOR
from focal_ros.nodes.settings import ImageTopics, InputConfig
from focal_ros.recordings import messages


class CameraInfos:
    """Gives the intrinsics for an image of any size, so its resolution may change."""

    def __init__(self, node: BaseNode) -> None:
        self._node, self.colour_topic = node, node.config(ImageTopics).info
        self._depth_topic = messages.info_topic_beside(node.config(InputConfig).depth_topic)
        self._infos: dict[str, CameraInfo] = {}
        self._not_latched = {self.colour_topic, self._depth_topic}
        for topic in self._not_latched:
            node.subscribe(CameraInfo, topic, functools.partial(self._keep, topic), SENSOR)
        node.every(0.5, self._follow_latched)

    @property
    def awaited(self) -> bool:
        """Whether the colour camera's info is published, but has not come yet."""
        topic = self._node.resolve_topic_name(self.colour_topic)
        return self.colour_topic not in self._infos and bool(self._node.count_publishers(topic))

    def colour(self, width: int, height: int) -> Pinhole | None:
        """Return the colour camera; None if it has no calibration."""
        info = self._infos.get(self.colour_topic)
        return messages.read_camera(info, width, height) if info else None

    def depth(self, frame: str, width: int, height: int) -> Pinhole:
        """Return the camera of a depth image that is stamped with `frame`."""
        for topic in (self._depth_topic, self.colour_topic):
            info = self._infos.get(topic)
            matches = info and info.header.frame_id in (frame, "")
            if info and matches and (camera := messages.read_camera(info, width, height)):
                return camera
        topic = self._node.resolve_topic_name(self._depth_topic)
        raise DataError(f"Depth in '{frame}' needs calibrated camera info on {topic}.")

    def _keep(self, topic: str, info: CameraInfo) -> None:
        self._infos[topic] = info

    def _follow_latched(self) -> None:
        """Some drivers send their info only once."""
        for topic in self._not_latched - self._infos.keys():
            found = self._node.get_publishers_info_by_topic(topic)
            if any(p.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL for p in found):
                self._not_latched.remove(topic)
                self._node.subscribe(
                    CameraInfo, topic, functools.partial(self._keep, topic), LATCHED
                )
