"""Finds the depth that was taken with a colour frame, and registers it."""

import time

import cv2
import numpy as np

from focal_ros.errors import DataError
from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.ranging import register_depth
from focal_ros.geometry.transforms import TransformTree
from focal_ros.nodes.base import BaseNode
from focal_ros.nodes.inputs.camera_infos import CameraInfos
from focal_ros.nodes.inputs.images import ImageSubscriber
from focal_ros.recordings.images import decode_depth

_LAG_S = 0.15
"""How far depth may trail the colour image, in wall time."""

_SYNC_S, _KEPT_S = 0.04, 1.0


class Depths:
    """Holds the last few depth images."""

    def __init__(self, node: BaseNode, infos: CameraInfos, tree: TransformTree) -> None:
        self._node, self._infos, self._tree = node, infos, tree
        self.images = ImageSubscriber.depth(node)
        self.images.keep_s = _KEPT_S

    def wait(self, stamp_s: float, arrived_s: float) -> None:
        """Give depth that trails a frame the time to come."""
        while time.monotonic() < arrived_s + _LAG_S and self._pending(stamp_s):
            time.sleep(0.002)

    def at(self, stamp_s: float, optical: str, camera: Pinhole) -> np.ndarray | None:
        """Return metres for each pixel of the colour camera, if there is usable depth."""
        nearest = min(self.images.recent, key=lambda d: abs(d.stamp_s - stamp_s), default=None)
        if not nearest or abs(nearest.stamp_s - stamp_s) > _SYNC_S:
            return None
        try:
            depth_m, frame = decode_depth(nearest.message), nearest.message.header.frame_id
            if frame != optical:
                source = self._infos.depth(frame, *depth_m.shape[::-1])
                depth_m = register_depth(depth_m, source, self._tree.lookup(optical, frame), camera)
        except DataError as error:
            self._node.complain("Depth is ignored", error)
            return None
        size = (camera.width, camera.height)
        return cv2.resize(depth_m, size, interpolation=cv2.INTER_NEAREST_EXACT)

    def _pending(self, stamp_s: float) -> bool:
        recent, alive = self.images.recent, self.images.silence_s < 1
        return bool(recent) and alive and recent[-1].stamp_s < stamp_s - _SYNC_S
