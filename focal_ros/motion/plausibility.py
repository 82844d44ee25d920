"""Notices poses and range readings that arrive on time, but cannot be true."""

import math

import numpy as np

from focal_ros.errors import FocalError
from focal_ros.geometry.ranging import Reading
from focal_ros.geometry.robot import RobotConfig, Stance

_CORRECTION_M, _CORRECTION = 0.2, 0.3
"""A localiser may move the pose this far at once."""

_FASTEST, _FASTEST_TURN = 2.0, 4.0
"""In m/s and rad/s. Under Nav2 the robot's own limits do not apply."""

_SURE_SPEED, _SURE_TURN_RATE = 0.08, 0.35
"""Any base answers a command above one of these."""

_STANDING_START = 2.5


class PoseWatch:
    """Raises when the pose leaps, or stays put although the base is told to move."""

    def __init__(self, robot: RobotConfig, stale_s: float, stance: Stance, pose_s: float) -> None:
        self._robot, self._stale_s = robot, stale_s
        self._last, self._last_s = stance, pose_s
        self._changed_s, self._patience_s = pose_s, _STANDING_START * stale_s

    def check(self, stance: Stance, pose_s: float, speed: float, turn_rate: float) -> None:
        """Take a new pose, and the sizes of the command that the base has now."""
        robot, before, dt_s = self._robot, self._last, pose_s - self._last_s
        self._last, self._last_s = stance, pose_s
        base = displacement(before.T_world_base, stance.T_world_base)
        metres, angle = np.maximum(
            base, displacement(before.T_world_optical, stance.T_world_optical)
        )
        if (
            metres > _CORRECTION_M + max(_FASTEST, robot.max_speed) * dt_s
            or angle
            > _CORRECTION + max(_FASTEST_TURN, robot.max_turn_rate + robot.max_joint_speed) * dt_s
        ):
            raise FocalError(
                f"The pose in TF jumped by {metres:.2f} m and {math.degrees(angle):.0f} degrees. "
                "Localisation has failed, or two nodes publish the same transform."
            )
        if max(base) > 1e-6:
            self._changed_s, self._patience_s = pose_s, self._stale_s
        elif speed < min(_SURE_SPEED, robot.max_speed / 2) and turn_rate < _SURE_TURN_RATE:
            self._changed_s = pose_s
        elif pose_s - self._changed_s > self._patience_s - 1e-3:
            raise FocalError(
                "The pose in TF does not change although the base is told to move. "
                "Odometry is frozen, or something holds or overrides the base."
            )


def displacement(T_before: np.ndarray, T_after: np.ndarray) -> tuple[float, float]:
    """Return the distance and the angle between two poses."""
    change = T_after - T_before
    chord = float(np.linalg.norm(change[:3, :3])) / math.sqrt(8)
    return float(np.linalg.norm(change[:3, 3])), 2 * math.asin(min(chord, 1))


def is_repeat(reading: Reading, before: Reading) -> bool:
    """Tell whether a reading that any motion would change is, bit for bit, the one before."""
    ranges_m = reading.ranges_m
    if not np.array_equal(ranges_m, before.ranges_m, equal_nan=True):
        return False
    # A bare floor, or a scan that is clipped to one range, looks the same from everywhere.
    valid = np.isfinite(ranges_m)
    spread = ranges_m.max(-1, where=valid, initial=0) - ranges_m.min(-1, where=valid, initial=1e9)
    return bool((spread > 0.005).any())
