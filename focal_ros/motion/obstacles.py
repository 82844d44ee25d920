"""What blocks the robot: a given map, plus what its sensors have seen."""

import dataclasses
import math

import numpy as np

from focal_ros.geometry.grid import FREE, OCCUPIED, OccupancyGrid
from focal_ros.geometry.poses import transform
from focal_ros.geometry.robot import Frame, Scan

REACH_M = 5.0
"""Paths are planned within this distance of the robot, along each axis."""

_RESOLUTION_M = 0.05
_SENSOR_RANGE_M = 3.0
_DEPTH_HEIGHTS_M = (0.15, 1.2)
_FORGET_S = 60.0


class Obstacles:
    """Without a map, whatever has not been seen counts as free; the guard covers the difference."""

    def __init__(self) -> None:
        self.map: OccupancyGrid | None = None
        self._seen: dict[tuple[int, int], float] = {}

    def add_scan(self, scan: Scan, T_world_base: np.ndarray, now_s: float) -> None:
        """Remember a scan's nearby hits."""
        hits = scan.hits()
        hits = hits[np.hypot(*hits.T) < _SENSOR_RANGE_M]
        self._add(hits @ T_world_base[:2, :2].T + T_world_base[:2, 3], now_s)

    def add_depth(self, frame: Frame, now_s: float) -> None:
        """Remember what a depth image shows at the robot's height, such as a table top."""
        if frame.depth_m is not None:
            optical = frame.camera.lift(frame.depth_m, max(frame.camera.width // 80, 1))
            points = transform(
                frame.stance.T_world_optical, optical[optical[..., 2] < _SENSOR_RANGE_M]
            )
            height = points[:, 2] - frame.stance.T_world_base[2, 3]
            self._add(
                points[(height > _DEPTH_HEIGHTS_M[0]) & (height < _DEPTH_HEIGHTS_M[1]), :2], now_s
            )

    def around(self, xy: np.ndarray, now_s: float) -> OccupancyGrid:
        """Return the grid within `REACH_M` of a point. Old sightings are forgotten."""
        self._seen = {
            cell: when for cell, when in self._seen.items() if 0 <= now_s - when < _FORGET_S
        }
        if self.map is None:
            side = math.ceil(2 * REACH_M / _RESOLUTION_M)
            x, y = np.floor((xy - REACH_M) / _RESOLUTION_M) * _RESOLUTION_M
            grid = OccupancyGrid(np.full((side, side), FREE, np.int8), _RESOLUTION_M, (x, y))
        else:
            (top, bottom), (left, right), _ = self.map.index([xy - REACH_M, xy + REACH_M])
            x, y = self.map.centre(top, left) - self.map.resolution_m / 2
            cells = self.map.cells[top : bottom + 1, left : right + 1].copy()
            grid = dataclasses.replace(self.map, cells=cells, origin=(x, y))
        row, column, inside = grid.index(
            (np.reshape(list(self._seen), (-1, 2)) + 0.5) * _RESOLUTION_M / 2
        )
        grid.cells[row[inside], column[inside]] = OCCUPIED
        return grid

    def _add(self, points: np.ndarray, now_s: float) -> None:
        cells = np.floor(points / (_RESOLUTION_M / 2)).astype(int)
        self._seen.update(dict.fromkeys(map(tuple, cells.tolist()), now_s))
