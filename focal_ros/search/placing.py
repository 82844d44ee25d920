"""Gathers what depth says of a target: whether a thing is there, where, and how large."""

import numpy as np

from focal_ros.geometry.robot import Point
from focal_ros.search.sighting import Sighting

_NEAR_M = 0.2
"""A target with no surface this close to it is in mid-air."""

_WELL_SEEN = 0.7


class Placing:
    """Joins the boxes of several views."""

    def __init__(self) -> None:
        self._boxes: list[tuple[float, np.ndarray]] = []
        self._surface: np.ndarray | None = None
        self._bare = self._airy = 0

    def add(self, seen: Sighting, target: np.ndarray) -> None:
        """Take a sighting of the same thing into account."""
        if seen.centre is not None:
            cube = seen.centre + np.array([[-1], [1]]) * seen.radius_m / np.sqrt(3)
            box = cube if seen.bounds is None else seen.bounds
            self._boxes.append((seen.visibility, box))
        elif seen.surface is not None:
            self._bare += 1
            if np.linalg.norm(seen.surface - target) < _NEAR_M:
                self._surface = seen.surface
            elif np.linalg.norm(seen.others - target, axis=1).min(initial=np.inf) > _NEAR_M:
                self._airy += 1

    @property
    def solid(self) -> float:
        """1 if depth has always shown a thing, -1 if never, and 0 if it has not shown the place."""
        return (len(self._boxes) - self._bare) / max(len(self._boxes) + self._bare, 1)

    @property
    def in_mid_air(self) -> bool:
        """Whether depth has always looked straight through the target."""
        return not self._boxes and 0 < self._airy == self._bare

    def place(self) -> tuple[Point | None, Point | None]:
        """Return the middle and the size. A thing too flat for depth has the size 0."""
        if not self._boxes:
            flat = self._surface is not None and tuple(self._surface.tolist())
            return (flat, (0.0, 0.0, 0.0)) if flat else (None, None)
        least = min(_WELL_SEEN, max(visibility for visibility, _ in self._boxes))
        boxes = np.array([box for visibility, box in self._boxes if visibility >= least])
        low, high = np.quantile(boxes[:, 0], 0.25, axis=0), np.quantile(boxes[:, 1], 0.75, axis=0)
        return tuple(((low + high) / 2).tolist()), tuple((high - low).tolist())
