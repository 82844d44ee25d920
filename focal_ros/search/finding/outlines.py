"""Proposes things in a frame without depth, at ranges guessed from the floor and the floor plan."""

import dataclasses
import functools

import cv2
import numpy as np

from focal_ros.geometry.bearings import Bearing
from focal_ros.geometry.grid import OccupancyGrid
from focal_ros.geometry.robot import Frame
from focal_ros.runtime.lanes import kernel
from focal_ros.search.parallax import POSE_ERROR
from focal_ros.search.pieces import BOLD, FARTHEST_M, Piece, Surfaces, Window

_COLUMNS = 80
_FROM_EDGE_M, _UNDER_EYE_M = 0.15, 0.06
_DOUBT, _DOUBT_WITHOUT_PLAN = 0.3, 0.6
"""The standard deviation of a guessed range, as a share of it."""


class Outlines(Surfaces):
    """Its depth is a guess. Each piece has a `bearing` that says how good a one."""

    def __init__(self, frame: Frame, plan: OccupancyGrid | None, assumed_m: float) -> None:
        """Without a `plan`, whatever is not on the floor is `assumed_m` away."""
        camera, stance = frame.camera, frame.stance
        coarse = camera.resized(_COLUMNS, max(_COLUMNS * camera.height // camera.width, 1))
        rays = coarse.lift(np.ones((coarse.height, _COLUMNS))) @ stance.T_world_optical[:3, :3].T
        grid = plan or OccupancyGrid(np.zeros((1, 1), np.int8), 1.0, (0, 0))
        eye = stance.eye - (*grid.origin, stance.floor_m)
        far_m = 0.98 * FARTHEST_M if plan else min(assumed_m, 0.98 * FARTHEST_M)
        depth_m = _first_support(eye, rays, grid.occupied, grid.resolution_m, far_m)
        size = (camera.width, camera.height)
        super().__init__(dataclasses.replace(frame, depth_m=cv2.resize(depth_m, size)))
        self._doubt = _DOUBT if plan else _DOUBT_WITHOUT_PLAN

    def pieces(self) -> list[Piece]:
        """Return the small things that colour sets apart."""
        return self._without_doubles([*self._by_colour(1), *self._by_colour(BOLD)])

    @functools.cached_property
    def _unbroken(self) -> np.ndarray:
        return np.ones(self.depth_m.shape, bool)

    def _piece(self, window: Window, own: np.ndarray, small: bool = True) -> Piece:
        """A thing is as far away as what it stands on."""
        box, whole = self._box(window, own)
        eye, rows = self.frame.stance.eye, np.nonzero(own)[0]
        foot = np.median(self.points[window][own][rows >= rows.max() - 1], 0)
        ray = self.frame.stance.T_world_optical[:3, :3] @ np.linalg.solve(
            self.frame.camera.matrix, (*box[:2], 1)
        )
        offset = ray * np.hypot(*(foot - eye)[:2]) / max(np.hypot(*ray[:2]), 0.1)
        range_m, angle = float(np.linalg.norm(offset)), box[2] / self.frame.camera.fx
        across_m = range_m * float(np.hypot(1.3 * POSE_ERROR, 0.15 * angle))
        bearing = Bearing(eye, eye + offset, self._doubt * range_m + 0.1, across_m)
        colour = self._colours[0][window][own].mean(0)
        piece = Piece(box, np.zeros((2, 3)), whole, bearing=bearing, colour=colour)
        return piece.around(bearing.point, angle * range_m)


@kernel
def _first_support(
    eye: np.ndarray, rays: np.ndarray, occupied: np.ndarray, cell_m: float, far_m: float
) -> np.ndarray:
    """Follow each ray to the floor, or to the first furniture whose top it could be meeting."""
    depth_m = np.empty(rays.shape[:2], np.float32)
    for row in range(rays.shape[0]):
        for column in range(rays.shape[1]):
            x, y, z = rays[row, column]
            end = min(eye[2] / -z, far_m) if z < 0 < eye[2] else far_m
            along, passed, step = 0.2, end, 0.6 * cell_m
            while along < end:
                a, b = (eye[0] + x * along) / cell_m, (eye[1] + y * along) / cell_m
                inside = 0 <= a < occupied.shape[1] and 0 <= b < occupied.shape[0]
                if inside and occupied[int(b), int(a)]:
                    if -z * (along + _FROM_EDGE_M) > _UNDER_EYE_M:
                        passed = along
                        break
                    passed = min(passed, along)
                along += step
            depth_m[row, column] = min(passed + _FROM_EDGE_M, end)
    return depth_m
