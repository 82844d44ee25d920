"""The viewpoints that a camera can reach, and how long each takes."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.grid import OccupancyGrid
from focal_ros.geometry.poses import bearing, wrap
from focal_ros.geometry.robot import RobotConfig, Stance, Viewpoint
from focal_ros.motion.driver import STAY_M, base_xy
from focal_ros.motion.paths import Paths

_AZIMUTHS = np.radians(np.arange(0, 360, 15))
_FURTHER_M = np.arange(0, 1.6, 0.05)
_OVERHEAD_S = 2.0
"""What any move costs in starting, stopping and settling."""


@dataclasses.dataclass(frozen=True)
class Options:
    """Viewpoints as arrays: `eyes` and `gazes` are (N, 3)."""

    eyes: np.ndarray
    gazes: np.ndarray
    seconds: np.ndarray

    def __len__(self) -> int:
        return len(self.seconds)

    def where(self, kept: np.ndarray) -> "Options":
        """Return some of them."""
        return Options(self.eyes[kept], self.gazes[kept], self.seconds[kept])

    def viewpoint(self, index: int) -> Viewpoint:
        """Return one of them."""
        return Viewpoint(tuple(self.eyes[index].tolist()), tuple(self.gazes[index].tolist()))


Fence = tuple[np.ndarray, float]
"""The centre and radius of a circle."""


@dataclasses.dataclass(frozen=True)
class Ground:
    """What it takes to plan further than one move."""

    grid: OccupancyGrid | None = None
    """The obstacles near by; None for a camera that cannot go anywhere."""

    radius_m: float = 0.1
    tilts: tuple[float, float] = (-1.3, 1.3)
    """How far the camera can look up and down."""

    whole_map: Callable[[], OccupancyGrid | None] = lambda: None
    fence: Fence | None = None


class Space(Protocol):
    """Where a camera can go from its present stance."""

    @property
    def ground(self) -> Ground:
        """The floor under it."""

    @property
    def speed(self) -> float:
        """Its top speed, in m/s."""

    def seconds(self, eyes: np.ndarray, gazes: np.ndarray) -> np.ndarray:
        """Return the time to each viewpoint; infinity if it is out of reach."""

    def around(self, target: np.ndarray, distance_m: float) -> Options:
        """Return reachable views of `target` from all sides, as near `distance_m` as can be."""

    def nearby(self, count: int, reach_m: float, random: np.random.Generator) -> np.ndarray:
        """Return random positions for the camera, (count, 3); some may be out of reach."""


def reachable(space: Space, eyes: np.ndarray, gazes: np.ndarray) -> Options:
    """Keep the viewpoints that `space` can get to."""
    gazes = np.broadcast_to(gazes, eyes.shape)
    seconds = space.seconds(eyes, gazes)
    return Options(eyes, gazes, seconds).where(np.isfinite(seconds))


def directions(yaw: ArrayLike, pitch: ArrayLike) -> np.ndarray:
    """Return unit vectors, (..., 3), for yaws and downward pitches."""
    yaw, pitch = np.broadcast_arrays(yaw, pitch)
    return np.stack([np.cos(pitch) * np.cos(yaw), np.cos(pitch) * np.sin(yaw), -np.sin(pitch)], -1)


@dataclasses.dataclass(frozen=True)
class GroundSpace:
    """For a base, a head, or both."""

    robot: RobotConfig
    stance: Stance
    camera: Pinhole
    grid: OccupancyGrid | None
    whole_map: Callable[[], OccupancyGrid | None] = lambda: None
    fence: Fence | None = None

    @property
    def ground(self) -> Ground:
        """See `Space`."""
        robot, fixed = self.robot, self.stance.head[1]
        most = float(np.radians(robot.tilt_limit_deg))
        tilts = (-most, most) if robot.pan_tilt else (fixed, fixed)
        grid = None if robot.drive == "none" else self.grid
        return Ground(grid, robot.radius_m, tilts, self.whole_map, self.fence)

    @property
    def speed(self) -> float:
        """See `Space`."""
        return self.robot.max_speed

    @functools.cached_property
    def _paths(self) -> Paths | None:
        if self.robot.drive == "none" or self.grid is None:
            return None
        return Paths(self.grid, self.stance.xy, self.robot.radius_m)

    def seconds(self, eyes: np.ndarray, gazes: np.ndarray) -> np.ndarray:
        """See `Space`."""
        robot, stance = self.robot, self.stance
        offsets = eyes[:, :2] - stance.eye[:2]
        stays = np.hypot(*offsets.T) <= STAY_M
        yaw, tilt = bearing(gazes - eyes)
        turn_rate = robot.max_joint_speed if robot.pan_tilt else robot.max_turn_rate
        seconds = abs(wrap(yaw - bearing(stance.forward)[0])) / turn_rate
        if self._paths:
            driving = self._paths.cost_m(base_xy(stance, eyes[:, :2], gazes)) / robot.max_speed
            if robot.drive == "differential":
                heading = np.arctan2(offsets[:, 1], offsets[:, 0])
                driving += abs(wrap(heading - stance.yaw)) / robot.max_turn_rate
            seconds = np.where(stays, seconds, np.maximum(seconds, driving))
        else:
            seconds[~stays] = np.inf

        # The gaze point only has to come well inside the image.
        slack_x = 0.7 * np.arctan(self.camera.width / 2 / self.camera.fx)
        slack_y = 0.7 * np.arctan(self.camera.height / 2 / self.camera.fy)
        pan, rest = wrap(yaw - stance.yaw), (0, 0) if robot.pan_tilt else stance.head
        seen = abs(tilt - rest[1]) <= slack_y + robot.pan_tilt * np.radians(robot.tilt_limit_deg)
        if robot.drive == "none":
            seen &= abs(pan - rest[0]) <= slack_x + robot.pan_tilt * np.radians(robot.pan_limit_deg)
        return np.where(seen, seconds + _OVERHEAD_S, np.inf)

    def around(self, target: np.ndarray, distance_m: float) -> Options:
        """See `Space`."""
        drop = self.stance.eye[2] - target[2]
        radii = np.sqrt(max(distance_m**2 - drop**2, 0.3**2)) + _FURTHER_M
        eyes = target + (0, 0, drop) + directions(_AZIMUTHS, 0)[:, None] * radii[:, None]
        flat = eyes.reshape(-1, 3)
        usable = np.isfinite(self.seconds(flat, np.broadcast_to(target, flat.shape)))
        nearest = usable.reshape(eyes.shape[:2]).argmax(1)
        return reachable(self, eyes[np.arange(len(eyes)), nearest], target)

    def nearby(self, count: int, reach_m: float, random: np.random.Generator) -> np.ndarray:
        """See `Space`."""
        ways = directions(random.uniform(-np.pi, np.pi, count), 0)
        return self.stance.eye + ways * random.uniform(0, reach_m, (count, 1))


@dataclasses.dataclass(frozen=True)
class FreeSpace:
    """For a camera that flies straight to any pose that `allowed` accepts."""

    stance: Stance
    allowed: Callable[[np.ndarray], np.ndarray]
    """Takes positions (N, 3) to a mask."""

    orbit: np.ndarray | None = None
    """The only positions from which to view a target, if there is such a list."""

    speed: float = 0.4
    ground: Ground = dataclasses.field(default_factory=Ground)

    def seconds(self, eyes: np.ndarray, gazes: np.ndarray) -> np.ndarray:
        """See `Space`."""
        seconds = np.linalg.norm(eyes - self.stance.eye, axis=1) / self.speed + _OVERHEAD_S
        return np.where(self.allowed(eyes), seconds, np.inf)

    def around(self, target: np.ndarray, distance_m: float) -> Options:
        """See `Space`."""
        sphere = directions(_AZIMUTHS[::2], -np.radians([[5], [30], [60]])).reshape(-1, 3)
        eyes = target + distance_m * sphere if self.orbit is None else self.orbit
        return reachable(self, eyes, target)

    def nearby(self, count: int, reach_m: float, random: np.random.Generator) -> np.ndarray:
        """See `Space`."""
        return self.stance.eye + random.uniform(-reach_m, reach_m, (count, 3)) * (0.7, 0.7, 0.3)
