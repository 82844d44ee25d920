"""Finds the depth image that was taken with a colour frame, and registers it to that frame."""

from collections.abc import Callable, Iterable
from typing import Protocol

import cv2
import numpy as np

from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.ranging import register_depth
from focal_ros.geometry.transforms import TransformTree
from focal_ros.recordings.images import decode_depth
from focal_ros.recordings.lens import Lens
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
    lens: Lens,
    tree: TransformTree,
    depth_lens: Callable[[str, int, int], Lens],
) -> np.ndarray | None:
    """Return metres for each pixel of `lens.camera`; None if no depth is near.

    `optical` is the colour image's frame, and `depth_lens(frame, width, height)` the depth's own
    lens. Depth in another frame needs `tree`. Depth that cannot be used raises `DataError`.
    """
    nearest = min(depths, key=lambda depth: abs(depth.stamp_s - stamp_s), default=None)
    if not nearest or abs(nearest.stamp_s - stamp_s) > SYNC_S:
        return None
    depth_m, frame = decode_depth(nearest.message), nearest.message.header.frame_id
    source, camera = depth_lens(frame, *depth_m.shape[::-1]), lens.camera
    T_optical_frame = tree.lookup(optical, frame, min(stamp_s, tree.newest(optical, frame)))
    T = np.linalg.inv(lens.T_frame_optical) @ T_optical_frame @ source.T_frame_optical
    depth_m = source.straighten_depth(depth_m)
    if np.allclose(T, np.eye(4), atol=1e-6):
        return _resampled(depth_m, source.camera, camera)
    depth_m = register_depth(depth_m, source.camera, T, camera)
    return cv2.resize(depth_m, (camera.width, camera.height), interpolation=cv2.INTER_NEAREST_EXACT)


def _resampled(depth_m: np.ndarray, source: Pinhole, target: Pinhole) -> np.ndarray:
    """Between two cameras at one pose, each pixel has its counterpart."""
    if source == target:
        return depth_m
    to_source, size = source.matrix @ np.linalg.inv(target.matrix), (target.width, target.height)
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(depth_m, to_source[:2], size, flags=flags, borderValue=(np.nan,))
