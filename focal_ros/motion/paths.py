"""Shortest paths from the robot to everywhere in a grid."""

import numpy as np
from skimage.graph import MCP_Geometric

from focal_ros.geometry.grid import OccupancyGrid

MARGIN_M = 0.12
"""Room that paths and viewpoints leave around the footprint, for errors in pose and tracking."""

_ROOMY_M = 0.15
_SHUNNING = 12


class Paths:
    """Paths keep `MARGIN_M`, except to lead out of a tight spot at the start."""

    def __init__(
        self,
        grid: OccupancyGrid,
        start_xy: np.ndarray,
        radius_m: float,
        allowed: np.ndarray | None = None,
        shunned: np.ndarray | None = None,
    ) -> None:
        """The robot's middle keeps to the `allowed` cells, and off the `shunned` ones if it can."""
        self.grid, self._start, self._needed = grid, np.array(start_xy), radius_m + MARGIN_M
        row, column, inside = grid.index(start_xy)
        clearance = grid.clearance_m
        cost = 1 + 0.5 * ((self._needed + _ROOMY_M - clearance) / _ROOMY_M).clip(0)
        self._shunned = np.zeros(cost.shape, bool) if shunned is None else shunned
        cost[self._shunned] *= _SHUNNING
        passable = clearance >= self._needed
        rows, columns = np.ogrid[: len(cost), : cost.shape[1]]
        away_m = np.hypot(rows - row, columns - column) * grid.resolution_m
        free = (clearance > 0) | (away_m < radius_m)  # Nothing stands where the robot does.
        passable |= (away_m < 2 * self._needed) & (clearance >= clearance[row, column]) & free
        cost = np.where(passable & inside & (True if allowed is None else allowed), cost, np.inf)
        self._search = MCP_Geometric(cost)
        self._costs = self._search.find_costs([(int(row), int(column))])[0] * grid.resolution_m

    @property
    def reached(self) -> np.ndarray:
        """The cells that a path leads to."""
        return np.asarray(np.isfinite(self._costs))

    def cost_m(self, xy: np.ndarray) -> np.ndarray:
        """Return path lengths to points (..., 2), longer where tight; infinity if out of reach."""
        row, column, inside = self.grid.index(xy)
        roomy = self.grid.clearance_m[row, column] >= self._needed
        return np.where(inside & roomy, self._costs[row, column], np.inf)

    def to(self, xy: np.ndarray) -> np.ndarray | None:
        """Return waypoints, (N, 2), from the start to a point; None if there is no way."""
        row, column, inside = self.grid.index(xy)
        if not inside or not np.isfinite(self._costs[row, column]):
            return None
        cells = np.array(self._search.traceback((int(row), int(column))))
        points = np.vstack([self._start, self.grid.centre(*cells.T)[1:-1], xy])
        room = np.minimum(self.grid.clearance(points), self._needed + _ROOMY_M / 2) - 0.01
        # Cut each corner that can be cut without passing closer to anything than the path does.
        kept = [0]
        while (here := kept[-1]) < len(points) - 1:
            ahead = np.arange(here + 1, len(points))
            shares = np.linspace(0, 1, 2 * len(ahead) + 1)[:, None, None]
            lines = points[here] + shares * (points[ahead] - points[here])
            clear = self.grid.clearance(lines).min(0) >= np.minimum.accumulate(room[here:])[1:]
            if self._shunned.any():
                clear &= ~self._shunned[self.grid.index(lines)[:2]].any(0) | (ahead - here < 8)
            clear[1:] &= (room[here] >= self._needed - 0.02) | (ahead[1:] - here < 4)
            clear[0] = True
            kept.append(int(ahead[clear][-1]))
        return points[kept]
