"""Rigs without ROS: the simulated robot, and a free camera."""

import dataclasses
import functools
import math
from collections.abc import Callable, Generator

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from focal_ros.geometry.poses import look_at, pose
from focal_ros.geometry.ranging import DepthView
from focal_ros.geometry.robot import Frame, Stance, Viewpoint
from focal_ros.motion.driver import Blocked, Driver
from focal_ros.motion.obstacles import Obstacles
from focal_ros.search.settings import SearchConfig
from focal_ros.search.space import FreeSpace, Ground, GroundSpace
from focal_ros.search.types import Interrupted, Outcome
from focal_ros.sim.simulator import Simulator, free_frames
from focal_ros.sim.world import World

_FRAME_M, _FRAME_ANGLE = 0.2, math.radians(20)
"""A frame is rendered on the way whenever the camera has moved or turned this far."""

_FRAME_S = 1 / 30


class SimulatedRig:
    """Drives a `Simulator` with the planner's own controller, as fast as it will go."""

    def __init__(self, simulator: Simulator, config: SearchConfig, use_map: bool = True) -> None:
        self.simulator, self._config = simulator, config
        self.obstacles = Obstacles()
        self.obstacles.map = simulator.world.map if use_map else None
        self.frame_spacing = 1.0
        """Renders fewer frames on the way if it is larger."""

        self.on_step: list[Callable[[], None]] = []
        self.on_frame: list[Callable[..., None]] = []
        self.restart_deadline()

    @property
    def travel_m(self) -> float:
        """See `Rig`."""
        return self.simulator.body.travel_m

    def restart_deadline(self, kind: str = "") -> None:
        """Give the next search, for a `kind` of goal, its full time."""
        self._allowed_s = self._config.allowed_s(kind)
        self._deadline_s = self._now_s + self._allowed_s

    def look(self) -> Frame:
        """See `Rig`."""
        settled_s = self._now_s + self._config.settle_s
        while self._now_s < settled_s or self.simulator.body.velocity.any():
            self._step()
        self.simulator.arrived()
        self.simulator.expose()
        while not (frames := [frame for frame in self._arrived() if frame.stamp_s >= settled_s]):
            self._step()
        return frames[-1]

    def space(self) -> GroundSpace:
        """See `Rig`."""
        simulator, stance = self.simulator, self.simulator.stance
        self.obstacles.add(simulator.scan(), stance.T_world_base, self._now_s)
        grid = self.obstacles.around(stance.xy, self._now_s)
        whole_map = functools.partial(self.obstacles.whole_map, stance.xy)
        return GroundSpace(simulator.robot, stance, simulator.camera, grid, whole_map)

    def travel(self, viewpoint: Viewpoint) -> Generator[Frame, None, None]:
        """See `Rig`."""
        simulator, body = self.simulator, self.simulator.body
        last = stance = simulator.stance
        driver = Driver(simulator.robot, self.obstacles, viewpoint, stance, self._now_s)
        try:
            while not (
                command := driver.step(stance, [scan := simulator.scan()], self._now_s)
            ).arrived:
                body.command_velocity(command.forward, command.leftward, command.turning)
                body.command_head(*command.head or body.head)
                if not body.velocity[:2].any():
                    self.obstacles.add(scan, stance.T_world_base, self._now_s)
                self._step()
                stance = simulator.stance
                if _frames_between(last, stance) >= self.frame_spacing:
                    last = stance
                    simulator.expose()
                yield from self._arrived()
        finally:
            body.command_velocity(0, 0, 0)
            body.command_head(*body.head)

    @property
    def _now_s(self) -> float:
        return self.simulator.body.time_s

    def _arrived(self) -> list[Frame]:
        frames: list[Frame] = list(self.simulator.arrived())
        for frame in frames:
            for callback in self.on_frame:
                callback(frame)
            if self.obstacles.map is None and frame.depth_m is not None:
                T_world_base = frame.stance.T_world_base
                T_base_optical = np.linalg.inv(T_world_base) @ frame.stance.T_world_optical
                height_m = self.simulator.world.robot_height_m
                view = DepthView.of(frame.depth_m, frame.camera, T_base_optical, height_m)
                self.obstacles.add(view, T_world_base, self._now_s)
        return frames

    def _step(self) -> None:
        if self._now_s >= self._deadline_s:
            allowed_s = self._allowed_s
            raise Interrupted(Outcome.DEADLINE, f"The deadline of {allowed_s:g} s has passed.")
        self.simulator.step()
        for callback in self.on_step:
            callback()


@dataclasses.dataclass
class FreeRig:
    """A camera with six degrees of freedom. It flies straight, and levels itself on the way."""

    simulator: Simulator
    """Lends its world, renderer and camera."""

    T_world_optical: np.ndarray
    travel_m: float = 0.0
    time_s: float = 0.0
    """Turning and looking take time too, so that no two frames share a stamp."""

    def look(self) -> Frame:
        """See `Rig`."""
        simulator, stamp_s = self.simulator, self.time_s
        self.time_s += _FRAME_S
        return free_frames(simulator.renderer, [self.T_world_optical], simulator.camera, stamp_s)[0]

    def space(self) -> FreeSpace:
        """See `Rig`."""
        stance = Stance.floating(self.T_world_optical)
        world = self.simulator.world
        ground = Ground(world.map, whole_map=lambda: world.map)
        return FreeSpace(stance, functools.partial(_can_fly, world, stance.eye), ground=ground)

    def travel(self, viewpoint: Viewpoint) -> Generator[Frame, None, None]:
        """See `Rig`."""
        start, end = self.T_world_optical, look_at(viewpoint.eye, viewpoint.gaze)
        if not _can_fly(self.simulator.world, start[:3, 3], end[None, :3, 3])[0]:
            raise Blocked("Something is in the way.")
        frames = _frames_between(Stance.floating(start), Stance.floating(end))
        steps = math.ceil(frames / 2) or 1
        turning = Slerp([0, steps], Rotation.from_matrix([start[:3, :3], end[:3, :3]]))
        stride = (end[:3, 3] - start[:3, 3]) / steps
        for step in range(1, steps + 1):
            self.T_world_optical = pose(turning(step).as_matrix(), start[:3, 3] + step * stride)
            self.travel_m += float(np.linalg.norm(stride))
            self.time_s += frames / steps * _FRAME_M / FreeSpace.speed
            if step < steps:
                yield self.look()


def _frames_between(a: Stance, b: Stance) -> float:
    angle = math.acos(min(max(a.forward @ b.forward, -1), 1))
    return max(float(np.linalg.norm(a.eye - b.eye)) / _FRAME_M, angle / _FRAME_ANGLE)


def _can_fly(world: World, start: np.ndarray, eyes: np.ndarray) -> np.ndarray:
    """Allow straight lines that pass over no obstacle and end between knee and head height."""
    lines = start + np.linspace(0.1, 1, 40)[:, None, None] * (eyes - start)
    clear = world.grid.clearance(lines[..., :2]).min(0) > 0.1
    stays = np.linalg.norm(eyes - start, axis=1) < 1e-6
    return np.asarray(stays | (clear & (eyes[:, 2] > 0.3) & (eyes[:, 2] < 2.0)))
