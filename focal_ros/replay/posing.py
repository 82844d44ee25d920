"""Gives a bag's frames the pose, the lens and the depth that locating a thing needs."""

import numpy as np

from focal_ros.errors import DataError
from focal_ros.geometry.robot import Frame, Stance
from focal_ros.recordings.bags import Bag
from focal_ros.recordings.poses import CameraTrack
from focal_ros.recordings.streams import Stream
from focal_ros.replay.reading import BagFrame
from focal_ros.replay.settings import ReplayConfig
from focal_ros.search.levelling import Leveller


class Poser:
    """Raises `DataError` for a bag that lacks poses or a lens, or both depth and a target."""

    def __init__(self, bag: Bag, topic: str, config: ReplayConfig) -> None:
        self.depth_topic = bag.choose_depth(topic, config.depth_topic)
        if not (self.depth_topic or config.target):
            raise DataError("The bag has no depth.")
        self._colour, self._level = Stream.colour(bag, topic, config.info_topic), Leveller()
        self._depth = self._colour.depth(bag, self.depth_topic) if self.depth_topic else None
        poses = (config.world_frame, config.pose_topic, config.pose_of, config.tf_topic)
        self.track = CameraTrack(bag, topic, *poses)

    def frame(self, shot: BagFrame, rgb: np.ndarray) -> Frame:
        """Undo the lens's distortion. Raise `DataError` without a pose, or for unusable depth."""
        lens = self._colour.lens(shot.stamp_s, *rgb.shape[1::-1])
        stance = Stance.floating(self.track.at(shot.stamp_s) @ lens.T_frame_optical)
        seen = (shot.stamp_s, shot.depths, self._colour.frame, lens, self.track.tree)
        depth_m = self._depth.registered(*seen) if self._depth else None
        return self._level(Frame(shot.stamp_s, lens.straighten(rgb), depth_m, lens.camera, stance))
