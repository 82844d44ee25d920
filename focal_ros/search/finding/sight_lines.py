"""Predicts what can be seen from where, from the surfaces that depth has shown."""

import numpy as np

from focal_ros.geometry.grid import OccupancyGrid
from focal_ros.runtime.lanes import kernel
from focal_ros.search.pieces import Surfaces

_VOXEL_M, _LAYERS, _BLOCK = 0.1, 20, 40
_SUNK_M = 0.07
"""Surfaces are kept this much too low, so that none hides what stands on it."""


class SightLines:
    """Voxels over the floor. What has not been seen is taken to be clear."""

    def __init__(self, corner: np.ndarray) -> None:
        """`corner` is any point on the floor."""
        self._corner, self._solid = corner, np.zeros((1, 1, _LAYERS), bool)

    def add(self, surfaces: Surfaces) -> None:
        """Mark a frame's surfaces."""
        points = surfaces.points[::2, ::2][surfaces.near[::2, ::2]] - (0, 0, _SUNK_M)
        voxels = np.floor((points - self._corner) / _VOXEL_M).astype(int)
        if len(voxels := voxels[(voxels[:, 2] > 0) & (voxels[:, 2] < _LAYERS)]):
            lacking = np.array([-voxels.min(0), voxels.max(0) + 1 - self._solid.shape]).clip(0)
            if (padding := -(-lacking // _BLOCK) * _BLOCK).any():
                self._solid = np.pad(self._solid, padding.T)
                self._corner = self._corner - padding[0] * _VOXEL_M
            self._solid[tuple((voxels + padding[0]).T)] = True

    def pairs(
        self,
        eyes: np.ndarray,
        points: np.ndarray,
        range_m: float,
        own_m: float,
        walls: OccupancyGrid | None,
        guessed: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices of each eye and point that see each other.

        Nothing within `own_m` of a point hides it. `walls` hide the `guessed` ones too, since
        little has been seen where those are.
        """
        grid = walls or OccupancyGrid(np.zeros((1, 1), np.int8), 1.0, (0, 0))
        shift = (self._corner[:2] - grid.origin) / grid.resolution_m
        seen = _clear(
            (eyes - self._corner) / _VOXEL_M,
            (points - self._corner) / _VOXEL_M,
            guessed,
            np.array([range_m, own_m]) / _VOXEL_M,
            self._solid,
            grid.occupied,
            np.append(shift, _VOXEL_M / grid.resolution_m),
        )
        rows, columns = np.nonzero(seen)
        return rows, columns


@kernel
def _clear(
    eyes: np.ndarray,
    points: np.ndarray,
    guessed: np.ndarray,
    reach: np.ndarray,
    solid: np.ndarray,
    walls: np.ndarray,
    to_walls: np.ndarray,
) -> np.ndarray:
    """Walk from each point to each eye. All is in voxels; `to_walls` is a shift and a scale."""
    seen = np.zeros((len(eyes), len(points)), np.bool_)
    for i in range(len(eyes)):
        for j in range(len(points)):
            x, y, z = points[j]
            dx, dy, dz = eyes[i, 0] - x, eyes[i, 1] - y, eyes[i, 2] - z
            length = np.sqrt(dx * dx + dy * dy + dz * dz)
            clear, along = length < reach[0], reach[1]
            while clear and along < length - 2:
                a, b, c = x + dx * along / length, y + dy * along / length, z + dz * along / length
                if 0 <= a < solid.shape[0] and 0 <= b < solid.shape[1] and 0 <= c < _LAYERS:
                    clear = not solid[int(a), int(b), int(c)]
                column, row = a * to_walls[2] + to_walls[0], b * to_walls[2] + to_walls[1]
                if guessed[j] and 0 <= row < walls.shape[0] and 0 <= column < walls.shape[1]:
                    clear = clear and not walls[int(row), int(column)]
                along += 0.45 if guessed[j] else 0.7
            seen[i, j] = clear
    return seen
