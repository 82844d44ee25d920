"""Says how fast the robot may drive, given what a scan shows of the way ahead."""

import math

import numpy as np

from focal_ros.geometry.poses import wrap
from focal_ros.geometry.robot import RobotConfig, Scan

_SIDE_ROOM_M = 0.02
_STOP_SHORT_M = 0.05
_REACTION_S = 0.25
_LARGEST_GAP = math.radians(12)
_WATCHED = math.radians(60)


def safe_speed(scan: Scan, heading: float, robot: RobotConfig) -> float:
    """Return the speed from which the robot can still stop, driving along `heading` (base frame).

    It is zero unless valid beams cover the directions that the footprint sweeps.
    """
    seen = np.sort(wrap(scan.angles[~np.isnan(scan.ranges_m)] - heading))
    edges = np.concatenate([[-_WATCHED], seen[abs(seen) < _WATCHED], [_WATCHED]])
    if np.diff(edges).max() > _LARGEST_GAP:
        return 0.0
    cos, sin = math.cos(heading), math.sin(heading)
    ahead, aside = (scan.hits() @ [[cos, -sin], [sin, cos]]).T
    radius = robot.radius_m + _SIDE_ROOM_M
    swept = (ahead > 0) & (abs(aside) < radius)
    free = (ahead[swept] - np.sqrt(radius**2 - aside[swept] ** 2)).min(initial=10.0) - _STOP_SHORT_M
    braking = robot.max_acceleration
    return braking * (math.sqrt(_REACTION_S**2 + 2 * max(free, 0) / braking) - _REACTION_S)
