"""A 2D occupancy grid."""

import dataclasses
import functools

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

FREE, OCCUPIED, UNKNOWN = 0, 100, -1


@dataclasses.dataclass(frozen=True, eq=False)
class OccupancyGrid:
    """Cells as in `nav_msgs`, indexed [y, x]. Unknown cells and all beyond the edge block."""

    cells: np.ndarray
    resolution_m: float
    origin: tuple[float, float]
    """The outer corner of cell [0, 0]."""

    @functools.cached_property
    def occupied(self) -> np.ndarray:
        """Which cells hold an obstacle."""
        return self.cells >= 50

    @functools.cached_property
    def clearance_m(self) -> np.ndarray:
        """The distance from each cell's centre to the edge of the nearest blocking cell."""
        free = np.pad(~self.occupied & (self.cells >= 0), 1)
        centres = ndimage.distance_transform_edt(free)[1:-1, 1:-1]
        return np.asarray(np.maximum(centres - 0.5, 0) * self.resolution_m)

    def index(self, xy: ArrayLike) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the nearest row and column for points (..., 2), and which points are inside."""
        cell = np.floor((np.asarray(xy, float) - self.origin) / self.resolution_m)
        size = self.cells.shape[::-1]
        inside = ((cell >= 0) & (cell < size)).all(-1)
        cell = np.nan_to_num(cell).clip(0, np.subtract(size, 1)).astype(int)
        return cell[..., 1], cell[..., 0], inside

    def centre(self, row: ArrayLike, column: ArrayLike) -> np.ndarray:
        """Return the positions of cells, (..., 2)."""
        return (np.stack([column, row], -1) + 0.5) * self.resolution_m + self.origin

    def fenced(self, centre_xy: np.ndarray, radius_m: float) -> "OccupancyGrid":
        """Return the grid with everything outside a circle blocked."""
        offsets = self.centre(*np.indices(self.cells.shape)) - centre_xy
        inside = np.hypot(offsets[..., 0], offsets[..., 1]) <= radius_m
        return dataclasses.replace(self, cells=np.where(inside, self.cells, np.int8(UNKNOWN)))

    def clearance(self, xy: ArrayLike) -> np.ndarray:
        """Return the distance from points (..., 2) to whatever blocks; 0 outside the grid."""
        points = np.asarray(xy, float)
        cell = (points.reshape(-1, 2) - self.origin) / self.resolution_m - 0.5
        smooth = ndimage.map_coordinates(self.clearance_m, cell.T[::-1], order=1)
        return np.asarray(smooth).reshape(points.shape[:-1])
