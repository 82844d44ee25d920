"""Reads Gaussians as pieces of surface: to find floors, and to know what blocks a robot."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from focal_ros.errors import SceneError
from focal_ros.geometry.grid import FREE, OCCUPIED, OccupancyGrid
from focal_ros.geometry.poses import transform
from focal_ros.splats.gaussians import Gaussians, Placed

RESOLUTION_M = 0.05
MAX_EXTENT_M = 400.0

_SOLID_AREA = 0.6 * RESOLUTION_M**2
"""The opaque area above a cell, in square metres, that makes it an obstacle."""

_FAINT = 0.1
_MOST_SAMPLES = 64
_BLOCK = 250_000


@dataclasses.dataclass(frozen=True)
class Patches:
    """Points on surfaces, each standing for some opaque area."""

    points: np.ndarray
    areas: np.ndarray


def opaque_areas(gaussians: Gaussians) -> np.ndarray:
    """Return how much light each Gaussian stops when seen face on, as an area."""
    a, b, c = gaussians.scales.T
    return np.asarray(2 * np.pi * gaussians.opacities * np.maximum(np.maximum(a * b, b * c), a * c))


def own_axes(gaussians: Gaussians, vectors: np.ndarray) -> np.ndarray:
    """Turn one vector per Gaussian from its own axes into the file's."""
    return np.asarray(Rotation.from_quat(np.roll(gaussians.quats_wxyz, -1, 1)).apply(vectors))


def world_covariances(part: Placed) -> tuple[np.ndarray, np.ndarray]:
    """Return a part's centres, (N, 3), and covariances, (N, 3, 3), in the world."""
    gaussians = part.gaussians
    turned = Rotation.from_quat(np.roll(gaussians.quats_wxyz, -1, 1)).as_matrix()
    axes = part.T_world_file[:3, :3] @ turned * gaussians.scales[:, None]
    return transform(part.T_world_file, gaussians.means), axes @ axes.swapaxes(1, 2)


def robust_bounds(points: np.ndarray) -> np.ndarray:
    """Return the least and greatest corner, (2, 3), of the points that are not far outliers."""
    sample = points[:: len(points) // 100_000 + 1]
    low, high = np.quantile(sample, [0.02, 0.98], axis=0)
    slack = 0.15 * (high - low).max()
    near = sample[((sample >= low - slack) & (sample <= high + slack)).all(1)]
    return np.quantile(near, [0.0005, 0.9995], axis=0)


def bounds(parts: Sequence[Placed]) -> np.ndarray:
    """Return the `robust_bounds` of each part in the world, joined."""
    samples = (
        (part, part.gaussians.means[:: len(part.gaussians) // 100_000 + 1]) for part in parts
    )
    corners = [robust_bounds(transform(part.T_world_file, means)) for part, means in samples]
    return np.stack([np.min(corners, (0, 1)), np.max(corners, (0, 1))])


def patches(part: Placed, low_m: float, high_m: float) -> Patches:
    """Sample a part's surfaces between two heights; large Gaussians get more samples."""
    random = np.random.default_rng(0)
    points = [np.empty((0, 3), np.float32)]
    areas = [np.empty(0, np.float32)]
    for start in range(0, len(part.gaussians), _BLOCK):
        block = part.gaussians[start : start + _BLOCK]
        height = transform(part.T_world_file, block.means)[:, 2]
        size = np.maximum.reduce(list(block.scales.T)) * part.scale
        block = block[
            (height + size > low_m) & (height - size < high_m) & (block.opacities > _FAINT)
        ]
        area = opaque_areas(block) * part.scale**2
        counts = np.ceil(area / _SOLID_AREA * 2).clip(1, _MOST_SAMPLES).astype(int)
        # Only a large Gaussian's core counts, since its tails reach well past the real surface.
        spread = np.repeat(np.nonzero(counts > 1)[0], counts[counts > 1] - 1)
        extra = block[spread]
        offsets = (
            own_axes(extra, random.uniform(-1, 1, (len(extra), 3)) * extra.scales)
            if len(extra)
            else 0
        )
        found = transform(part.T_world_file, np.concatenate([block.means, extra.means + offsets]))
        share = np.minimum(area / counts, _SOLID_AREA / 2)
        inside = (found[:, 2] > low_m) & (found[:, 2] < high_m)
        points.append(found[inside].astype(np.float32))
        areas.append(np.concatenate([share, share[spread]], dtype=np.float32)[inside])
    return Patches(np.concatenate(points), np.concatenate(areas))


def empty_grid(corners: np.ndarray, margin_m: float) -> OccupancyGrid:
    """Return a free grid that covers a box and a margin."""
    low, high = corners[0, :2] - margin_m, corners[1, :2] + margin_m
    if np.prod(high - low) > MAX_EXTENT_M**2:
        raise SceneError(
            f"The world is {high[0] - low[0]:.0f} x {high[1] - low[1]:.0f} m; "
            "the limit is the area "
            f"of {MAX_EXTENT_M:.0f} x {MAX_EXTENT_M:.0f} m. Check its scale."
        )
    shape = np.ceil((high - low)[::-1] / RESOLUTION_M).astype(int)
    return OccupancyGrid(
        np.full(shape, FREE, np.int8), RESOLUTION_M, (float(low[0]), float(low[1]))
    )


def with_obstacles(
    grid: OccupancyGrid, found: Patches, low_m: float, high_m: float
) -> OccupancyGrid:
    """Return `grid` with the cells marked where patches between two heights add up to a solid."""
    row, column, inside = grid.index(found.points[:, :2])
    inside &= (found.points[:, 2] > low_m) & (found.points[:, 2] < high_m)
    cells, which = np.unique(
        row[inside] * grid.cells.shape[1] + column[inside], return_inverse=True
    )
    area = np.bincount(which, found.areas[inside], len(cells))
    cells, area = cells[area > _SOLID_AREA], area[area > _SOLID_AREA]
    # A lone weak cell is a floater; a chair leg is far denser.
    steps = (np.arange(-1, 2)[:, None] * grid.cells.shape[1] + np.arange(-1, 2)).ravel()
    joined = np.isin(cells[:, None] + steps, cells).sum(1) > 1
    marked = grid.cells.copy()
    marked.ravel()[cells[joined | (area > 3 * _SOLID_AREA)]] = OCCUPIED
    return dataclasses.replace(grid, cells=marked)
