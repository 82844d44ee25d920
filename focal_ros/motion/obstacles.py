"""What blocks the robot: a given map, plus what its sensors have seen."""

import numpy as np

from focal_ros.geometry.grid import FREE, OCCUPIED, UNKNOWN, OccupancyGrid
from focal_ros.geometry.poses import transform
from focal_ros.geometry.ranging import DepthView, Reading
from focal_ros.geometry.robot import Stance

REACH_M = 5.0
"""Paths are planned within this distance of the robot, along each axis."""

BUILDING_M = 50.0
"""A find uses the map to this distance from its start."""

_RESOLUTION_M = 0.05
_SENSOR_RANGE_M = 3.0
_FORGET_S = 60.0
_GONE_M = 0.15
"""A remembered thing has left once its sensor sees this far past it."""


class Obstacles:
    """Without a map, whatever has not been seen counts as free; the guard covers the difference."""

    def __init__(self) -> None:
        self.map: OccupancyGrid | None = None
        self.T_world_map = np.eye(4)
        self.fence: tuple[np.ndarray, float] | None = None
        """The centre and radius of a circle that paths stay in."""

        self._seen: dict[type, np.ndarray] = {}
        """For each kind of sensor, rows of x, y, z and the time."""

    def add(self, reading: Reading, T_world_base: np.ndarray, now_s: float) -> None:
        """Remember a reading's nearby hits, and forget earlier ones that it sees through."""
        old = self._seen.get(type(reading), np.empty((0, 4)))
        gone = reading.sees_through(transform(np.linalg.inv(T_world_base), old[:, :3]), _GONE_M)
        hits = reading.hits[np.hypot(reading.hits[:, 0], reading.hits[:, 1]) < _SENSOR_RANGE_M]
        new = np.column_stack([transform(T_world_base, hits), np.full(len(hits), now_s)])
        rows = np.vstack([new, old[~gone]])
        cells = np.floor(rows[:, :2] / (_RESOLUTION_M / 2)).astype(np.int64) @ (1 << 32, 1)
        self._seen[type(reading)] = rows[np.unique(cells, return_index=True)[1]]

    def forget(self) -> None:
        """Drop all that has been seen."""
        self._seen.clear()

    def seen_by_depth(self, stance: Stance) -> np.ndarray:
        """Return what depth has shown, (N, 2), in the base frame. The camera may look away now."""
        points = self._seen.get(DepthView, np.empty((0, 4)))[:, :3]
        return transform(np.linalg.inv(stance.T_world_base), points)[:, :2]

    def around(self, xy: np.ndarray, now_s: float, fenced: bool = True) -> OccupancyGrid:
        """Return the grid within `REACH_M` of a point. Old sightings are forgotten."""
        for kind, rows in self._seen.items():
            self._seen[kind] = rows[(rows[:, 3] <= now_s) & (rows[:, 3] > now_s - _FORGET_S)]
        grid = self._laid(xy - REACH_M, xy + REACH_M, self._points)
        return grid.fenced(*self.fence) if self.fence and fenced else grid

    def whole_map(self, xy: np.ndarray) -> OccupancyGrid | None:
        """Return the map alone, along the world's axes, to `BUILDING_M` from a point."""
        if self.map is None or not (known := self.map.cells >= 0).any():
            return None
        rows, columns = (np.nonzero(known.any(axis))[0][[0, -1]] for axis in (1, 0))
        ends = self.map.centre(*np.meshgrid(rows, columns)).reshape(4, 2)
        ends = transform(self.T_world_map, np.pad(ends, ((0, 0), (0, 1))))[:, :2]
        ends = np.vstack([ends, xy]).clip(xy - BUILDING_M, xy + BUILDING_M)
        return self._laid(ends.min(0) - 0.5, ends.max(0) + 0.5, np.empty((0, 2)))

    def _laid(self, low: np.ndarray, high: np.ndarray, seen: np.ndarray) -> OccupancyGrid:
        shape = np.ceil((high - low)[::-1] / _RESOLUTION_M - 1e-6).astype(int)
        # Cells that line up with the map's own lose nothing in resampling.
        anchor = transform(self.T_world_map, (*self.map.origin, 0))[:2] if self.map else np.zeros(2)
        x, y = anchor + np.floor((low - anchor) / _RESOLUTION_M) * _RESOLUTION_M
        grid = OccupancyGrid(np.full(shape, FREE, np.int8), _RESOLUTION_M, (x, y))
        for points in (self._lay_map(grid, (low + high) / 2, (high - low).max()), seen):
            row, column, inside = grid.index(points[:, :2])
            grid.cells[row[inside], column[inside]] = OCCUPIED
        return grid

    @property
    def _points(self) -> np.ndarray:
        return np.vstack([np.empty((0, 4)), *self._seen.values()])[:, :3]

    def _lay_map(self, grid: OccupancyGrid, xy: np.ndarray, reach_m: float) -> np.ndarray:
        """Sample the map into `grid`; return its occupied cells, which sampling could step over."""
        if self.map is None:
            return np.empty((0, 2))
        turn, shift = self.T_world_map[:2, :2], self.T_world_map[:2, 3]
        centres = grid.centre(*np.indices(grid.cells.shape)) - shift
        row, column, inside = self.map.index(np.einsum("rci,ij->rcj", centres, turn))
        grid.cells[:] = np.where(inside, self.map.cells[row, column], UNKNOWN)
        here = (xy - shift) @ turn
        (top, bottom), (left, right), _ = self.map.index([here - reach_m, here + reach_m])
        rows, columns = np.nonzero(self.map.occupied[top : bottom + 1, left : right + 1])
        return np.asarray(self.map.centre(rows + top, columns + left) @ turn.T + shift)
