"""Fills the holes that dark things leave in a depth image. The guard never sees the result."""

import cv2
import numpy as np

from focal_ros.geometry.robot import Frame

_DARK, _TALLEST_M = 0.75, 0.4
"""The first is a share of the picture's median brightness."""


def coarse_depth(frame: Frame, step: int) -> np.ndarray:
    """Return every `step`-th depth. A dark hole is taken to stand on what shows just below it."""
    assert frame.depth_m is not None
    depth_m = frame.depth_m[::step, ::step]
    if (valid := np.isfinite(depth_m)).all():
        return depth_m
    grey = cv2.cvtColor(np.ascontiguousarray(frame.rgb[::step, ::step]), cv2.COLOR_RGB2GRAY)
    dark = grey < _DARK * np.median(grey[::4, ::4])
    rows = np.arange(len(depth_m))[:, None]
    below = np.minimum.accumulate(np.where(valid, rows, len(rows) - 1)[::-1])[::-1]
    foot_m = np.take_along_axis(depth_m, below, 0)
    low = (below - rows) * step * foot_m / frame.camera.fy < _TALLEST_M
    return np.where(dark & low, foot_m, depth_m)
