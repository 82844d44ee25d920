"""Joins each colour frame with its pose, its intrinsics and its depth."""

import time

import cv2
import numpy as np

from focal_ros.errors import DataError
from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.ranging import register_depth
from focal_ros.geometry.robot import Frame
from focal_ros.geometry.transforms import TransformTree
from focal_ros.nodes.base import BaseNode
from focal_ros.nodes.feed import Arrival, Feed
from focal_ros.nodes.lenses import Lenses
from focal_ros.nodes.ros import stance_at
from focal_ros.nodes.settings import FocalNodeConfig, FramesConfig
from focal_ros.recordings.images import decode_depth

_DEPTH_SYNC_S = 0.04
_LAG_S = 0.15
"""How far TF and depth may trail the colour image, in wall time."""


class PosedFrames:
    """Used from the search thread."""

    def __init__(self, node: BaseNode, images: Feed, lenses: Lenses, tree: TransformTree) -> None:
        self._node, self._images, self._tree = node, images, tree
        self._frames = node.config(FramesConfig)
        self._depths, self._lenses = Feed.depth(node, keep=6), lenses

    def incomplete(self, frame: Frame) -> bool:
        """Tell whether depth or camera info is published, but has not made it into a frame."""
        return (frame.depth_m is None and self._depths.published) or self._lenses.awaited

    def pose(self, arrival: Arrival) -> Frame:
        """Return the frame, posed by TF at its own stamp."""
        rgb, stamp_s = self._images.rgb(arrival), arrival.stamp_s
        optical, (height, width) = arrival.message.header.frame_id, rgb.shape[:2]
        while time.monotonic() < arrival.wall_s + _LAG_S and (
            self._tree.newest(self._frames.world_frame, optical) < stamp_s - 1e-6
            or self._depth_pending(stamp_s)
        ):
            time.sleep(0.002)
        stance = stance_at(self._tree, self._frames, optical, stamp_s)
        if not (camera := self._lenses.colour(width, height)):
            fov_deg = self._node.config(FocalNodeConfig).assumed_fov_deg
            camera = Pinhole.with_fov(width, height, fov_deg)
            topic = self._node.resolve_topic_name(self._lenses.colour_topic)
            self._node.complain(f"No calibration on {topic}", f"assuming {fov_deg:g} degrees.")
        try:
            depth_m = self._depth(stamp_s, optical, camera)
        except DataError as error:
            self._node.complain("Depth is ignored", error)
            depth_m = None
        return Frame(stamp_s, rgb, depth_m, camera, stance)

    def _depth_pending(self, stamp_s: float) -> bool:
        recent, alive = self._depths.recent, self._depths.silence_s < 1
        return bool(recent) and alive and recent[-1].stamp_s < stamp_s - _DEPTH_SYNC_S

    def _depth(self, stamp_s: float, optical: str, camera: Pinhole) -> np.ndarray | None:
        """Return the depth that was taken with a frame, registered to it, if there is one."""
        nearest = min(self._depths.recent, key=lambda d: abs(d.stamp_s - stamp_s), default=None)
        if not nearest or abs(nearest.stamp_s - stamp_s) > _DEPTH_SYNC_S:
            return None
        depth_m, frame = decode_depth(nearest.message), nearest.message.header.frame_id
        if frame != optical:
            source = self._lenses.depth(frame, *depth_m.shape[::-1])
            depth_m = register_depth(depth_m, source, self._tree.lookup(optical, frame), camera)
        size = (camera.width, camera.height)
        return cv2.resize(depth_m, size, interpolation=cv2.INTER_NEAREST_EXACT)
