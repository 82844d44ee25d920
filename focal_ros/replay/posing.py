"""Gives a bag's frames the pose, the lens and the depth that locating a thing needs."""

import numpy as np

from focal_ros.errors import DataError
from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.robot import Frame, Stance
from focal_ros.recordings import messages
from focal_ros.recordings.bags import Bag
from focal_ros.recordings.dataset import info_for
from focal_ros.recordings.depth import match_depth
from focal_ros.recordings.images import is_depth
from focal_ros.recordings.poses import CameraTrack
from focal_ros.recordings.ros_types import CameraInfo
from focal_ros.replay.reading import BagFrame
from focal_ros.replay.settings import ReplayConfig
from focal_ros.search.levelling import Leveller


class Poser:
    """Raises `DataError` for a bag that lacks poses or a lens, or both depth and a target."""

    def __init__(self, bag: Bag, topic: str, config: ReplayConfig) -> None:
        firsts = bag.first_images()
        depths = [name for name, first in firsts.items() if is_depth(first)]
        if not (depths or config.depth_topic or config.target):
            raise DataError("The bag has no depth.")
        self._optical = firsts[topic].header.frame_id
        self._info, self._level = info_for(bag, topic, config.info_topic), Leveller()
        self._depth_info, self.depth_topic = self._info, ""
        if depths or config.depth_topic:
            wanted = config.depth_topic or bag.depth_topic(topic)
            self.depth_topic = bag.choose(wanted, depths, "depth image", "--depth-topic")
            if firsts[self.depth_topic].header.frame_id != self._optical:
                self._depth_info = info_for(bag, self.depth_topic)
        poses = (config.world_frame, config.pose_topic, config.pose_of)
        self.track = CameraTrack(bag, self._optical, *poses)

    def frame(self, shot: BagFrame, rgb: np.ndarray) -> Frame:
        """Raise `DataError` if it has no pose, or its depth is unusable."""
        stance = Stance.floating(self.track.at(shot.stamp_s))
        camera = _lens(self._info, rgb.shape[1], rgb.shape[0])

        def depth_lens(_: str, width: int, height: int) -> Pinhole:
            return _lens(self._depth_info, width, height)

        tree = self.track.tree
        depth_m = match_depth(shot.stamp_s, shot.depths, self._optical, camera, tree, depth_lens)
        return self._level(Frame(shot.stamp_s, rgb, depth_m, camera, stance))


def _lens(info: CameraInfo, width: int, height: int) -> Pinhole:
    if camera := messages.read_camera(info, width, height):
        return camera
    raise DataError("The camera info is uncalibrated.")
