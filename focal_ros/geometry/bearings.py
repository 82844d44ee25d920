"""Joins sights of one point, each of which is sure of its direction but not of its range."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np


@dataclasses.dataclass(frozen=True, eq=False)
class Bearing:
    """A point as seen from `eye`, with its standard deviations along and across that line."""

    eye: np.ndarray
    point: np.ndarray
    along_m: float
    across_m: float

    @property
    def range_m(self) -> float:
        """How far the point is from the eye."""
        return float(np.linalg.norm(self.point - self.eye))

    @functools.cached_property
    def information(self) -> np.ndarray:
        """The inverse of its covariance."""
        way = (self.point - self.eye) / self.range_m
        along = np.outer(way, way)
        return np.asarray(along / self.along_m**2 + (np.eye(3) - along) / self.across_m**2)

    def loosened(self, factor: float) -> "Bearing":
        """Return one that is less sure of its range."""
        return dataclasses.replace(self, along_m=factor * self.along_m)

    def misses_by(self, point: np.ndarray) -> float:
        """Return how many standard deviations away another point is."""
        return float(np.sqrt((point - self.point) @ self.information @ (point - self.point)))


def joined(bearings: Sequence[Bearing], looser: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
    """Return the likeliest point, and its covariance.

    The ranges tend to share their errors, so together they count only as much as one.
    """
    bearings = [each.loosened(looser * len(bearings) ** 0.5) for each in bearings]
    covariance = np.linalg.inv(sum(each.information for each in bearings))
    return covariance @ sum(each.information @ each.point for each in bearings), covariance


def spread_m(covariance: np.ndarray) -> float:
    """Return the standard deviation in the least certain direction."""
    return float(np.sqrt(np.linalg.eigvalsh(covariance)[-1]))


def angle_at(point: np.ndarray, a: np.ndarray, b: np.ndarray) -> float:
    """Return the angle between two places, as seen from a point."""
    a, b = a - point, b - point
    return float(np.arctan2(np.linalg.norm(np.cross(a, b)), a @ b))
