"""A robot in a world, with its camera and laser."""

import collections
import dataclasses
import math
from collections.abc import Sequence

import cv2
import numpy as np

from focal_ros.corruption_names import CORRUPTIONS
from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.poses import pose, transform, turn
from focal_ros.geometry.ranging import Scan
from focal_ros.geometry.robot import Frame, RobotConfig, Stance
from focal_ros.runtime.lanes import kernel
from focal_ros.sim.body import Body
from focal_ros.sim.corruptions import corrupt
from focal_ros.sim.sensor_faults import measured_depth, photographed
from focal_ros.sim.settings import SensorConfig
from focal_ros.sim.world import World
from focal_ros.splats.render import Renderer, make_renderer

STEP_S = 0.05
BACKGROUND = (0.5, 0.5, 0.5)
LASER_RANGE_M = 8.0
LASER_ANGLES = np.linspace(-np.pi, np.pi, 360, endpoint=False)

_MOST_BLUR_RENDERS = 12
_HAZE_M = (0.08, 0.3)
_SWAY_HZ, _SWAY_FADES_S = 2.7, 0.5


@dataclasses.dataclass(frozen=True, eq=False)
class Capture(Frame):
    """A frame with its instance mask. Its stance is what odometry believed."""

    instance: np.ndarray


class Simulator:
    """Steps only when asked, so it runs as fast as its caller does."""

    def __init__(
        self,
        world: World,
        robot: RobotConfig,
        sensors: SensorConfig,
        renderer: Renderer | None = None,
    ) -> None:
        self.world, self.robot = world, robot
        self.sensors = sensors
        """May be replaced between frames, to change corruption or lighting."""

        self.body = Body(world, robot, sensors)
        self.renderer = renderer or make_renderer(world.parts, sensors.device)
        self.camera = Pinhole.with_fov(sensors.width, sensors.height, sensors.fov_deg)
        self._driven_s = -math.inf
        self._trail = collections.deque([(0.0, self._true_pose())], maxlen=256)
        self._on_the_way: collections.deque[Capture] = collections.deque()

    @property
    def stance(self) -> Stance:
        """Where the robot believes that it is."""
        return self.body.stance(self.body.odometry)

    @property
    def corruption(self) -> tuple[str, int]:
        """What degrades the camera now, and its severity."""
        sensors = self.sensors
        if not sensors.corruption_period_s:
            return sensors.corruption, sensors.severity
        period = int(self.body.time_s / sensors.corruption_period_s)
        random = np.random.default_rng([sensors.seed, 4, period])
        severity = np.clip(sensors.severity + random.integers(-1, 2), 1, 5)
        return CORRUPTIONS[random.integers(len(CORRUPTIONS))], int(severity)

    def step(self) -> None:
        """Advance time by `STEP_S`."""
        self.body.step(STEP_S)
        if self.body.velocity.any():
            self._driven_s = self.body.time_s
        self._trail.append((self.body.time_s, self._true_pose()))

    def expose(self) -> None:
        """Take a frame now; `arrived` hands it over after the latency."""
        self._on_the_way.append(self.capture())

    def arrived(self) -> list[Capture]:
        """Return the frames whose latency has passed."""
        frames, now = [], self.body.time_s + 1e-9
        while self._on_the_way and self._on_the_way[0].stamp_s + self.sensors.latency_s <= now:
            frames.append(self._on_the_way.popleft())
        return frames

    def capture(self) -> Capture:
        """Render what the camera sees now."""
        sensors, now = self.sensors, self.body.time_s
        random = np.random.default_rng([sensors.seed, 2, round(now * 1000)])
        views = self.renderer.render(
            self._true_pose()[None], self.camera, BACKGROUND, geometry=True
        )
        assert views.depth_m is not None and views.instance is not None
        rgb, depth = views.rgb[0], views.depth_m[0]
        if len(earlier := self._poses_during_exposure(depth)):
            total = (
                self.renderer.render(earlier, self.camera, BACKGROUND).rgb.sum(0, np.uint16) + rgb
            )
            rgb = ((total + len(earlier) // 2) // (len(earlier) + 1)).astype(np.uint8)
        phase = np.random.default_rng([sensors.seed, 3]).uniform(0, math.tau, 2)
        swing = np.sin(now * np.array([0.31, 0.83]) + phase) @ (0.7, 0.3)
        if (gain := sensors.lighting * max(1 + sensors.lighting_swing * swing, 0)) != 1:
            rgb = (np.arange(256) * gain).round().clip(0, 255).astype(np.uint8)[rgb]
        if sensors.pixel_noise:
            grain = sensors.pixel_noise * random.standard_normal(rgb.shape, np.float32)
            rgb = cv2.add(rgb, grain, dtype=cv2.CV_8U)
        rgb = photographed(rgb, sensors, self.camera, self._true_pose(), random)
        rgb = corrupt(rgb, *self.corruption, int(random.integers(2**31)))
        measured = None
        if sensors.depth_camera:
            self._clear_haze(depth)
            measured = measured_depth(depth, views.rgb[0], sensors, self.camera, random)
        return Capture(now, rgb, measured, self.camera, self.stance, views.instance[0])

    def scan(self) -> Scan:
        """Sweep the laser, which sits on the base's axis."""
        grid, (x, y, yaw) = self.world.laser_grid, self.body.place
        origin = (np.array([x, y]) - grid.origin) / grid.resolution_m
        cells = _cast(grid.occupied, origin, LASER_ANGLES + yaw, LASER_RANGE_M / grid.resolution_m)
        return Scan(cells * grid.resolution_m, LASER_ANGLES)

    def _clear_haze(self, depth_m: np.ndarray) -> None:
        """Press down the wisps over a captured floor, which the robot's body passes through."""
        camera, T, grid = self.camera, self._true_pose(), self.world.grid
        rows, columns = np.ogrid[: camera.height, : camera.width]
        x, y = (columns - camera.cx) / camera.fx, (rows - camera.cy) / camera.fy
        fall = -(np.float32(T[2, 0] * x) + np.float32(T[2, 1] * y + T[2, 2]))
        height_m = np.float32(T[2, 3]) - fall * depth_m
        row, column = np.nonzero((height_m > _HAZE_M[0]) & (height_m < _HAZE_M[1]) & (fall > 0.05))
        rays = np.column_stack([x[0, column], y[row, 0], np.ones(len(row))])
        cells = grid.index(transform(T, rays * depth_m[row, column, None])[:, :2])[:2]
        row, column = (each[grid.clearance_m[cells] > 0.1] for each in (row, column))
        depth_m[row, column] = (T[2, 3] - _HAZE_M[0]) / fall[row, column]

    def _true_pose(self) -> np.ndarray:
        now, sensors = self.body.time_s, self.sensors
        sway = math.sin(math.tau * _SWAY_HZ * now) * math.exp(
            (self._driven_s - now) / _SWAY_FADES_S
        )
        nod = math.radians(sensors.sway_deg) * sway
        twist = pose(turn(nod, 0, math.radians(sensors.camera_roll_deg)))
        return self.body.stance(self.body.place).T_world_optical @ twist

    def _poses_during_exposure(self, depth_m: np.ndarray) -> np.ndarray:
        """Return earlier poses about two pixels apart; none if the camera stood still."""
        if not self.sensors.exposure_s:
            return np.empty((0, 4, 4))
        times, poses = map(np.array, zip(*self._trail, strict=True))

        def at(moments: np.ndarray) -> np.ndarray:
            blended = [np.interp(moments, times, column) for column in poses.reshape(-1, 16).T]
            return np.stack(blended, -1).reshape(-1, 4, 4)

        opened = times[-1] - self.sensors.exposure_s
        change = at(np.array([opened]))[0] - poses[-1]
        near_m = np.quantile(np.nan_to_num(depth_m[::16, ::16], nan=100.0), 0.2)
        streak_px = self.camera.fx * (
            np.linalg.norm(change[:3, 2]) + np.linalg.norm(change[:3, 3]) / near_m
        )
        return at(
            np.linspace(
                opened, times[-1], min(int(streak_px / 2), _MOST_BLUR_RENDERS), endpoint=False
            )
        )


def free_frames(
    renderer: Renderer, poses: Sequence[np.ndarray], camera: Pinhole, stamp_s: float = 0.0
) -> list[Frame]:
    """Return what a perfect RGB-D camera with no robot under it sees from each pose."""
    views = renderer.render(np.array(poses), camera, BACKGROUND, geometry=True)
    assert views.depth_m is not None
    seen = zip(views.rgb, views.depth_m, poses, strict=True)
    return [Frame(stamp_s, rgb, depth, camera, Stance.floating(T)) for rgb, depth, T in seen]


@kernel
def _cast(occupied: np.ndarray, origin: np.ndarray, angles: np.ndarray, reach: float) -> np.ndarray:
    """Return each ray's distance to an occupied cell, in cells; infinity if there is none."""
    ranges = np.full(len(angles), np.inf)
    for ray in range(len(angles)):
        dx, dy = np.cos(angles[ray]), np.sin(angles[ray])
        for step in range(int(4 * reach)):
            x, y = origin[0] + dx * step / 4, origin[1] + dy * step / 4
            if not (0 <= x < occupied.shape[1] and 0 <= y < occupied.shape[0]):
                break
            if occupied[int(y), int(x)]:
                ranges[ray] = step / 4
                break
    return ranges
