"""What blocks the robot: a given map, plus what its sensors have seen."""

import math

import numpy as np

from focal_ros.geometry.grid import FREE, OCCUPIED, UNKNOWN, OccupancyGrid
from focal_ros.geometry.poses import transform
from focal_ros.geometry.ranging import Reading
from focal_ros.geometry.robot import Stance

REACH_M = 5.0
"""Paths are planned within this distance of the robot, along each axis."""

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

    def near(self, stance: Stance) -> np.ndarray:
        """Return what is remembered, (N, 2), in the base frame."""
        return transform(np.linalg.inv(stance.T_world_base), self._points)[:, :2]

    def around(self, xy: np.ndarray, now_s: float, fenced: bool = True) -> OccupancyGrid:
        """Return the grid within `REACH_M` of a point. Old sightings are forgotten."""
        for kind, rows in self._seen.items():
            self._seen[kind] = rows[(rows[:, 3] <= now_s) & (rows[:, 3] > now_s - _FORGET_S)]
        side = math.ceil(2 * REACH_M / _RESOLUTION_M)
        # Cells that line up with the map's own lose nothing in resampling.
        anchor = transform(self.T_world_map, (*self.map.origin, 0))[:2] if self.map else np.zeros(2)
        x, y = anchor + np.floor((xy - REACH_M - anchor) / _RESOLUTION_M) * _RESOLUTION_M
        grid = OccupancyGrid(np.full((side, side), FREE, np.int8), _RESOLUTION_M, (x, y))
        for points in (self._lay_map(grid, xy), self._points):
            row, column, inside = grid.index(points[:, :2])
            grid.cells[row[inside], column[inside]] = OCCUPIED
        return grid.fenced(*self.fence) if self.fence and fenced else grid

    @property
    def _points(self) -> np.ndarray:
        return np.vstack([np.empty((0, 4)), *self._seen.values()])[:, :3]

    def _lay_map(self, grid: OccupancyGrid, xy: np.ndarray) -> np.ndarray:
        """Sample the map into `grid`; return its occupied cells, which sampling could step over."""
        if self.map is None:
            return np.empty((0, 2))
        turn, shift = self.T_world_map[:2, :2], self.T_world_map[:2, 3]
        centres = grid.centre(*np.indices(grid.cells.shape)) - shift
        row, column, inside = self.map.index(np.einsum("rci,ij->rcj", centres, turn))
        grid.cells[:] = np.where(inside, self.map.cells[row, column], UNKNOWN)
        here = (xy - shift) @ turn
        (top, bottom), (left, right), _ = self.map.index([here - 2 * REACH_M, here + 2 * REACH_M])
        rows, columns = np.nonzero(self.map.occupied[top : bottom + 1, left : right + 1])
        return np.asarray(self.map.centre(rows + top, columns + left) @ turn.T + shift)
