"""The simulated robot's motion: limits, collisions and odometry."""

import math

import numpy as np

from focal_ros.geometry.grid import OccupancyGrid
from focal_ros.geometry.poses import T_BODY_OPTICAL, bearing, planar_pose, pose, turn, wrap
from focal_ros.geometry.robot import RobotConfig, Stance
from focal_ros.sim.settings import SensorConfig
from focal_ros.sim.world import World

COMMAND_TIMEOUT_S = 0.5
"""Like a real base, it stops when velocity commands cease."""

_TURN_ACCELERATION = 4.0


class Body:
    """A base with a head. `place` is the truth and `odometry` the belief, each as x, y and yaw."""

    def __init__(self, world: World, robot: RobotConfig, sensors: SensorConfig) -> None:
        self._grid: OccupancyGrid = world.grid
        self._robot, self._sensors = robot, sensors
        self._random = np.random.default_rng([sensors.seed, 1])
        self.time_s = self.travel_m = 0.0
        self.place, self.odometry = np.array(world.start), np.array(world.start)
        self.velocity = np.zeros(3)
        """Forward, leftward and turning speed."""

        self.head = np.zeros(2)
        """Pan to the left and tilt downwards, in radians."""

        self.collisions, self.touching = 0, False
        self._wanted, self._commanded_s = np.zeros(3), 0.0
        if world.target:
            yaw, tilt = bearing(np.subtract(world.target, self.stance(self.place).eye))
            pan = wrap(yaw - world.start[2]) if robot.pan_tilt else 0.0
            self.head[:] = robot.within_head_limits(pan, tilt)
        self._wanted_head = self.head.copy()

    def command_velocity(self, forward: float, leftward: float, turning: float) -> None:
        """Ask for a velocity; one that is not finite means stop."""
        robot, wanted = self._robot, np.array([forward, leftward, turning], float)
        if robot.drive == "none" or not np.isfinite(wanted).all():
            wanted[:] = 0
        wanted[1] *= robot.drive == "holonomic"
        wanted[:2] *= robot.max_speed / max(math.hypot(*wanted[:2]), robot.max_speed)
        wanted[2] = np.clip(wanted[2], -robot.max_turn_rate, robot.max_turn_rate)
        self._wanted, self._commanded_s = wanted, self.time_s

    def command_head(self, pan: float, tilt: float) -> None:
        """Ask for joint angles; ones that are not finite are ignored."""
        if self._robot.pan_tilt and math.isfinite(pan + tilt):
            self._wanted_head = np.array(self._robot.within_head_limits(pan, tilt))

    def step(self, dt_s: float) -> None:
        """Advance time. A step that would push into an obstacle is not taken."""
        robot = self._robot
        self.time_s += dt_s
        fresh = self.time_s - self._commanded_s <= COMMAND_TIMEOUT_S
        change = self._wanted * fresh - self.velocity
        most = robot.max_acceleration * dt_s
        change[:2] *= most / max(math.hypot(*change[:2]), most)
        change[2] = min(max(change[2], -_TURN_ACCELERATION * dt_s), _TURN_ACCELERATION * dt_s)
        self.velocity = self.velocity + change
        most = robot.max_joint_speed * dt_s
        self.head = self.head + (self._wanted_head - self.head).clip(-most, most)

        motion = self.velocity * dt_s
        if motion[:2].any():
            here, there = self._grid.clearance([self.place[:2], _advance(self.place, motion)[:2]])
            blocked = bool(there < min(here, robot.radius_m))
            self.collisions += blocked and not self.touching
            self.touching = blocked or (self.touching and bool(there < robot.radius_m + 0.02))
            if blocked:
                self.velocity[:2] = motion[:2] = 0
        distance = math.hypot(*motion[:2])
        self.place, self.travel_m = _advance(self.place, motion), self.travel_m + distance
        spread = self._sensors.odometry_drift * np.sqrt(
            [distance, distance, distance + abs(motion[2])]
        )
        self.odometry = _advance(self.odometry, motion + spread * self._random.standard_normal(3))
        if reach := self._sensors.localiser_m:
            error = self.odometry - self.place
            error[2] = wrap(error[2])
            self.odometry = self.place + error * math.exp(-(distance + abs(motion[2])) / reach)

    @property
    def T_base_camera(self) -> np.ndarray:
        """The pose of the camera's body frame on the base."""
        return pose(turn(0, self.head[1], self.head[0]), (0, 0, self._sensors.camera_height_m))

    def stance(self, place: np.ndarray) -> Stance:
        """Return the poses that follow from `self.place` or `self.odometry`."""
        T_world_base = planar_pose(*place)
        return Stance(T_world_base, T_world_base @ self.T_base_camera @ T_BODY_OPTICAL)


def _advance(place: np.ndarray, motion: np.ndarray) -> np.ndarray:
    heading = place[2] + motion[2] / 2
    cos, sin = math.cos(heading), math.sin(heading)
    x = place[0] + cos * motion[0] - sin * motion[1]
    y = place[1] + sin * motion[0] + cos * motion[1]
    return np.array([x, y, wrap(place[2] + motion[2])])
