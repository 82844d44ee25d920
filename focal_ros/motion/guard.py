"""Says how fast the robot may drive, given what its sensors show of the way ahead."""

import math
from collections.abc import Sequence

import numpy as np

from focal_ros.geometry.ranging import LOWEST_M, Reading
from focal_ros.geometry.robot import RobotConfig

_SIDE_ROOM_M = 0.02
_STOP_SHORT_M = 0.05
_REACTION_S = 0.25
_ROW_M, _COLUMNS = 0.04, 11


def safe_speed(
    readings: Sequence[Reading],
    heading: float,
    robot: RobotConfig,
    remembered: np.ndarray | None = None,
) -> float:
    """Return the speed from which the robot can still stop, driving along `heading` (base frame).

    The way ends at the first thing that any reading hits, or that is `remembered`, and at the first
    place that the first reading does not show to be free.
    """
    if not readings:
        return 0.0
    cos, sin = math.cos(heading), math.sin(heading)
    axes, radius = np.array([[cos, -sin], [sin, cos]]), robot.radius_m + _SIDE_ROOM_M
    hits = [reading.hits[:, :2] for reading in readings]
    ahead, aside = (np.vstack(hits if remembered is None else [*hits, remembered]) @ axes).T
    swept = (ahead > 0) & (abs(aside) < radius)
    free = (ahead[swept] - np.sqrt(radius**2 - aside[swept] ** 2)).min(initial=np.inf)

    braking = robot.max_acceleration
    reaction_s = _REACTION_S + max(reading.age_s for reading in readings)
    needed = robot.max_speed * (reaction_s + robot.max_speed / (2 * braking)) + _STOP_SHORT_M
    free = min(free, _seen_m(readings[0], axes, robot.radius_m, needed)) - _STOP_SHORT_M
    return braking * (math.sqrt(reaction_s**2 + 2 * max(free, 0) / braking) - reaction_s)


def _seen_m(reading: Reading, axes: np.ndarray, radius_m: float, needed_m: float) -> float:
    """Return how far the front of the footprint can advance through places that are seen."""
    advances = np.arange(_ROW_M, needed_m + 3 * _ROW_M, _ROW_M)
    aside = np.linspace(-0.95, 0.95, _COLUMNS) * radius_m
    front = radius_m + reading.blind_m if reading.blind_m else np.sqrt(radius_m**2 - aside**2)
    ahead, aside = np.broadcast_arrays(advances[:, None] + front, aside)
    xy = np.column_stack([ahead.ravel(), aside.ravel()]) @ axes.T
    seen = reading.sees_through(np.column_stack([xy, np.full(len(xy), LOWEST_M)]))
    return _ROW_M * float(np.cumprod(seen.reshape(ahead.shape).all(1)).sum())
