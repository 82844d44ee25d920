"""The pinhole camera, in ROS's convention: the centre of the top-left pixel is (0, 0)."""

import dataclasses
import math

import numpy as np
from numpy.typing import ArrayLike


@dataclasses.dataclass(frozen=True)
class Pinhole:
    """Image size and intrinsics, in pixels."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float

    @classmethod
    def centred(cls, width: int, height: int, focal_px: float) -> "Pinhole":
        """Return a camera with square pixels whose axis passes through the image centre."""
        return cls(width, height, focal_px, focal_px, (width - 1) / 2, (height - 1) / 2)

    @classmethod
    def with_fov(cls, width: int, height: int, fov_deg: float) -> "Pinhole":
        """Return a centred camera with a horizontal field of view."""
        return cls.centred(width, height, width / 2 / math.tan(math.radians(fov_deg) / 2))

    @property
    def matrix(self) -> np.ndarray:
        """The 3x3 matrix K."""
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])

    def resized(self, width: int, height: int) -> "Pinhole":
        """Return the camera for the same picture at another resolution."""
        sx, sy = width / self.width, height / self.height
        cx, cy = (self.cx + 0.5) * sx - 0.5, (self.cy + 0.5) * sy - 0.5
        return Pinhole(width, height, self.fx * sx, self.fy * sy, cx, cy)

    def every(self, step: int) -> "Pinhole":
        """Return the camera for every `step`-th row and column."""
        fx, fy, cx, cy = (each / step for each in (self.fx, self.fy, self.cx, self.cy))
        return Pinhole(-(-self.width // step), -(-self.height // step), fx, fy, cx, cy)

    def project(self, points_optical: ArrayLike) -> np.ndarray:
        """Return pixel columns and rows, (..., 2); NaN for points that are not in front."""
        points = np.asarray(points_optical, float)
        depth = np.where(points[..., 2:] > 1e-6, points[..., 2:], np.nan)
        return points[..., :2] / depth * (self.fx, self.fy) + (self.cx, self.cy)

    def pixels(self, points_optical: ArrayLike) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the nearest row and column for points (..., 3), and which are in the image."""
        exact = np.nan_to_num(self.project(points_optical), nan=-1).round()
        nearest = exact.clip(0, (self.width - 1, self.height - 1)).astype(int)
        return nearest[..., 1], nearest[..., 0], (exact == nearest).all(-1)

    def lift(self, depth_m: np.ndarray, step: int = 1) -> np.ndarray:
        """Return the optical-frame point behind every `step`-th pixel, (rows, columns, 3)."""
        rows, columns = np.ogrid[: self.height : step, : self.width : step]
        z = depth_m[::step, ::step]
        return np.stack([(columns - self.cx) / self.fx * z, (rows - self.cy) / self.fy * z, z], -1)
