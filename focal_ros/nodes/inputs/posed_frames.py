"""Joins each colour frame with its pose, its intrinsics and its depth."""

import time

from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.robot import Frame
from focal_ros.geometry.transforms import TransformTree
from focal_ros.nodes.base import BaseNode
from focal_ros.nodes.inputs.camera_infos import CameraInfos
from focal_ros.nodes.inputs.depths import LAG_S, Depths
from focal_ros.nodes.inputs.images import Arrival, ImageSubscriber
from focal_ros.nodes.ros import stance_at
from focal_ros.nodes.settings import FocalNodeConfig, FramesConfig


class PosedFrames:
    """Used from the search thread."""

    def __init__(
        self, node: BaseNode, images: ImageSubscriber, infos: CameraInfos, tree: TransformTree
    ) -> None:
        self._node, self._images, self._tree = node, images, tree
        self._frames = node.config(FramesConfig)
        self._depths, self._infos = Depths(node, infos, tree), infos

    def incomplete(self, frame: Frame) -> bool:
        """Tell whether depth or camera info is published, but has not made it into a frame."""
        return (frame.depth_m is None and self._depths.feed.published) or self._infos.awaited

    def pose(self, arrival: Arrival) -> Frame:
        """Return the frame, posed by TF at its own stamp."""
        rgb, stamp_s = self._images.rgb(arrival), arrival.stamp_s
        optical, (height, width) = arrival.message.header.frame_id, rgb.shape[:2]
        self._depths.wait(stamp_s, arrival.wall_s)
        while (
            time.monotonic() < arrival.wall_s + LAG_S
            and self._tree.newest(self._frames.world_frame, optical) < stamp_s - 1e-6
        ):
            time.sleep(0.002)
        stance = stance_at(self._tree, self._frames, optical, stamp_s)
        if not (camera := self._infos.colour(width, height)):
            fov_deg = self._node.config(FocalNodeConfig).assumed_fov_deg
            camera = Pinhole.with_fov(width, height, fov_deg)
            topic = self._node.resolve_topic_name(self._infos.colour_topic)
            self._node.complain(f"No calibration on {topic}", f"assuming {fov_deg:g} degrees.")
        return Frame(stamp_s, rgb, self._depths.at(stamp_s, optical, camera), camera, stance)
