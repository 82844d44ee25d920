"""What a `CameraInfo` or a `camera_calibration` file says, by CameraInfo.msg and REP 104."""

import dataclasses
import functools
import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from focal_ros.errors import DataError, SettingError
from focal_ros.geometry.camera import Pinhole
from focal_ros.recordings.lens import Lens
from focal_ros.recordings.messages import Fields, camera_info
from focal_ros.recordings.ros_types import CameraInfo, Header
from focal_ros.settings import read_yaml

RECTIFIED = "rectified"
"""The `distortion_model` by which the player says what a recorded topic's name said."""

_FISHEYE = ("equidistant", "fisheye", "kannala_brandt")
_RADIAL = ("plumb_bob", "rational_polynomial", "radtan", "brown_conrady", "")
_SECOND_CAMERA = re.compile(r"(right|infra2|cam_?1)(?!.*(left|infra1))", re.IGNORECASE)
"""A frame of such a name is at the second camera of a pair already."""

_Numbers = tuple[float, ...]


@dataclasses.dataclass(frozen=True)
class Calibration:
    """The fields of a `CameraInfo`. Matrices are row by row."""

    width: int
    height: int
    k: _Numbers
    model: str = "plumb_bob"
    distortion: _Numbers = ()
    r: _Numbers = (0.0,) * 9
    p: _Numbers = (0.0,) * 12
    binning: tuple[int, int] = (0, 0)
    roi: tuple[int, int, int, int] = (0, 0, 0, 0)
    """Left, top, width and height, in unbinned pixels."""

    frame: str = ""

    @classmethod
    def of(cls, info: CameraInfo) -> "Calibration | None":
        """Read a message; None if the camera is not calibrated."""
        k, d, r, p = (  # ROS 1 spells them in capitals.
            tuple(map(float, getattr(info, name if hasattr(info, name) else name.upper())))
            for name in "kdrp"
        )
        if not (min(k[0], k[4], info.width, info.height) > 0 and math.isfinite(sum(k + d))):
            return None
        roi = (info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height)
        optics = (k, info.distortion_model, d, r, p, (info.binning_x, info.binning_y), roi)
        return cls(info.width, info.height, *optics, info.header.frame_id.lstrip("/"))

    @classmethod
    def read(cls, path: Path) -> "Calibration":
        """Read `camera_calibration`'s YAML."""
        content = read_yaml(path) or {}
        try:
            k, d = _matrix(content, "camera_matrix", 9), _matrix(content, "distortion_coefficients")
            size = int(content["image_width"]), int(content["image_height"])
            if min(k[0], k[4], *size) <= 0:
                raise ValueError("sizes and focal lengths must be positive")
            r = _matrix(content, "rectification_matrix", 9, np.eye(3))
            p = _matrix(content, "projection_matrix", 12, np.reshape(k, (3, 3)) @ np.eye(3, 4))
            if any(k[6:8]) or any(p[8:10]):
                raise ValueError("a matrix is transposed; write it row by row, as fx, 0, cx, ...")
            model = str(content.get("distortion_model") or cls.model)
            calibration = cls(*size, k, model, d, r, p)
            calibration.lens(*size)
            return calibration
        except (KeyError, TypeError, ValueError, OverflowError, DataError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
            raise SettingError(
                f"{path} is not a camera calibration: {cause}. Make one with camera_calibration."
            ) from None

    @property
    def camera(self) -> Pinhole:
        """K, at the size of the calibration."""
        return Pinhole(self.width, self.height, self.k[0], self.k[4], self.k[2], self.k[5])

    def message(self, head: Fields | Header, width: int, height: int) -> Fields:
        """A `CameraInfo` for the whole picture, scaled to a size."""
        camera = _fitted(self.camera, width, height)
        scaling = camera.matrix @ np.linalg.inv(self.camera.matrix)
        k, p = ((scaling @ np.reshape(each, (3, -1))).ravel() for each in (self.k, self.p))
        optics = {"distortion_model": self.model, "d": self.distortion, "k": k, "r": self.r, "p": p}
        return {**camera_info(head, camera), **optics}

    @functools.lru_cache(8)  # noqa: B019  A lens keeps maps that are slow to make.
    def lens(self, width: int, height: int, rectified: bool = False) -> Lens:
        """Return the lens of a raw or a rectified image. Raise if the calibration is not for it."""
        T, p, window = np.eye(4), self.p, self._window(width, height)
        pixel = max(self.binning[0], 1) / max(self.binning[1], 1)
        projects = min(p[0], p[5]) > 0 and math.isfinite(sum(p))
        R = np.reshape(self.r, (3, 3))
        R = R if np.allclose(R @ R.T, np.eye(3), atol=1e-2) else np.eye(3)
        if projects and not _SECOND_CAMERA.search(self.frame):
            T[:3, 3] = R.T @ (-p[3] / p[0], -p[7] / p[5], 0)
        if rectified or self.model == RECTIFIED:
            flat = Pinhole(self.width, self.height, p[0], p[5], p[2], p[6])
            whole, T[:3, :3] = flat if projects else self.camera, R.T
            if window[2:] != (self.width, self.height) and self.model != RECTIFIED:
                window = self._rectified_window(window, whole, R, width, height)
            return Lens(_fitted(_cut(whole, *window), width, height, pixel), T_frame_optical=T)
        raw = _fitted(_cut(self.camera, *window), width, height, pixel)
        return Lens(raw, *self._terms(), self.k[1] * raw.fx / self.k[0], T)

    def _terms(self) -> tuple[_Numbers, bool]:
        model, d = self.model.lower(), self.distortion
        if model in _FISHEYE and d:  # Even with zeros, it is no pinhole.
            if any(d[4:]):
                raise DataError(f"The model '{model}' has 4 coefficients, not {len(d)}.")
            return (*d, 0.0, 0.0, 0.0)[:4], True
        if not any(d):
            return (), False
        if model not in _RADIAL:
            raise DataError(f"The distortion model '{model}' is unknown. Use rectified images.")
        if len(d) not in (4, 5, 8, 12, 14):
            raise DataError(f"The model '{model}' has 5 or 8 coefficients, not {len(d)}.")
        return d, False

    def _window(self, width: int, height: int) -> tuple[int, int, int, int]:
        """Return the part of the sensor that an image shows."""
        left, top, wide, high = self.roi
        inside = wide and high and left + wide <= self.width and top + high <= self.height
        if not inside or (width, height) == (self.width, self.height):
            left, top, wide, high = 0, 0, self.width, self.height
        across, down = (max(each, 1) for each in self.binning)
        if (wide // across, high // down) == (width, height):
            wide, high = width * across, height * down
        return left, top, wide, high

    def _rectified_window(
        self, window: tuple[int, int, int, int], flat: Pinhole, R: np.ndarray, *size: int
    ) -> tuple[int, int, int, int]:
        """REP 104 maps the window's corners. image_proc keeps the window, and so its size."""
        (left, top, wide, high), bins = window, np.maximum(self.binning, 1)
        if np.array_equal(size * bins, (wide, high)):
            return window
        corners = np.array([(x, y) for y in (top, top + high) for x in (left, left + wide)])
        found = Lens(self.camera, *self._terms()).undistorted(corners, flat, R)
        start, end = np.ceil(found.min(0)), np.floor(found.max(0))
        if abs(end - start - size * bins).max() > 2 * bins.max():
            return window
        return int(start[0]), int(start[1]), int(size[0] * bins[0]), int(size[1] * bins[1])


class Calibrations:
    """One camera's calibration over time, since its window, binning or zoom may change."""

    def __init__(self, most: int = 0) -> None:
        """Keep the last `most` changes; 0 keeps all."""
        self._changes: list[tuple[float, Calibration]] = []
        self._most = most

    def add(self, stamp_s: float, info: CameraInfo) -> None:
        """Take the next message. An uncalibrated one changes nothing."""
        changes = self._changes
        if changes and stamp_s < changes[-1][0]:  # Time has gone back.
            changes = [each for each in changes if each[0] <= stamp_s]
        if (read := Calibration.of(info)) and not (changes and changes[-1][1] == read):
            self._changes = [*changes, (stamp_s, read)][-self._most :]

    def at(self, stamp_s: float = math.inf) -> Calibration | None:
        """Return what held at a time, or else the first."""
        changes = self._changes
        earlier = (each for since_s, each in reversed(changes) if since_s <= stamp_s + 1e-3)
        return next(earlier, changes[0][1] if changes else None)


def _cut(camera: Pinhole, left: int, top: int, width: int, height: int) -> Pinhole:
    return Pinhole(width, height, camera.fx, camera.fy, camera.cx - left, camera.cy - top)


def _fitted(camera: Pinhole, width: int, height: int, pixel: float = 1) -> Pinhole:
    """Scale a camera to an image whose pixels may be `pixel` times as wide as high."""
    shape = width * camera.height / (height * camera.width)
    if min(abs(shape - 1), abs(shape * pixel - 1)) > 0.02:  # It could be cropped or squeezed.
        raise DataError(
            f"The calibration is for {camera.width}x{camera.height}, but the image is "
            f"{width}x{height}, which has another shape. Calibrate at that size."
        )
    return camera.resized(width, height)


def _matrix(content: Any, name: str, count: int = 0, default: np.ndarray | None = None) -> _Numbers:
    if default is not None and name not in content:
        return tuple(default.ravel().tolist())
    values, shape = tuple(map(float, content[name]["data"])), content[name]
    count = count or int(shape.get("rows", 1)) * int(shape.get("cols", len(values)))
    if len(values) != count or not math.isfinite(sum(values)):
        raise ValueError(f"{name} needs {count} numbers with decimal points, not {len(values)}")
    return values
