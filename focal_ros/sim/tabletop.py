"""Random scenes of things that crowd a table, and views of them with masks, depth and poses."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.poses import look_at, planar_pose, pose, transform, turn
from focal_ros.geometry.robot import Stance
from focal_ros.runtime.device import Device
from focal_ros.sim.random_things import colour, paint
from focal_ros.sim.shapes import Paint, box, lit, panel
from focal_ros.sim.simulator import BACKGROUND, Capture
from focal_ros.splats.gaussians import Gaussians, Placed
from focal_ros.splats.render import make_renderer

_CELL_M = 0.006
_DIAGONAL_M = (0.13, 0.25)
_DEPTH_NOISE = 0.0015


def backdrop(patterns: Sequence[str], random: np.random.Generator) -> Gaussians:
    """Return a table whose top is at z = 0, in a room."""

    def skin(period_m: float) -> Paint:
        first = colour(random, 0.55)
        second = first + random.uniform(0.2, 0.8) * (colour(random, 0.55) - first)
        return paint(
            random.choice(patterns), first, second, period_m * random.uniform(1, 3), random
        )

    size, drop = (*random.uniform(0.85, 1.3, 2), 0.04), random.uniform(0.05, 0.7)
    top = [face.moved(pose(position=(0, 0, -0.04))) for face in box(size, skin(0.05), 0.008)[:5]]
    x, y, z = np.diag([4.0, 4.0, 2.0])
    corner, plaster = np.array([-2, -2, -drop]), skin(0.2)
    walls = [(corner, z, x), (corner, y, z), (corner + y, x, z), (corner + x, z, y)]
    floor = panel(corner, x, y, skin(0.15), 0.04)
    return lit([*top, floor, *(panel(*wall, plaster, 0.06) for wall in walls)])


class Tabletop:
    """The things stand at random, and may touch. Their instances count from 1."""

    def __init__(
        self,
        things: Sequence[Gaussians],
        room: Gaussians,
        random: np.random.Generator,
        device: Device,
    ) -> None:
        parts, taken, centres = [Placed(room)], set[int](), []
        self._random, reach_m = random, random.uniform(0.06, 0.085) * np.sqrt(len(things))
        for instance, thing in enumerate(things, 1):
            points = thing.means[:: len(thing) // 4000 + 1]
            low, high = points.min(0), points.max(0)
            scale = random.uniform(*_DIAGONAL_M) / np.linalg.norm(high - low)
            standing = pose(scale * np.eye(3), -scale * np.append((low + high)[:2] / 2, low[2]))
            for attempt in range(1000):
                x, y = random.uniform(-1, 1, 2) * (reach_m + 0.001 * attempt)
                T = planar_pose(x, y, random.uniform(0, 2 * np.pi)) @ standing
                cells = set(
                    (np.floor(transform(T, points)[:, :2] / _CELL_M) @ (1, 1e4))
                    .astype(int)
                    .tolist()
                )
                if not cells & taken:
                    break
            taken |= cells
            parts.append(Placed(thing, T, instance))
            centres.append(transform(T, (low + high) / 2))
        self.centres, self.renderer = np.array(centres), make_renderer(parts, device)

    def shoot(self, eyes: np.ndarray, camera: Pinhole) -> list[Capture]:
        """Face the things from each of `eyes`, with a camera that is a little noisy."""
        middle, random = self.centres.mean(0), self._random
        poses = np.array([look_at(eye, middle + random.normal(0, 0.025, 3)) for eye in eyes])
        views = self.renderer.render(poses, camera, BACKGROUND, geometry=True)
        assert views.depth_m is not None and views.instance is not None
        grain = random.uniform(0, 3) * random.standard_normal(views.rgb.shape, np.float32)
        rgb = (random.uniform(0.75, 1.15) * views.rgb + grain).clip(0, 255).astype(np.uint8)
        depth_m = views.depth_m * (
            1 + _DEPTH_NOISE * views.depth_m * random.standard_normal(rgb.shape[:3], np.float32)
        )
        seen = zip(rgb, depth_m, poses, views.instance, strict=True)
        return [Capture(0, *each[:2], camera, Stance.floating(each[2]), each[3]) for each in seen]

    def views(self, count: int, side_px: int) -> list[Capture]:
        """Return square pictures from a walk round the table. Some are squashed from wider ones."""
        random = self._random
        yaws = random.uniform(0, 2 * np.pi) + np.cumsum(random.uniform(0.5, 1.3, count))
        pitches, distance_m = np.radians(random.uniform(22, 55, count)), random.uniform(0.8, 1.2)
        eyes = np.array(
            [-distance_m * turn(0, *each)[:, 0] for each in zip(pitches, yaws, strict=True)]
        )
        field_m = (np.ptp(self.centres[:, :2], axis=0).max() + 0.2) * random.uniform(1, 1.35)
        camera = Pinhole.centred(side_px, side_px, side_px * distance_m / field_m)
        return self.shoot(eyes, dataclasses.replace(camera, fy=camera.fx * random.uniform(1, 1.4)))
