"""What a laser or a depth camera shows around the robot.

All points are in the base frame, lowered to the floor.
"""

import dataclasses
import functools
import math
from typing import ClassVar

import numpy as np

from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.poses import transform, wrap

LOWEST_M = 0.12
"""Depth cannot tell anything lower than this from the floor."""

_WIDEST_GAP_M = 0.05
"""Something this thin may hide between the valid beams of a scan."""

_DEPTH_COLUMNS = 160
_ABYSS_M = 1.0


@dataclasses.dataclass(frozen=True, eq=False)
class Scan:
    """Ranges in a level plane: infinity where a beam met nothing, NaN where it is invalid."""

    ranges_m: np.ndarray
    angles: np.ndarray
    origin: tuple[float, float] = (0.0, 0.0)
    """The sensor's position."""

    age_s: float = 0.0
    blind_m: ClassVar[float] = 0.0
    """How far ahead of the footprint it need not see."""

    @functools.cached_property
    def hits(self) -> np.ndarray:
        """The points that were hit, (N, 3), all at the height `LOWEST_M`."""
        hit = np.isfinite(self.ranges_m)
        angles, ranges = self.angles[hit], self.ranges_m[hit]
        points = np.column_stack([np.cos(angles) * ranges, np.sin(angles) * ranges, 0 * ranges])
        return np.asarray(points + np.array([*self.origin, LOWEST_M]))

    def sees_through(self, points: np.ndarray, margin_m: float = 0.0) -> np.ndarray:
        """Tell which points, (N, 3), have valid beams close by on both sides that pass them."""
        valid = np.nonzero(~np.isnan(self.ranges_m))[0]
        if len(valid) < 2:
            return np.zeros(len(points), bool)
        valid = valid[np.argsort(wrap(self.angles[valid]))]
        angles, ranges = wrap(self.angles[valid]), self.ranges_m[valid]
        x, y = (points[:, :2] - self.origin).T
        after, distance = np.searchsorted(angles, np.arctan2(y, x)) % len(valid), np.hypot(x, y)
        gap = (angles[after] - angles[after - 1]) % math.tau
        spacing = abs(wrap(self.angles[1] - self.angles[0]))
        covered = (gap * distance < _WIDEST_GAP_M) | (gap < 1.5 * spacing)
        return np.asarray(
            covered & (np.minimum(ranges[after], ranges[after - 1]) > distance + margin_m)
        )

    def flaw(self, min_returns: float) -> str:
        """Say why the scan cannot be believed. A blinded laser reads like endless free space."""
        if len(self.hits) >= min_returns * len(self.ranges_m):
            return ""
        return (
            f"Only {len(self.hits)} of its {len(self.ranges_m)} beams meet anything, so the laser "
            "may be blinded or covered. For a space wider than its range, lower min_returns."
        )

    def outside(self, radius_m: float) -> "Scan":
        """Make invalid the beams that end on the robot itself, such as on its posts."""
        ranges = self.ranges_m.copy()
        own = np.hypot(self.hits[:, 0], self.hits[:, 1]) < radius_m
        ranges[np.nonzero(np.isfinite(ranges))[0][own]] = np.nan
        return dataclasses.replace(self, ranges_m=ranges)


@dataclasses.dataclass(frozen=True, eq=False)
class DepthView:
    """A coarse depth image, NaN where there is no reading."""

    depth_m: np.ndarray
    camera: Pinhole
    T_base_optical: np.ndarray
    height_m: float = 1.0
    """Anything higher passes over the robot."""

    age_s: float = 0.0
    blind_m: ClassVar[float] = 0.35
    """No depth camera sees the full width of the way right at the bumper."""

    @classmethod
    def of(
        cls, depth_m: np.ndarray, camera: Pinhole, T_base_optical: np.ndarray, height_m: float = 1.0
    ) -> "DepthView":
        """Thin out a full depth image."""
        step = max(camera.width // _DEPTH_COLUMNS, 1)
        return cls(depth_m[::step, ::step].copy(), camera.every(step), T_base_optical, height_m)

    @property
    def ranges_m(self) -> np.ndarray:
        """The measurements, under a scan's name for them."""
        return self.depth_m

    @functools.cached_property
    def _points(self) -> np.ndarray:
        return transform(self.T_base_optical, self.camera.lift(self.depth_m))

    @functools.cached_property
    def hits(self) -> np.ndarray:
        """The surface points at the robot's height, (N, 3)."""
        heights = self._points[..., 2]
        return np.asarray(self._points[(heights > LOWEST_M) & (heights < self.height_m)])

    def flaw(self, min_returns: float) -> str:
        """Say why the image cannot be believed."""
        if (share := np.isfinite(self.depth_m).mean()) < min_returns:
            return f"Only {share:.0%} of its pixels have a reading, so the camera may be covered."
        heights = self._points[..., 2]
        lower = heights[heights < self.T_base_optical[2, 3] - 0.1 * self.depth_m]
        if (lower < -_ABYSS_M).sum() > 0.8 * len(lower) > 0.05 * heights.size:
            return "It shows no floor where the floor must be. Check its units and its pose in TF."
        return ""

    def sees_through(self, points: np.ndarray, margin_m: float = 0.0) -> np.ndarray:
        """Tell which points, (N, 3), lie in front of a valid reading."""
        optical = transform(np.linalg.inv(self.T_base_optical), points)
        row, column, inside = self.camera.pixels(optical)
        return np.asarray(inside & (self.depth_m[row, column] > optical[:, 2] + margin_m))


Reading = Scan | DepthView


def register_depth(
    depth_m: np.ndarray, source: Pinhole, T_target_source: np.ndarray, target: Pinhole
) -> np.ndarray:
    """Return a depth image as another camera would see it; the nearest surface wins."""
    # Points land on a grid no finer than their own, which leaves no holes between them.
    shrink = min(0.9 * source.fx / target.fx, 1)
    coarse = target.resized(round(target.width * shrink), round(target.height * shrink))
    points = transform(T_target_source, source.lift(depth_m)[np.isfinite(depth_m)])
    row, column, inside = coarse.pixels(points)
    nearest = np.full((coarse.height, coarse.width), np.inf, np.float32)
    np.minimum.at(
        nearest.ravel(), (row * coarse.width + column)[inside], np.float32(points[inside, 2])
    )
    return np.where(np.isfinite(nearest), nearest, np.float32(np.nan))
