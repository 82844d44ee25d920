"""Makes a splat from posed RGB-D frames."""

import dataclasses
import itertools
from collections.abc import Sequence

import cv2
import numpy as np

from focal_ros.geometry.poses import pose, transform
from focal_ros.geometry.robot import Frame
from focal_ros.splats.gaussians import Gaussians, discs

_SAME_SURFACE_M = 0.012
_COARSE = 4
_FINER = 0.9
_ALIGNING_ROUNDS, _ALIGNING_POINTS = 4, 1000


def lift(frames: Sequence[Frame], centre: np.ndarray, fine_m: float) -> Gaussians:
    """Turn RGB-D frames into Gaussians: one a pixel within `fine_m` of `centre`, coarser beyond.

    Measured poses never agree to the pixel, which would draw every edge several times. So the
    frames are aligned near `centre`, and each piece of surface comes from those that show it best.
    """
    surfaces = [_Surface(frame) for frame in frames]
    _align(surfaces, centre, fine_m)
    rows = []
    for surface in surfaces:
        distance = np.linalg.norm(surface.points - centre, axis=-1)
        coarse = np.zeros(distance.shape, bool)
        coarse[::_COARSE, ::_COARSE] = True
        for step, kept in ((1, distance < fine_m), (_COARSE, coarse & (distance >= fine_m))):
            points, pitch_m = surface.points[kept], surface.pitch_m[kept]
            best = np.ones(len(points), bool)
            for other in (each for each in surfaces if each is not surface):
                shown, at = other.find(points[best])
                best[best] = ~(shown & (other.pitch_m[at] < _FINER * pitch_m[best]))
            size_m = surface.depth_m[kept] * step / surface.camera.fx
            rows.append(np.column_stack([points, size_m, surface.rgb[kept] / 255])[best])
    table = np.concatenate(rows)
    flat = discs(
        table[:, :3], np.broadcast_to((0, 0, 1), (len(table), 3)), table[:, 3], table[:, 4:]
    )
    return dataclasses.replace(flat, scales=flat.scales[:, [0, 0, 0]])  # Round, from any side.


class _Surface:
    """What one frame shows, pixel by pixel, with its depth noise smoothed."""

    def __init__(self, frame: Frame) -> None:
        assert frame.depth_m is not None
        self.camera, self.rgb = frame.camera, frame.rgb
        raw = np.nan_to_num(frame.depth_m).astype(np.float32)
        self.depth_m = np.where(raw > 0, cv2.bilateralFilter(raw, 5, _SAME_SURFACE_M, 2), np.nan)
        self.points = transform(frame.stance.T_world_optical, self.camera.lift(self.depth_m))
        self._T_optical_world = np.linalg.inv(frame.stance.T_world_optical)
        wide = np.pad(self.points, ((2, 2), (2, 2), (0, 0)), "edge")
        normals = np.cross(wide[2:-2, 4:] - wide[2:-2, :-4], wide[4:, 2:-2] - wide[:-4, 2:-2])
        area = np.linalg.norm(normals, axis=-1) + 1e-18
        self.normals = np.nan_to_num(normals / area[..., None])
        self.pitch_m = np.nan_to_num(np.sqrt(area) / 4, nan=1.0)
        """How far apart neighbouring pixels lie on the surface; large at outlines."""

    def find(self, points: np.ndarray) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]:
        """Return which world points this frame shows, and at which rows and columns."""
        optical = transform(self._T_optical_world, points)
        row, column, inside = self.camera.pixels(optical)
        near = abs(self.depth_m[row, column] - optical[:, 2]) < _SAME_SURFACE_M
        return near & inside, (row, column)

    def shift(self, offset: np.ndarray) -> None:
        self.points += offset
        self._T_optical_world = self._T_optical_world @ pose(position=-offset)


def _align(surfaces: list[_Surface], centre: np.ndarray, reach_m: float) -> None:
    """Shift all frames at once by point-to-plane ICP. Up close, a small turn acts as a shift."""
    count, samples = len(surfaces), []
    for surface in surfaces:
        rows, columns = np.nonzero(np.linalg.norm(surface.points - centre, axis=-1) < reach_m)
        step = len(rows) // _ALIGNING_POINTS + 1
        samples.append((rows[::step], columns[::step]))
    for _ in range(_ALIGNING_ROUNDS):
        system, pull = np.eye(3 * count).reshape(count, 3, count, 3), np.zeros((count, 3))
        for a, b in itertools.permutations(range(count), 2):
            points = surfaces[a].points[samples[a]]
            shown, at = surfaces[b].find(points)
            normals = surfaces[b].normals[at]
            shown &= (normals * surfaces[a].normals[samples[a]]).sum(1) > 0.85
            normals = normals[shown]
            gaps = (normals * (surfaces[b].points[at] - points)[shown]).sum(1)
            stiffness, force = normals.T @ normals, gaps @ normals
            for this, other, sign in ((a, b, 1), (b, a, -1)):
                system[this, :, this] += stiffness
                system[this, :, other] -= stiffness
                pull[this] += sign * force
        offsets = np.linalg.solve(system.reshape(3 * count, -1), pull.ravel())
        for surface, offset in zip(surfaces, offsets.reshape(-1, 3), strict=True):
            surface.shift(offset)
