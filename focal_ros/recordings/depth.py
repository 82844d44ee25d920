"""Finds the depth image that was taken with a colour frame, and registers it to that frame."""

from collections.abc import Callable, Iterable
from typing import Protocol

import cv2
import numpy as np

from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.ranging import register_depth
from focal_ros.geometry.transforms import TransformTree
from focal_ros.recordings.images import decode_depth
from focal_ros.recordings.ros_types import AnyImage

SYNC_S = 0.04
"""Depth that is further than this from a frame does not belong to it."""


class Stamped(Protocol):
    """An image from a topic or a bag."""

    @property
    def message(self) -> AnyImage:
        """It is decoded only if it is chosen."""

    @property
    def stamp_s(self) -> float:
        """Its stamp or, if that is zero, when it arrived."""


def match_depth(
    stamp_s: float,
    depths: Iterable[Stamped],
    optical: str,
    camera: Pinhole,
    tree: TransformTree,
    depth_camera: Callable[[str, int, int], Pinhole],
) -> np.ndarray | None:
    """Return metres for each pixel of `camera`, in the frame `optical`; None if no depth is near.

    Depth in another frame needs `tree`, and `depth_camera(frame, width, height)` for its lens.
    Depth that cannot be used raises `DataError`.
    """
    nearest = min(depths, key=lambda depth: abs(depth.stamp_s - stamp_s), default=None)
    if not nearest or abs(nearest.stamp_s - stamp_s) > SYNC_S:
        return None
    depth_m, frame = decode_depth(nearest.message), nearest.message.header.frame_id
    if frame != optical:
        source = depth_camera(frame, *depth_m.shape[::-1])
        depth_m = register_depth(depth_m, source, tree.lookup(optical, frame), camera)
    return cv2.resize(depth_m, (camera.width, camera.height), interpolation=cv2.INTER_NEAREST_EXACT)
