"""Finds a light that dazzles the camera, and tells from where a thing can be seen without it."""

import cv2
import numpy as np

from focal_ros.geometry.poses import bearing, transform, wrap
from focal_ros.geometry.robot import Frame

_SIZE = (40, 30)
_BLOWN, _VEILED = 240, 185
_LEAST_SHARE, _FULL_SHARE = 0.01, 0.08
_SPREAD, _LOG_COST, _KEPT = np.radians(45), 3.0, 8


def dazzled(rgb: np.ndarray) -> np.ndarray:
    """Return a coarse mask of what glare washes out.

    Glare is white, and fades away softly. A white wall or a sheet of paper ends at an edge.
    """
    least = cv2.resize(rgb, _SIZE, interpolation=cv2.INTER_AREA).min(-1)
    blown = cv2.morphologyEx((least > _BLOWN).astype(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3)))
    near, far = (cv2.dilate(blown, np.ones((side, side), np.uint8)) for side in (3, 7))
    ring = least[far > near]
    if blown.mean() < _LEAST_SHARE or not ring.size or np.quantile(ring, 0.3) < _VEILED:
        return np.zeros(least.shape, bool)
    return np.asarray(far > 0)


def washed_out(frame: Frame, points: np.ndarray) -> np.ndarray:
    """Tell which world points, (N, 3), glare hides in a frame."""
    optical = transform(np.linalg.inv(frame.stance.T_world_optical), points)
    row, column, inside = frame.camera.resized(*_SIZE).pixels(optical)
    return np.asarray(inside & dazzled(frame.rgb)[row, column])


class Glare:
    """Remembers the bearings from which the last few dazzled frames were lit."""

    def __init__(self) -> None:
        self._lights: list[tuple[float, float]] = []

    def add(self, frame: Frame) -> None:
        """Take in a frame."""
        if (mask := dazzled(frame.rgb)).any():
            rays = frame.camera.resized(*_SIZE).lift(np.ones(mask.shape))
            yaw = bearing(frame.stance.T_world_optical[:3, :3] @ rays[mask].mean(0))[0]
            light = (float(yaw), min(float(mask.mean()) / _FULL_SHARE, 1))
            self._lights = [*self._lights[1 - _KEPT :], light]

    def log_weight(self, eyes: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Return how much less a view of `target` from each of `eyes` is worth; 0 at best."""
        yaws, strengths = np.reshape(self._lights, (-1, 2)).T
        off = wrap(bearing(target - eyes)[0][:, None] - yaws) / _SPREAD
        return np.asarray(-_LOG_COST * (strengths * np.exp(-(off**2))).max(1, initial=0))
