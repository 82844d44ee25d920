"""Steers the base and the head to one viewpoint."""

import cmath
import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from focal_ros.errors import FocalError
from focal_ros.geometry.poses import bearing, wrap
from focal_ros.geometry.ranging import LOWEST_M, Reading
from focal_ros.geometry.robot import RobotConfig, Stance, Viewpoint
from focal_ros.motion.guard import safe_speed
from focal_ros.motion.obstacles import Obstacles
from focal_ros.motion.paths import Paths

STAY_M = 0.08
"""A viewpoint this close to the camera needs no driving."""

_ARRIVED_M = 0.04
_AIMED = math.radians(1.5)
_LOOK_AHEAD_M = 0.2
_WATCHED_M = 0.55
_TURN_FIRST = math.radians(30)
_PATIENCE_S = 2.0
_REPLANS = 2


class Blocked(FocalError):
    """A viewpoint cannot be reached."""


@dataclasses.dataclass(frozen=True)
class Command:
    """A velocity in the base frame, and the camera's wanted pan and tilt if it has a head."""

    forward: float
    leftward: float
    turning: float
    head: tuple[float, float] | None
    arrived: bool = False


def base_xy(stance: Stance, eye_xy: np.ndarray, gaze: np.ndarray) -> np.ndarray:
    """Return where the base stands for the camera to be at `eye_xy`, when it faces `gaze`."""
    mount = stance.T_world_base[:2, :2].T @ (stance.eye[:2] - stance.xy)
    direction = gaze[..., :2] - eye_xy
    facing = np.exp(1j * np.arctan2(direction[..., 1], direction[..., 0])) * complex(*mount)
    return np.asarray(eye_xy - np.stack([facing.real, facing.imag], -1))


def aim(robot: RobotConfig, stance: Stance, gaze: np.ndarray) -> tuple[tuple[float, float], float]:
    """Return the pan and tilt that face `gaze` best, and the turn that is left for the base."""
    yaw, tilt = bearing(gaze - stance.eye)
    pan = float(wrap(yaw - stance.yaw))
    head = robot.within_head_limits(pan, float(tilt)) if robot.pan_tilt else stance.head
    return head, float(wrap(pan - head[0]))


def is_aimed(stance: Stance, head: tuple[float, float]) -> bool:
    """Tell whether the camera has reached a pan and tilt."""
    return bool(abs(np.subtract(head, stance.head)).max() < _AIMED)


class Driver:
    """Call `step` with each new pose until it arrives or raises `Blocked`.

    The head follows the gaze point all the way, so frames taken while driving show the target.
    A robot whose only range sensor is on the head looks ahead instead, at `watched_floor_m`: the
    floor's height in the base frame.
    """

    def __init__(
        self,
        robot: RobotConfig,
        obstacles: Obstacles,
        viewpoint: Viewpoint,
        stance: Stance,
        now_s: float,
        watched_floor_m: float | None = None,
    ) -> None:
        self._robot, self._obstacles, self._floor_m = robot, obstacles, watched_floor_m
        eye, self._gaze = np.array(viewpoint.eye), np.array(viewpoint.gaze)
        if not np.isfinite([eye, self._gaze]).all():
            raise Blocked("The viewpoint is not finite.")
        self._goal = base_xy(stance, eye[:2], self._gaze)
        self.path = np.empty((0, 2))
        if np.linalg.norm(eye[:2] - stance.eye[:2]) > STAY_M:
            if robot.drive == "none":
                raise Blocked("The viewpoint needs driving, but the base is fixed.")
            self._plan(stance, now_s)
        self._replans = 0
        self._velocity, self._turning, self._last_s = 0j, 0.0, now_s
        self._progress_s, self._progress_stance = now_s, stance

    def step(self, stance: Stance, readings: Sequence[Reading], now_s: float) -> Command:
        """Return the next command. Without readings the base turns but never drives."""
        dt_s, self._last_s = min(max(now_s - self._last_s, 0), 0.2), now_s
        self._check_progress(stance, now_s)
        if len(self.path) and np.linalg.norm(self._goal - stance.xy) < _ARRIVED_M:
            self.path = np.empty((0, 2))
        robot, gaze = self._robot, self._gaze
        offset = self._carrot(stance.xy) - stance.xy if len(self.path) else None
        if offset is not None and self._floor_m is not None:
            ahead = offset / (np.linalg.norm(offset) + 1e-9) * (robot.radius_m + _WATCHED_M)
            gaze = stance.T_world_base[:3, 3] + (*ahead, self._floor_m + LOWEST_M)
        head, unaimed = aim(robot, stance, gaze)
        sent = head if robot.pan_tilt else None
        if offset is not None:
            return Command(*self._drive(stance, offset, readings, dt_s, unaimed), sent)
        if abs(unaimed) > _AIMED and robot.drive != "none":
            return Command(0.0, 0.0, self._turn(unaimed, dt_s), sent)
        return Command(0.0, 0.0, self._turn(0, dt_s), sent, is_aimed(stance, head))

    def _plan(self, stance: Stance, now_s: float) -> None:
        path = Paths(self._obstacles.around(stance.xy, now_s), stance.xy, self._robot.radius_m).to(
            self._goal
        )
        if path is None:
            raise Blocked(f"No free path leads to ({self._goal[0]:.2f}, {self._goal[1]:.2f}).")
        self.path = path

    def _check_progress(self, stance: Stance, now_s: float) -> None:
        before = self._progress_stance
        changes = (
            stance.T_world_base - before.T_world_base,
            stance.T_world_optical - before.T_world_optical,
        )
        if np.abs(changes).max() > 0.03:
            self._progress_s, self._progress_stance = now_s, stance
        elif now_s - self._progress_s > _PATIENCE_S:
            if self._replans == _REPLANS or not len(self.path):
                raise Blocked(
                    "The robot has stopped making progress: something is in the way, "
                    "or it ignores commands."
                )
            self._replans, self._progress_s = self._replans + 1, now_s
            self._plan(stance, now_s)

    def _drive(
        self,
        stance: Stance,
        offset: np.ndarray,
        readings: Sequence[Reading],
        dt_s: float,
        unaimed: float,
    ) -> tuple[float, float, float]:
        robot = self._robot
        off_course = float(wrap(math.atan2(offset[1], offset[0]) - stance.yaw))
        heading = off_course if robot.drive == "holonomic" else 0.0
        remaining = float(np.linalg.norm(self._goal - stance.xy))
        speed = min(
            robot.max_speed * max(1 - ((off_course - heading) / _TURN_FIRST) ** 2, 0),
            math.sqrt(robot.max_acceleration * remaining),
            2.5 * remaining,
        )
        change, most = cmath.rect(speed, heading) - self._velocity, robot.max_acceleration * dt_s
        velocity = self._velocity + change * min(most / (abs(change) + 1e-12), 1)
        # Only the guard may brake harder than the limit.
        remembered = self._obstacles.seen_by_depth(stance)
        safe = safe_speed(
            readings, cmath.phase(velocity) if velocity else heading, robot, remembered
        )
        self._velocity = velocity * min(safe / (abs(velocity) + 1e-12), 1)
        turning = self._turn(unaimed if robot.drive == "holonomic" else off_course, dt_s)
        return self._velocity.real, self._velocity.imag, turning

    def _carrot(self, xy: np.ndarray) -> np.ndarray:
        """Return the point a little further along the path than the robot is."""
        while True:
            start, end = self.path[:2]
            length = np.linalg.norm(end - start) + 1e-9
            along = max((xy - start) @ (end - start) / length, 0)
            if len(self.path) == 2 or along < length - _LOOK_AHEAD_M / 3:
                return np.asarray(start + (end - start) * min((along + _LOOK_AHEAD_M) / length, 1))
            self.path = self.path[1:]

    def _turn(self, error: float, dt_s: float) -> float:
        acceleration = self._robot.max_turn_acceleration
        rate = min(3 * abs(error), self._robot.max_turn_rate, math.sqrt(acceleration * abs(error)))
        most = acceleration * dt_s
        self._turning += min(max(math.copysign(rate, error) - self._turning, -most), most)
        return self._turning
