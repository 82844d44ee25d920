"""The world as the page shows it: without its roof, and light enough for a browser."""

import math

import numpy as np
import viser

from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.poses import look_at, transform
from focal_ros.geometry.robot import Point
from focal_ros.sim.world import World
from focal_ros.splats.gaussians import Placed
from focal_ros.splats.render import make_renderer
from focal_ros.splats.surfaces import world_covariances

_CUT_M = 1.9
"""In a room, everything higher is left out, so that one can look in from above."""

_FINEST_M = 0.004


class Scenery:
    """Draws the world, and tells what a click has hit."""

    def __init__(self, world: World) -> None:
        self._world, self._picker = world, make_renderer(world.parts, "cpu")
        self._is_room = world.floorless is not None
        self._top_m = _CUT_M if self._is_room else math.inf

    def draw(self, scene: viser.SceneApi, most: int) -> None:
        """Add the world to a page. A lone object gets a floor for the robot to drive on."""
        scene.add_gaussian_splats("/scene", *self.gaussians(most))
        if not self._is_room:
            grid = self._world.map
            width, depth = np.multiply(grid.cells.shape[::-1], grid.resolution_m).tolist()
            middle = (grid.origin[0] + width / 2, grid.origin[1] + depth / 2, 0)
            scene.add_grid("/floor", width, depth, position=middle)

    def gaussians(self, most: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Return at most `most` centres, covariances, colours and opacities, for all the world."""
        parts = self._world.parts
        means = np.concatenate([transform(it.T_world_file, it.gaussians.means) for it in parts])
        opacities = np.concatenate([it.gaussians.opacities for it in parts])
        (under,) = np.nonzero(means[:, 2] < self._top_m)
        under = under[np.argsort(-opacities[under], kind="stable")]
        chosen, blur_m = _one_per_cube(means[under], most)
        blurs_m = np.full(len(means), np.nan)
        blurs_m[under[chosen]] = blur_m
        starts = np.cumsum([len(it.gaussians) for it in parts])[:-1]
        pairs = zip(parts, np.split(blurs_m, starts), strict=True)
        shown = (_blurred(part, own) for part, own in pairs if np.isfinite(own).any())
        centres, covariances, colours, alphas = map(np.concatenate, zip(*shown, strict=True))
        return centres, covariances, colours, alphas

    def pick(self, origin: np.ndarray, direction: np.ndarray) -> Point | None:
        """Return where a ray meets what is shown."""
        if origin[2] > self._top_m and direction[2] < 0:
            origin = origin + direction * (self._top_m - origin[2]) / direction[2]
        T = look_at(origin, origin + direction, np.eye(3)[abs(direction).argmin()])
        depth_m = self._picker.render(T[None], Pinhole.centred(33, 33, 800), geometry=True).depth_m
        assert depth_m is not None
        x, y, z = transform(T, (0, 0, depth_m[0, 16, 16])).tolist()
        return (x, y, z) if z <= self._top_m else None  # A miss is NaN.


def _one_per_cube(points: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Choose the first point in each of at most `most` cubes, and a blur that covers the others."""
    chosen, counts, side_m = np.arange(len(points)), np.ones(len(points), np.intp), _FINEST_M
    while len(chosen) > most:
        side_m *= max(math.sqrt(len(chosen) / most), 1.1)
        keys = np.floor(points / side_m).astype(np.int64) @ (1 << 42, 1 << 21, 1)
        _, chosen, counts = np.unique(keys, return_index=True, return_counts=True)
    return chosen, 0.5 * side_m * np.sqrt(1 - 1 / counts)


def _blurred(part: Placed, blurs_m: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return those of a part's Gaussians that have a blur, as viser takes them."""
    gaussians = part.gaussians[kept := np.isfinite(blurs_m)]
    centres, covariances = world_covariances(Placed(gaussians, part.T_world_file))
    covariances += blurs_m[kept, None, None] ** 2 * np.eye(3)
    return centres, covariances, gaussians.colours.clip(0, 1), gaussians.opacities[:, None]
