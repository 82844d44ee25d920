"""Measures the range of a part of a picture, by finding it again in a frame from another place."""

import collections
from collections.abc import Sequence

import cv2
import numpy as np

from focal_ros.geometry.bearings import Bearing, angle_at
from focal_ros.geometry.poses import transform
from focal_ros.geometry.robot import Frame
from focal_ros.search.sighting import Box, point_at

POSE_ERROR = 0.02
"""How far the poses of two nearby frames may disagree, in radians."""

_LEAST_ANGLE, _BEST_ANGLE, _MOST_ANGLE = np.radians([5, 16, 35])
_KEPT, _APART_M, _PARTNERS = 16, 0.08, 3
_PATCH_PX, _BORDER, _MOST_PLANES = 28, 1.15, 40
_MATCH, _AS_GOOD, _LEAST_CONTRAST = 0.75, 0.04, 3.0


class Parallax:
    """Keeps the frames of the last few places."""

    def __init__(self) -> None:
        self._frames: collections.deque[Frame] = collections.deque(maxlen=_KEPT)

    def add(self, frame: Frame) -> None:
        """Take in a frame. Of those from one place, the last is kept."""
        eyes = [each.stance.eye for each in self._frames]
        if len(eyes) > 1 and np.linalg.norm(eyes[-1] - eyes[-2]) < _APART_M:
            self._frames.pop()
        self._frames.append(frame)

    def partners(self, frame: Frame, point: np.ndarray) -> list[Frame]:
        """Return the frames that show a point from a useful angle to `frame`, best first."""
        rated = []
        for other in self._frames:
            angle = angle_at(point, frame.stance.eye, other.stance.eye)
            optical = transform(np.linalg.inv(other.stance.T_world_optical), point)
            if _LEAST_ANGLE < angle < _MOST_ANGLE and other.camera.pixels(optical)[2]:
                rated.append((abs(np.log(angle / _BEST_ANGLE)), other))
        return [other for _, other in sorted(rated, key=lambda each: each[0])[:_PARTNERS]]

    def locate(
        self,
        frame: Frame,
        box: Box,
        about_m: float,
        factor: float,
        among: Sequence[Frame] | None = None,
    ) -> Bearing | None:
        """Find a box's range, within a `factor` of the depth `about_m`; None if nothing matches."""
        others = among or self.partners(frame, point_at(frame, box[0], box[1], 0, about_m))
        found = (_sweep(frame, box, other, about_m / factor, about_m * factor) for other in others)
        return max(filter(None, found), key=lambda each: each[0], default=(0, None))[1]


def _sweep(
    frame: Frame, box: Box, other: Frame, near_m: float, far_m: float
) -> tuple[float, Bearing] | None:
    """Lay `other` over the box as if that were a plane at each depth, and allow for pose errors.

    Return the best match's merit, and its place.
    """
    if np.linalg.norm(frame.stance.eye - other.stance.eye) < _APART_M:
        return None
    camera, (column, row, side) = frame.camera, box
    step = max(_BORDER * side / _PATCH_PX, 1)
    margin = int(np.ceil(POSE_ERROR * camera.fx / step))

    def to_pixels(size: int) -> np.ndarray:
        corner = np.array([column, row]) - step * (size - 1) / 2
        return np.array([[step, 0, corner[0]], [0, step, corner[1]], [0, 0, 1]])

    patch = _Shrunk(frame.rgb, step).sampled(to_pixels(_PATCH_PX), _PATCH_PX)
    if patch.std((0, 1)).max() < _LEAST_CONTRAST:
        return None
    T = np.linalg.inv(other.stance.T_world_optical) @ frame.stance.T_world_optical
    size, picture = _PATCH_PX + 2 * margin, _Shrunk(other.rgb, step)
    to_rays = np.linalg.inv(camera.matrix) @ to_pixels(size)
    ray = to_rays @ ((size - 1) / 2, (size - 1) / 2, 1)
    origin = -T[:3, :3].T @ T[:3, 3]
    planes = np.linalg.norm(origin) * (1 / near_m - 1 / far_m) / POSE_ERROR
    shifts = np.indices((2 * margin + 1,) * 2) - margin
    doubt = _AS_GOOD * (shifts**2).sum(0) / margin**2
    found = []
    for depth_m in 1 / np.linspace(1 / far_m, 1 / near_m, int(np.clip(planes, 8, _MOST_PLANES))):
        if (T[:3, :3] @ ray * depth_m + T[:3, 3])[2] < 0.1:
            continue
        plane = T[:3, :3] + np.outer(T[:3, 3], (0, 0, 1 / depth_m))
        laid = picture.sampled(other.camera.matrix @ plane @ to_rays, size)
        scores = cv2.matchTemplate(laid, patch, cv2.TM_CCOEFF_NORMED) - doubt
        down, right = shifts.reshape(2, -1)[:, scores.argmax()]
        towards = (ray + to_rays @ (right, down, 0)) * depth_m - origin
        along = np.linalg.lstsq(np.column_stack([ray, -towards]), origin, rcond=None)[0][0]
        found.append((scores.max(), along))
    scores, depths_m = np.reshape(found, (-1, 2)).T
    if scores.max(initial=0) < _MATCH or not near_m < depths_m[scores.argmax()] < far_m:
        return None
    eye, best_m = frame.stance.eye, depths_m[scores.argmax()]
    point = transform(frame.stance.T_world_optical, ray * best_m)
    if not _LEAST_ANGLE < (angle := angle_at(point, eye, other.stance.eye)) < _MOST_ANGLE:
        return None
    # An edge that runs along the camera's way matches at many depths.
    unsure = abs(depths_m[scores > scores.max() - _AS_GOOD] / best_m - 1).max() / 2
    share, range_m = np.hypot(unsure, POSE_ERROR / 2 / np.sin(angle)), np.linalg.norm(point - eye)
    across_m = range_m * np.hypot(POSE_ERROR, 0.1 * side / camera.fx)
    return scores.max() - 2 * share, Bearing(eye, point, float(share * range_m), float(across_m))


class _Shrunk:
    """A picture that can be sampled every `step` pixels without aliasing."""

    def __init__(self, rgb: np.ndarray, step: float) -> None:
        self._scale = 1.0
        while step * self._scale > 1.5 and min(rgb.shape[:2]) > _PATCH_PX:
            rgb, self._scale = cv2.pyrDown(rgb), self._scale / 2
        self._rgb = rgb

    def sampled(self, to_pixels: np.ndarray, size: int) -> np.ndarray:
        matrix = np.diag([self._scale, self._scale, 1]) @ to_pixels
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpPerspective(
            self._rgb, matrix, (size, size), None, flags, cv2.BORDER_REPLICATE
        )
