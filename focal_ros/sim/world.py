"""A world: what there is to see, what blocks the robot, and where it starts."""

import dataclasses
import functools
import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import ndimage

from focal_ros.errors import SceneError, SettingError
from focal_ros.geometry.grid import UNKNOWN, OccupancyGrid
from focal_ros.geometry.robot import Point
from focal_ros.sim import room
from focal_ros.sim.homes import generate_home
from focal_ros.sim.settings import WorldConfig
from focal_ros.sim.world_file import read_world_file, stand
from focal_ros.splats.formats import load_gaussians
from focal_ros.splats.gaussians import Placed
from focal_ros.splats.surfaces import Patches, bounds, empty_grid, patches, with_obstacles

LASER_HEIGHT_M = 0.2

_STEP_M = 0.12
"""In a capture the floor is a haze about this thick, so only what rises above it blocks."""

_MARGIN_M, _HIDDEN_M = 3.0, 0.35
_OBJECT_M = 3.0
"""A world narrower than this is something to walk around, not a place to stand in."""


@dataclasses.dataclass(frozen=True, eq=False)
class World:
    """Level and metric, with the floor at z = 0."""

    parts: Sequence[Placed]
    labels: Sequence[str]
    """The name of each instance from 1 on."""

    grid: OccupancyGrid
    """What blocks the robot's body."""

    laser_grid: OccupancyGrid
    """What stands at the height of the laser."""

    start: tuple[float, float, float]
    """x and y in metres, and the heading in radians."""

    target: Point | None = None
    """What the camera faces at the start."""

    up_basis: str = ""
    robot_height_m: float = 1.0
    floorless: np.ndarray | None = None
    """The cells beyond the edge of the capture."""

    @functools.cached_property
    def map(self) -> OccupancyGrid:
        """`grid` as the robot is given it, in which what has no floor is unknown."""
        if self.floorless is None or self.floorless[self.grid.index(self.start[:2])[:2]]:
            return self.grid
        unknown = self.floorless & ~self.grid.occupied
        return dataclasses.replace(self.grid, cells=np.where(unknown, UNKNOWN, self.grid.cells))

    @functools.cached_property
    def bounds(self) -> np.ndarray:
        """The least and greatest corner, (2, 3), without outliers."""
        return bounds(self.parts)


@dataclasses.dataclass(frozen=True)
class SceneContents:
    """What a scene or world file holds, before any grid is derived."""

    parts: list[Placed]
    labels: list[str]
    start_deg: tuple[float, float, float] | None = None
    target: str | Point | None = None
    up_basis: str = ""


def load_parts(config: WorldConfig) -> SceneContents:
    """Load or generate what `config` names."""
    path = Path(config.scene).expanduser()
    home = re.fullmatch(r"home:(\d{1,9})", config.scene)
    if config.scene and not home and path.suffix.lower() not in (".yaml", ".yml"):
        gaussians = load_gaussians(path, config.scale)
        T_world_file, basis = stand(path, gaussians, config)
        return SceneContents([Placed(gaussians, T_world_file)], [], up_basis=basis)
    if config.up or config.scale or config.transforms or config.floor is not None:
        raise SettingError(
            "up, floor, scale and transforms need a scene file. In a world file, set them per item."
        )
    if not config.scene:
        return SceneContents(*room.built_in(), room.START, room.TARGET)
    if home:
        return SceneContents(**vars(generate_home(int(home[1]))))
    parts, labels, rest = read_world_file(path)
    return SceneContents(parts, labels, rest.start, rest.target)


def load_world(config: WorldConfig, robot_radius_m: float = 0.2) -> World:
    """Load the parts, derive the grids, and place the robot."""
    contents = load_parts(config)
    start, target = (config.start, None) if config.start else (contents.start_deg, contents.target)
    if isinstance(target, str):
        instance = contents.labels.index(target) + 1
        x, y, z = (
            bounds([part for part in contents.parts if part.instance == instance]).mean(0).tolist()
        )
        target = (x, y, z)
    start = start and (start[0], start[1], math.radians(start[2]))
    world = build_world(
        contents.parts, contents.labels, start, target, config.robot_height_m, robot_radius_m
    )
    return dataclasses.replace(world, up_basis=contents.up_basis)


def build_world(
    parts: Sequence[Placed],
    labels: Sequence[str],
    start: tuple[float, float, float] | None,
    target: Point | None = None,
    robot_height_m: float = 1.0,
    robot_radius_m: float = 0.2,
) -> World:
    """Derive the grids from the Gaussians, and choose a start unless one is given."""
    corners = bounds(parts)
    is_object = np.ptp(corners[:, :2], axis=0).max() < _OBJECT_M
    blank = empty_grid(corners, _MARGIN_M)
    grid, laser_grid, found = _blocked(blank, blank, parts, robot_height_m, is_object)
    if is_object and not target:
        x, y, z = corners.mean(0).tolist()
        target = (x, y, z)
    if start is None:
        start = _beside(corners) if is_object else _roomiest(grid, found, target)
    if grid.clearance(start[:2]) < robot_radius_m:
        x, y, _ = _beside(corners) if is_object else _roomiest(grid, found, target)
        raise SceneError(
            f"At ({start[0]:.2f}, {start[1]:.2f}) the robot would touch something or stand "
            "outside the "
            f"scene. The most room is at start {x:.2f} {y:.2f} 0; see `focal scene info`."
        )
    floorless = None if is_object else _floorless(grid, found)
    return World(parts, labels, grid, laser_grid, start, target, "", robot_height_m, floorless)


def with_parts(world: World, parts: Sequence[Placed], labels: Sequence[str]) -> World:
    """Return a world that holds some more things."""
    grid, laser_grid, _ = _blocked(world.grid, world.laser_grid, parts, world.robot_height_m)
    both = {"parts": [*world.parts, *parts], "labels": [*world.labels, *labels]}
    return dataclasses.replace(world, grid=grid, laser_grid=laser_grid, **both)  # type: ignore[arg-type]


def _blocked(
    grid: OccupancyGrid,
    laser_grid: OccupancyGrid,
    parts: Sequence[Placed],
    robot_height_m: float,
    is_object: bool = False,
) -> tuple[OccupancyGrid, OccupancyGrid, list[Patches]]:
    found = [patches(part, -_STEP_M, max(robot_height_m, 2 * LASER_HEIGHT_M)) for part in parts]
    for part, surface in zip(parts, found, strict=True):
        lowest = -_STEP_M if part.instance or is_object else _STEP_M
        grid = with_obstacles(grid, surface, lowest, robot_height_m)
        laser_grid = with_obstacles(laser_grid, surface, _STEP_M, 2 * LASER_HEIGHT_M - _STEP_M)
    return grid, laser_grid, found


def _beside(corners: np.ndarray) -> tuple[float, float, float]:
    size = np.ptp(corners, axis=0)
    return float(corners[0, 0] - 0.7 - 0.6 * size.max()), float(corners[:, 1].mean()), 0.0


def _floor_cells(grid: OccupancyGrid, found: Sequence[Patches]) -> np.ndarray:
    floor = np.zeros(grid.cells.shape, np.float32)
    for surface in found:
        row, column, inside = grid.index(surface.points[surface.points[:, 2] < _STEP_M, :2])
        floor[row[inside], column[inside]] = 1
    return floor


def _floor_share(grid: OccupancyGrid, found: Sequence[Patches]) -> np.ndarray:
    """Return how much of the square metre round each cell has a floor."""
    metre = round(1 / grid.resolution_m)
    return np.asarray(ndimage.uniform_filter(_floor_cells(grid, found), metre))


def _floorless(grid: OccupancyGrid, found: Sequence[Patches]) -> np.ndarray:
    """Return the cells beyond the floor's edge. Beside an obstacle, it may just be hidden."""
    within = ndimage.grey_closing(_floor_cells(grid, found), round(1 / grid.resolution_m) + 1) > 0
    floored = (_floor_share(grid, found) > 0.2) & (within | (grid.clearance_m < _HIDDEN_M))
    return np.asarray(~ndimage.binary_fill_holes(floored))


def _roomiest(
    grid: OccupancyGrid, found: Sequence[Patches], target: Point | None
) -> tuple[float, float, float]:
    """Stand on well-captured floor, clear of things, and face the target or the nearby clutter."""
    points = np.concatenate([surface.points for surface in found])
    row, column, inside = grid.index(points[:, :2])
    metre = round(1 / grid.resolution_m)
    detail = np.zeros(grid.cells.shape, np.float32)
    np.add.at(detail, (row[inside], column[inside]), 1)
    detail = ndimage.uniform_filter(detail, 5 * metre).clip(0)
    merit = np.minimum(grid.clearance_m, 1.3) * (_floor_share(grid, found) + 0.01) * detail**0.25
    xy = grid.centre(*np.unravel_index(np.argmax(merit * (grid.clearance_m > 0.3)), merit.shape))
    offsets = np.array([target[:2]]) - xy if target else points[points[:, 2] > _STEP_M, :2] - xy
    angles, distances = np.arctan2(offsets[:, 1], offsets[:, 0]), np.hypot(*offsets.T)
    interest = np.select([distances < 1.5, distances < 4], [-3.0, 1.0])
    counts, edges = np.histogram(angles, 12, (-np.pi, np.pi), weights=interest)
    yaw = angles[0] if target else edges[counts.argmax()] + np.pi / 12
    return float(xy[0]), float(xy[1]), float(yaw)
