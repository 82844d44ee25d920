"""Finds a twist of the camera that TF does not know of, from floors and tables in the depth."""

import dataclasses

import numpy as np

from focal_ros.geometry.poses import pose, turn
from focal_ros.geometry.robot import Frame, Stance

_TWISTS = np.radians(np.arange(-50, 51))
"""Any further, and a wall at the side could be taken for the floor."""

_COLUMNS = 40
_SPREAD, _SLIGHTEST = np.radians([5, 0.7])
_LEAST_SHARE, _CLEAR_LEAD = 0.08, 2.0
_MEMORY = 0.8


class Leveller:
    """Votes build up over one search. Without a clear winner, TF is taken to be right."""

    def __init__(self) -> None:
        self._votes = np.zeros(len(_TWISTS))

    @property
    def twist(self) -> float:
        """About the optical axis, in radians."""
        best, none = int(self._votes.argmax()), len(_TWISTS) // 2
        rival = _CLEAR_LEAD * self._votes[none] * (abs(_TWISTS[best]) > 2 * _SPREAD)
        if not (self._votes[best] > max(_LEAST_SHARE, rival) and 0 < best < len(_TWISTS) - 1):
            return 0.0
        before, peak, after = self._votes[best - 1 : best + 2]
        twist = _TWISTS[best] + np.radians((after - before) / (4 * peak - 2 * (before + after)))
        return float(twist) if abs(twist) > _SLIGHTEST else 0.0

    def __call__(self, frame: Frame) -> Frame:
        """Return the frame with its true pose; its pixels stay as they are."""
        if frame.depth_m is not None:
            self._votes = _MEMORY * self._votes + _level_shares(frame)
        stance, twist = frame.stance, self.twist
        T_world_optical = stance.T_world_optical @ pose(turn(yaw=twist))
        levelled = Stance(stance.T_world_base, T_world_optical, twist)
        return dataclasses.replace(frame, stance=levelled)


def _level_shares(frame: Frame) -> np.ndarray:
    """Return the share of the picture that would face straight up, under each twist."""
    assert frame.depth_m is not None
    step = max(frame.camera.width // _COLUMNS, 1)
    points = frame.camera.lift(frame.depth_m, step)
    normals = np.cross(points[2:, 1:-1] - points[:-2, 1:-1], points[1:-1, 2:] - points[1:-1, :-2])
    normals = normals.reshape(-1, 3)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12
    x, y, z = frame.stance.T_world_optical[2, :3]
    turned = complex(x, y) * np.exp(-1j * _TWISTS)
    ups = np.column_stack([turned.real, turned.imag, np.full(len(turned), z)])
    cosines = np.einsum("nk,tk->tn", normals[np.isfinite(normals).all(1)], ups)
    return np.asarray(np.exp((cosines - 1) / _SPREAD**2).sum(1) / max(len(normals), 1))
