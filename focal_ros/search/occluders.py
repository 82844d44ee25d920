"""Remembers what stands around a target, to tell from where it would be hidden."""

import numpy as np

_VOXEL_M = 0.03
_SIDE = 80


class Occluders:
    """A block of voxels around the target. What has not been seen is taken to be clear."""

    def __init__(self, target: np.ndarray) -> None:
        self._corner = target - _VOXEL_M * _SIDE / 2
        self._solid = np.zeros((_SIDE + 2,) * 3, bool)

    def add(self, points: np.ndarray) -> None:
        """Mark surface points, (N, 3)."""
        voxels = self._voxels(points)
        self._solid[tuple(voxels[((voxels > 0) & (voxels <= _SIDE)).all(1)].T)] = True

    def visibility(self, eyes: np.ndarray, target: np.ndarray, radius_m: float) -> np.ndarray:
        """Return the share of five rays from each eye to parts of the target that are clear."""
        towards = eyes - target
        distance = np.linalg.norm(towards, axis=1, keepdims=True)
        aside = np.cross(towards, (0, 0, 1))
        aside /= np.linalg.norm(aside, axis=1, keepdims=True) + 1e-9
        spots = np.array([(0, 0), (1, 0), (-1, 0), (0, 0.7), (0, -0.3)]) * radius_m / 2
        starts = target + spots[:, :1, None] * aside + spots[:, 1:, None] * (0, 0, 1)
        steps = np.arange(min(radius_m, 0.1) + _VOXEL_M, _VOXEL_M * _SIDE * 0.7, _VOXEL_M / 2)
        shares = np.minimum(steps[:, None, None, None] / distance, 1)
        voxels = self._voxels(starts + shares * (eyes - starts))
        hit = self._solid[tuple(np.moveaxis(voxels, -1, 0))]
        return np.asarray(1 - hit.any(0).mean(0))

    def _voxels(self, points: np.ndarray) -> np.ndarray:
        return np.asarray(((points - self._corner) / _VOXEL_M + 1).clip(0, _SIDE + 1), int)
