"""Tells a picture that shows nothing from a place where there is nothing to see."""

import cv2
import numpy as np

from focal_ros.geometry.robot import Frame

_SIZE = (40, 30)
_DARK, _BRIGHT, _EVEN = 14, 245, 8


def blindness(frame: Frame, earlier: Frame | None = None) -> str:
    """Return `black`, `saturated`, `covered` or `frozen`; empty if the picture may be believed.

    A plain wall also gives an even picture, so that counts only where depth shows edges.
    """
    small = cv2.resize(frame.rgb, _SIZE, interpolation=cv2.INTER_AREA).reshape(-1, 3)
    low, high = np.quantile(small, [0.003, 0.997], axis=0)
    if high.max() < _DARK:
        return "black"
    if (high - low).max() < _EVEN:
        return "" if not _has_edges(frame) else "saturated" if low.min() > _BRIGHT else "covered"
    if earlier and abs(frame.stance.T_world_optical - earlier.stance.T_world_optical).max() > 0.15:
        return "frozen" * np.array_equal(frame.rgb, earlier.rgb)
    return ""


def _has_edges(frame: Frame) -> bool:
    if frame.depth_m is None:
        return False
    depth_m = cv2.resize(frame.depth_m, _SIZE, interpolation=cv2.INTER_NEAREST)
    return bool((abs(np.diff(np.log(depth_m), 2, axis=1)) > 0.1).sum() > 8)
