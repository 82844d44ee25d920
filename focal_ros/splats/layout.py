"""Estimates which way is up in a capture, where its floor is, and how large a unit is."""

import dataclasses
import itertools

import numpy as np

from focal_ros.geometry.poses import levelling, pose
from focal_ros.splats.gaussians import Gaussians
from focal_ros.splats.surfaces import opaque_areas, own_axes, robust_bounds

_SAMPLES = 80_000
_BINS = 48
_PARALLEL = np.cos(np.radians(18))
_ROOM_HEIGHTS_M, _USUAL_ROOM_M = (1.9, 6.0), 2.6
_OBJECT_SIZES_M, _USUAL_OBJECT_M = (0.02, 3.0), 1.0
_SEEDS = [seed for seed in itertools.product((-1, 0, 1), repeat=3) if seed > (0, 0, 0)]


@dataclasses.dataclass(frozen=True)
class Layout:
    """How a file's coordinates relate to a level, metric world."""

    up: np.ndarray
    floor: float
    """The floor's height along `up`, in the file's units."""

    scale: float
    """Metres per unit."""

    has_floor: bool
    """Whether the capture includes a floor; without one it is taken to be a single object."""

    @property
    def T_world_file(self) -> np.ndarray:
        """Turns `up` to +z, scales, and puts the floor at 0."""
        return pose(self.scale * levelling(self.up), (0, 0, -self.scale * self.floor))


@dataclasses.dataclass(frozen=True)
class _Floor:
    up: np.ndarray
    height: float
    score: float
    ceiling: float | None


def estimate_layout(
    gaussians: Gaussians,
    usual_up: np.ndarray,
    up: np.ndarray | None = None,
    floor: float | None = None,
    scale: float | None = None,
    is_object: bool = False,
) -> Layout:
    """Estimate whatever is not given.

    A floor is a wide, flat layer with almost nothing under it and most other things close above.
    Without one, up is `usual_up`, the floor is the lowest point, and the size is kept if plausible.
    With `is_object` no floor is sought, since a flat base would pass for one.
    """
    cloud = _Cloud(gaussians)
    if is_object:
        directions = []
    elif up is None:
        axes = [cloud.settle(np.array(seed) / np.linalg.norm(seed)) for seed in _SEEDS]
        distinct = [a for i, a in enumerate(axes) if all(abs(a @ b) < _PARALLEL for b in axes[:i])]
        directions = [sign * axis for axis in distinct for sign in (1, -1)]
    else:
        directions = [up]
    floors = [found for found in map(cloud.floor, directions) if found]
    best = max(
        floors,
        key=lambda found: found.score * (1.3 if found.up @ usual_up > 0.9 else 1),
        default=None,
    )

    if best and (up is None or floor is None):
        up = best.up
    up = usual_up if up is None else up
    if floor is None:
        floor = best.height if best else float(np.quantile(cloud.points @ up, 0.0005))
    if scale is None and best:
        scale = (
            _plausible(best.ceiling - best.height, _ROOM_HEIGHTS_M, _USUAL_ROOM_M)
            if best.ceiling
            else 1.0
        )
    elif scale is None:
        scale = _plausible(cloud.size, _OBJECT_SIZES_M, _USUAL_OBJECT_M)
    return Layout(up, floor, scale, best is not None)


def _plausible(size: float, metric: tuple[float, float], usual_m: float) -> float:
    return 1.0 if metric[0] <= size <= metric[1] or size <= 0 else usual_m / size


class _Cloud:
    """A sample of the Gaussians that are not outliers, with areas and the normals of flat ones."""

    def __init__(self, gaussians: Gaussians) -> None:
        count = len(gaussians)
        sample = gaussians[
            np.sort(np.random.default_rng(0).choice(count, min(count, _SAMPLES), False))
        ]
        distance = np.linalg.norm(sample.means - np.median(sample.means, 0), axis=1)
        radius = min(np.quantile(distance, 0.97), 1.5 * np.quantile(distance, 0.85))
        self.size = float(np.ptp(robust_bounds(sample.means), axis=0).max())
        self._width = 2 * float(radius)
        sample = sample[distance <= 1.25 * radius]
        areas, scales = opaque_areas(sample), np.sort(sample.scales, 1)
        self.points = sample.means.astype(float)
        self._weights = np.minimum(areas, np.quantile(areas, 0.95)).astype(float) + 1e-30
        flat = scales[:, :1] < 0.5 * scales[:, 1:2]
        self._normals = own_axes(sample, np.eye(3)[sample.scales.argmin(1)]) * flat

    def settle(self, axis: np.ndarray) -> np.ndarray:
        """Move an axis to the nearest direction that many surfaces face."""
        normals, weights = self._normals[::8], self._weights[::8]
        for cone in np.cos(np.radians(np.repeat([30, 20, 12], 6))):
            cosines = np.einsum("nk,k->n", normals, axis)
            pull = np.einsum("n,nk->k", weights * np.sign(cosines) * (abs(cosines) > cone), normals)
            if pull.any():
                axis = pull / np.linalg.norm(pull)
        return axis

    def floor(self, up: np.ndarray) -> _Floor | None:
        """Look for a floor across `up`, and refine `up` to its normal."""
        if len(self.points) < 1000 or not self._width:
            return None
        level = abs(np.einsum("nk,k->n", self._normals, up)) > _PARALLEL
        heights = np.einsum("nk,k->n", self.points, up)
        thickness = min(np.ptp(heights) / 24, self._width / 120) + 1e-4 * self._width
        layer = self._strongest_layer(heights, level, thickness)
        for _ in range(4):
            if layer.sum() < 100:
                return None
            centre = self.points[layer].mean(0)
            normal = np.linalg.eigh(np.cov(self.points[layer].T))[1][:, 0]
            up = normal * np.sign(normal @ up)
            heights = np.einsum("nk,k->n", self.points - centre, up)
            layer = level & (abs(heights) < thickness / 2)

        plan = np.einsum("ij,nj->ni", levelling(up)[:2], self.points)
        cells = np.unique(
            np.floor(plan / (self._width / _BINS)) @ (1, 4 * _BINS), return_inverse=True
        )[1]
        covered = len(np.unique(cells[layer]))
        cover = covered / (cells.max() + 1)
        top = float(np.quantile(heights, 0.98))
        roof = self._strongest_layer(-heights, level, thickness)
        roofed = (
            len(np.intersect1d(cells[roof], cells[layer])) > 0.3 * covered
            and heights[roof].mean() > top / 2
        )
        # Furniture stands on the floor; a ceiling or a wall has less next to it.
        low = self._weights[(heights > 2 * thickness) & (heights < 0.4 * top)].sum()
        high = self._weights[(heights < top - 2 * thickness) & (heights > 0.6 * top)].sum()
        wide = np.sqrt(covered) * self._width / _BINS > 0.8 * top
        # The flat side of a lone object is a wide layer too, but nothing stands free on it.
        bare = ~np.isin(cells[layer], cells[(heights > 2 * thickness) & (heights < 0.7 * top)])
        if cover < 0.25 or not wide or len(np.unique(cells[layer][bare])) < 0.3 * covered:
            return None
        height = float(centre @ up)
        ceiling = height + float(heights[roof].mean()) if roofed else None
        return _Floor(up, height, covered * float(low / (low + high + 1e-30) + 0.05), ceiling)

    def _strongest_layer(
        self, heights: np.ndarray, level: np.ndarray, thickness: float
    ) -> np.ndarray:
        """Mark the level Gaussians of the heaviest layer that has under a tenth of all below it."""
        layer = ((heights - heights.min()) / thickness).astype(int)
        everything = np.bincount(layer, self._weights)
        below = np.concatenate([[0, 0], np.cumsum(everything)])[: len(everything)]
        weight = np.convolve(np.bincount(layer, self._weights * level), [0.5, 1, 0.5])[1:-1]
        return np.asarray(
            level & (abs(layer - np.argmax(weight * (below < 0.1 * everything.sum()))) <= 1)
        )
