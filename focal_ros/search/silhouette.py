"""Finds the thing at a pixel by colour alone: it is what the border of a window round it lacks."""

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from focal_ros.search.sighting import Box

_WINDOWS_M = (0.14, 0.2, 0.3, 0.44, 0.64)
_SIDE_PX = 48
_UNLIKE = 14
_LIGHTNESS = np.array([0.4, 1, 1], np.float32)
"""Shading changes lightness, so that counts less than hue."""

_SLACK_M, _SMALLEST_M = 0.04, 0.025
_JOIN = np.ones((3, 3), np.uint8)


def silhouette(rgb: np.ndarray, column: float, row: float, px_per_m: float) -> Box | None:
    """Return the box round the thing, if one stands out.

    Too small a window shows only a part, and too large a one takes in the neighbours. So the
    largest box is taken that two windows in a row agree on.
    """
    boxes = [_novel(rgb, column, row, side_m * px_per_m, px_per_m) for side_m in _WINDOWS_M]
    for small, large in zip(boxes[-2::-1], boxes[::-1], strict=False):
        if small and large and abs(np.subtract(small, large)).max() < 0.2 * large[2]:
            return large
    return next(filter(None, boxes[::-1]), None)


def _novel(rgb: np.ndarray, column: float, row: float, side: float, px_per_m: float) -> Box | None:
    left, top = max(round(column - side / 2), 0), max(round(row - side / 2), 0)
    window = rgb[top : round(row + side / 2), left : round(column + side / 2)]
    if min(window.shape[:2]) < 12:
        return None
    scale = min(_SIDE_PX / max(window.shape[:2]), 1)
    size = [max(round(each * scale), 4) for each in window.shape[1::-1]]
    small = cv2.resize(window, size, interpolation=cv2.INTER_AREA)
    colours = cv2.cvtColor(small, cv2.COLOR_RGB2Lab) * _LIGHTNESS
    border = np.vstack([colours[0], colours[-1], colours[:, 0], colours[:, -1]])
    unlike = cdist(colours.reshape(-1, 3), border).min(1).reshape(colours.shape[:2])
    mask = cv2.morphologyEx((unlike > _UNLIKE).astype(np.uint8), cv2.MORPH_CLOSE, _JOIN)
    corners, areas = np.split(cv2.connectedComponentsWithStats(mask)[2][1:], [4], 1)
    low, extent = corners[:, :2] / scale + (left, top), corners[:, 2:] / scale
    outside = abs(low + extent / 2 - (column, row)) - extent / 2
    fitting = (outside.max(1) < _SLACK_M * px_per_m) & (extent.max(1) > _SMALLEST_M * px_per_m)
    fitting &= (areas[:, 0] >= 8) & (corners[:, 2:].min(1) > 1)
    if not fitting.any():
        return None
    best = (areas[:, 0] * fitting).argmax()
    x, y = (low[best] + extent[best] / 2 - 0.5).tolist()
    return x, y, float(extent[best].max() + 2 / scale)
