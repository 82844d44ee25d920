"""Where the robot can drive in the whole building, of which its costmap shows only a window."""

import dataclasses

import cv2
import numpy as np
from scipy import ndimage

from focal_ros.geometry.grid import FREE, OCCUPIED, UNKNOWN, OccupancyGrid
from focal_ros.motion.paths import Paths
from focal_ros.search.space import Ground

_BLUR_M = 0.15
"""An obstacle that is now seen this close to where it was is the same one."""

_SENSED_M = 1.8
"""Further away, the costmap may merely have forgotten an obstacle."""

_TRUSTED_M, _AROUND_START_M = 0.5, 1.5
"""Without a map the robot drives only this close to floor that it has seen, or to its start."""

_BEYOND_M = 1.2
"""Floor is then expected this far past where it may drive, unless something is in the way."""

_FROM_WALLS_M = 0.08


class FloorPlan:
    """Starts as the given map, or else blank, and keeps every obstacle until it is seen gone."""

    def __init__(self, ground: Ground, start_xy: np.ndarray) -> None:
        assert ground.grid
        self._radius_m, self._start_xy = ground.radius_m, start_xy
        given = ground.whole_map()
        self.mapped = given is not None
        self.grid = given or dataclasses.replace(ground.grid, cells=0 * ground.grid.cells)
        self._floor = self._joined(self.grid, start_xy) if given else np.empty((0, 2))
        self.grid = self.grid.fenced(*ground.fence) if given and ground.fence else self.grid
        self.paths: Paths

    def add(self, window: OccupancyGrid, xy: np.ndarray, bare_xy: np.ndarray) -> None:
        """Take in the costmap round `xy`. `bare_xy` is floor that has been seen since the last."""
        corners = window.centre(*np.multiply([[0, 1]], np.transpose([window.cells.shape]) - 1))
        self.cover(corners)
        row, column, inside = self.grid.index(window.centre(*np.indices(window.cells.shape)))
        now = np.where(window.cells < 0, UNKNOWN, np.where(window.occupied, OCCUPIED, FREE))
        renewed = _grown(now != FREE, _BLUR_M, window) | _marked(window, bare_xy, _BLUR_M)
        renewed = (renewed & _marked(window, xy, _SENSED_M)) | (now != FREE)
        self.grid = dataclasses.replace(self.grid, cells=self.grid.cells.copy())
        self.grid.cells[row[inside & renewed], column[inside & renewed]] = now[inside & renewed]

    def block(self, xy: np.ndarray) -> None:
        """Note an obstacle that no sensor shows."""
        cells = np.where(_marked(self.grid, xy, 0), OCCUPIED, self.grid.cells)
        self.grid = dataclasses.replace(self.grid, cells=cells)

    def cover(self, xy: np.ndarray) -> None:
        """Without a map, grow to hold some points, (N, 2)."""
        if not self.mapped:
            grid, cells = self.grid, (xy - self.grid.origin) / self.grid.resolution_m
            before = np.ceil(-cells.min(0)).clip(0).astype(int)
            after = np.ceil(cells.max(0) - grid.cells.shape[::-1]).clip(0).astype(int)
            x, y = np.subtract(grid.origin, before * grid.resolution_m).tolist()
            padded = np.pad(grid.cells, np.column_stack([before, after])[::-1])
            self.grid = OccupancyGrid(padded, grid.resolution_m, (x, y))

    def plan(self, xy: np.ndarray, seen_xy: np.ndarray | None, low_xy: np.ndarray) -> None:
        """Find `paths` from a place, round some low things if there is room.

        Without a map they keep to the floor at `seen_xy`, unless that is None.
        """
        grid = self.grid
        allowed = None
        if not self.mapped and seen_xy is not None:
            allowed = _marked(grid, np.vstack([seen_xy, xy]), _TRUSTED_M)
            allowed |= _marked(grid, self._start_xy, _AROUND_START_M)
        shunned = _marked(grid, low_xy, self._radius_m + 0.1)
        self.paths, self._shunned = Paths(grid, xy, self._radius_m, allowed, shunned), shunned

    def floor(self, step_m: float) -> np.ndarray:
        """Return where there is, or may be, floor to search: the middles of a lattice's cells."""
        points, grid = self._floor, self.grid
        if not self.mapped:
            steps, open_ = round(_BEYOND_M / grid.resolution_m), grid.clearance_m > _FROM_WALLS_M
            near = ndimage.binary_dilation(self.paths.reached, iterations=steps, mask=open_)
            points = grid.centre(*np.nonzero(near))
        middle = (abs(points / step_m % 1 - 0.5 + 1e-3) < grid.resolution_m / step_m / 2).all(1)
        return np.asarray(points[middle])

    def places(self, step_m: float) -> tuple[np.ndarray, np.ndarray]:
        """Return places that the robot can get to, nearest first, and the way to each in metres.

        There is one in each cell of a lattice, at its roomiest spot.
        """
        grid = self.grid
        rows, columns = (
            2 * each for each in np.nonzero((self.paths.reached & ~self._shunned)[::2, ::2])
        )
        xy = grid.centre(rows, columns)
        off_middle = abs(xy / step_m % 1 - 0.5).sum(1)
        xy = xy[np.argsort(0.1 * off_middle - grid.clearance_m[rows, columns].clip(max=0.5))]
        xy = xy[np.unique(np.floor(xy / step_m) @ (1, 1e7), return_index=True)[1]]
        order = np.argsort(cost_m := self.paths.cost_m(xy))[: np.isfinite(cost_m).sum()]
        return xy[order], cost_m[order]

    @staticmethod
    def _joined(grid: OccupancyGrid, xy: np.ndarray) -> np.ndarray:
        """Return the free cells that a point is joined to, however narrowly."""
        rooms = ndimage.label(grid.clearance_m > _FROM_WALLS_M)[0]
        own = rooms[grid.index(xy)[:2]]
        return grid.centre(*np.nonzero((rooms == own) & (rooms > 0)))


def _marked(grid: OccupancyGrid, xy: np.ndarray, reach_m: float) -> np.ndarray:
    row, column, inside = grid.index(np.reshape(xy, (-1, 2)))
    mask = np.zeros(grid.cells.shape, bool)
    mask[row[inside], column[inside]] = True
    return _grown(mask, reach_m, grid)


def _grown(mask: np.ndarray, reach_m: float, grid: OccupancyGrid) -> np.ndarray:
    side = 2 * round(reach_m / grid.resolution_m) + 1
    return np.asarray(cv2.dilate(mask.view(np.uint8), np.ones((side, side), np.uint8)) > 0)
