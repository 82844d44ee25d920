"""Puts things at random places in a world, where a robot could see them."""

import dataclasses
import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy import ndimage

from focal_ros.errors import SceneError
from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.poses import look_at, planar_pose, pose
from focal_ros.motion.paths import MARGIN_M, Paths
from focal_ros.sim.world import World, with_parts
from focal_ros.splats.gaussians import Placed
from focal_ros.splats.render import Renderer
from focal_ros.splats.surfaces import bounds

ARRIVED_M = 1.2
"""A shortest path ends this close to the thing's footprint, with the thing in sight."""

_RAISED_SHARE, _RAISED_M = 2 / 3, 0.2
_SEEN_FROM_M, _APART_M = 1.5, 0.3
_FLAT_M, _ABOVE_M = 0.06, 0.3
"""A capture's surfaces are a haze about as thick as the first."""

_TRIES = 1500
_WIDE = Pinhole.with_fov(96, 72, 90)
_RAY = Pinhole.centred(4, 4, 200)


class Placer:
    """Knows where a robot can stand in a world, and what its camera shows from there."""

    def __init__(self, world: World, renderer: Renderer, radius_m: float, eye_m: float) -> None:
        self.world, self.renderer, self._radius_m, self._eye_m = world, renderer, radius_m, eye_m
        places = world.grid.centre(*np.indices(world.grid.cells.shape))[::3, ::3].reshape(-1, 2)
        reached = np.isfinite(Paths(world.map, np.array(world.start[:2]), radius_m).cost_m(places))
        inside = ((places > world.bounds[0, :2]) & (places < world.bounds[1, :2])).all(1)
        self.places = places[reached & inside]
        """Where the robot can get to from the world's start, (N, 2)."""

        if not len(self.places):
            raise SceneError("The robot cannot move in this world. See `focal scene info`.")

    def start(self, random: np.random.Generator) -> tuple[float, float, float]:
        """Return a random pose for the robot, with a floor under it."""
        for _ in range(_TRIES):
            x, y = random.choice(self.places).tolist()
            if self._support(np.array([x, y, 0]), 0.1) is not None:
                return x, y, random.uniform(-np.pi, np.pi)
        raise SceneError("The robot can reach no floor in this world. See `focal scene info`.")

    def scatter(
        self,
        things: Sequence[tuple[str, Placed]],
        random: np.random.Generator,
        robots: Sequence[Sequence[float]] = (),
    ) -> tuple[World, list[np.ndarray]]:
        """Return the world with these things too, and the corners of each, (2, 3).

        None is put at the world's start, or where one of `robots` stands.
        """
        parts, boxes = [], list[np.ndarray]()
        grid, passing_m = self.world.map, self._radius_m + MARGIN_M + 0.05
        cells, aisles = grid.centre(*np.indices(grid.cells.shape)), grid.clearance_m > passing_m

        def claim(point: np.ndarray, reach_m: float) -> bool:
            """Take a place, unless it is by another thing or the start, or would close a way."""
            if any(np.linalg.norm(point - point.clip(*box)) < _APART_M for box in boxes):
                return False
            left = aisles & (np.linalg.norm(cells - point[:2], axis=2) > reach_m + passing_m)
            at_start = (
                min(math.dist(point[:2], xy[:2]) for xy in (self.world.start, *robots))
                < reach_m + passing_m
            )
            if at_start or ndimage.label(left)[1] > ndimage.label(aisles)[1]:
                return False
            aisles[:] = left
            return True

        for number, (label, thing) in enumerate(things, len(self.world.labels) + 1):
            low, high = bounds([thing])
            reach_m = float(np.linalg.norm((high - low)[:2]) / 2)
            if (spot := self._spot(reach_m, claim, random)) is None:
                raise SceneError(f"No level place that the robot can see has room for '{label}'.")
            centred = pose(position=(*-(low + high)[:2] / 2, spot[2] + 0.003 - low[2]))
            T = planar_pose(spot[0], spot[1], random.uniform(0, 2 * np.pi)) @ centred
            parts.append(
                dataclasses.replace(thing, T_world_file=T @ thing.T_world_file, instance=number)
            )
            boxes.append(bounds(parts[-1:]))
        return with_parts(self.world, parts, [label for label, _ in things]), boxes

    def shortest_m(self, start_xy: Sequence[float], corners: np.ndarray) -> float:
        """Return the length of the shortest way to a place near a thing that shows it."""
        paths, middle = Paths(self.world.map, np.array(start_xy), self._radius_m), corners.mean(0)
        apart_m = np.linalg.norm(self.places - self.places.clip(*corners[:, :2]), axis=1)
        # Where no place is near enough, the nearest will do.
        order = np.lexsort((paths.cost_m(self.places), np.maximum(apart_m, ARRIVED_M)))
        for xy in self.places[order[:400]]:
            eye = np.append(xy + 1e-4, self._eye_m)
            away_m = np.linalg.norm(eye - eye.clip(*corners))
            if not self._depth(look_at(eye, middle), _RAY).min() < away_m - 0.1:
                break
        way = paths.to(xy)
        return float(np.linalg.norm(np.diff(way, axis=0), axis=1).sum()) if way is not None else 0.0

    def _spot(
        self,
        reach_m: float,
        claim: Callable[[np.ndarray, float], bool],
        random: np.random.Generator,
    ) -> np.ndarray | None:
        """Return a point on a level surface. On the floor it is beside something."""
        raised = random.random() < _RAISED_SHARE
        for attempt in range(_TRIES):
            eye, yaw = np.append(random.choice(self.places), self._eye_m), random.uniform(0, 7)
            T = look_at(eye, eye + np.array([np.cos(yaw), np.sin(yaw), -0.6]))
            optical = _WIDE.lift(self._depth(T, _WIDE))
            points = optical @ T[:3, :3].T + eye
            level = abs(ndimage.sobel(points[..., 2], 0)) < 3 * _FLAT_M
            points = points[level & (np.linalg.norm(points - eye, axis=2) < _SEEN_FROM_M)]
            if raised and attempt < _TRIES / 2:
                points = points[(points[:, 2] > _RAISED_M) & (points[:, 2] < self._eye_m - 0.08)]
            else:
                beside = self.world.grid.clearance(points[:, :2]) < reach_m + 0.12
                points = points[(points[:, 2] < _RAISED_M) & (beside | (attempt > 0.75 * _TRIES))]
            for point in random.permutation(points)[:2]:
                height = self._support(point, reach_m)
                if height is not None and claim(point, reach_m):
                    return np.append(point[:2], height)
        return None

    def _support(self, point: np.ndarray, reach_m: float) -> float | None:
        """Return the height of the surface round a point, seen from above, if that is flat."""
        eye = point + np.array([0, 0, _ABOVE_M])
        camera = Pinhole.centred(12, 12, 6 * _ABOVE_M / (0.8 * reach_m + 0.02))
        depth = self._depth(look_at(eye, point, (1, 0, 0)), camera)
        top, middle, bottom = eye[2] - np.quantile(depth, [0.05, 0.5, 0.95])
        flat = top - bottom < _FLAT_M and abs(middle - point[2]) < _FLAT_M
        return float(top) if flat else None

    def _depth(self, T_world_optical: np.ndarray, camera: Pinhole) -> np.ndarray:
        depth_m = self.renderer.render(T_world_optical[None], camera, geometry=True).depth_m
        assert depth_m is not None
        return np.asarray(depth_m[0])
