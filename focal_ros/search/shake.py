"""Tells a picture that the camera's motion has smeared, and waits for a steady one."""

from collections.abc import Callable

import cv2
import numpy as np

from focal_ros.geometry.robot import Frame

_WIDTH = 320
_FINE_PX, _COARSE_PX = 1, 4
_SMEARED, _LEAST_STEP = 0.4, 25
"""An edge is smeared if its steepest part holds under this share of its step in brightness."""

_STILL_PX, _MOST_LOOKS = 0.7, 6


def is_smeared(rgb: np.ndarray) -> bool:
    """Tell whether even the strongest edges are soft, either across or down the picture."""
    grey = _grey(rgb)
    for picture in (grey, grey.T):
        soft = cv2.blur(picture, (5, 1))
        fine, coarse = (
            np.quantile(abs(soft[2 * reach :] - soft[: -2 * reach]).max(0), 0.9)
            for reach in (_FINE_PX, _COARSE_PX)
        )
        if coarse > _LEAST_STEP and fine < _SMEARED * coarse:
            return True
    return False


def steadied(frame: Frame, look: Callable[[], Frame]) -> Frame:
    """Look again while a frame at rest is smeared and the picture still moves.

    A mast goes on swaying after the base has stopped, which no pose shows.
    """
    for _ in range(_MOST_LOOKS):
        if not is_smeared(frame.rgb):
            break
        before, frame = frame, look()
        if before.rgb.shape != frame.rgb.shape or _shift_px(before.rgb, frame.rgb) < _STILL_PX:
            break
    return frame


def _shift_px(a: np.ndarray, b: np.ndarray) -> float:
    first, second = (cv2.GaussianBlur(_grey(each), (0, 0), 1) for each in (a, b))
    window = cv2.createHanningWindow(first.shape[::-1], cv2.CV_32F)
    return float(np.linalg.norm(cv2.phaseCorrelate(first, second, window)[0]))


def _grey(rgb: np.ndarray) -> np.ndarray:
    size = (_WIDTH, max(_WIDTH * rgb.shape[0] // rgb.shape[1], 16))
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    # A small picture is not enlarged, which would soften it.
    small = cv2.resize(grey, size, interpolation=cv2.INTER_AREA) if rgb.shape[1] > _WIDTH else grey
    return small.astype(np.float32)
