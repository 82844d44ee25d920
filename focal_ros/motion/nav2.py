"""What to ask of Nav2, and what to make of its answers. Points are (x, y) in the world frame.

Nav2's controller stops as soon as the base is within its tolerance of the goal, which is 0.25 m
and 0.25 rad as shipped. So each goal lies that far past the pose that is wanted.
"""

import dataclasses
import math

import numpy as np

from focal_ros.errors import FocalError
from focal_ros.geometry.poses import wrap
from focal_ros.motion.driver import STAY_M, Blocked

NEAR_M = 0.15
"""A drive has arrived if it ends this close to where the base should stand."""

_TRACKING_M = 0.05
"""How far the base may stray from a path, or roll past its place."""

_OFF_START_M = 0.5
_STEP_M = 0.01
_WELL_AIMED, _BADLY_AIMED = math.radians(4), math.radians(20)
_REAIMS = 2

# The codes of `FollowPath` and `ComputePathToPose` from Jazzy on. Humble gives none.
_FAULTS = {
    100: "UNKNOWN; check nav2_goal_checker_id and nav2_progress_checker_id",
    101: "INVALID_CONTROLLER; check nav2_controller_id",
    102: "TF_ERROR",
    103: "INVALID_PATH",
    107: "CONTROLLER_TIMED_OUT; its costmap is not being updated",
    200: "UNKNOWN",
    201: "INVALID_PLANNER; check nav2_planner_id",
    202: "TF_ERROR; check that Nav2 knows world_frame",
    203: "START_OUTSIDE_MAP",
    205: "START_OCCUPIED",
}
_OBSTRUCTIONS = {
    104: "PATIENCE_EXCEEDED",
    105: "FAILED_TO_MAKE_PROGRESS",
    106: "NO_VALID_CONTROL",
    204: "GOAL_OUTSIDE_MAP",
    206: "GOAL_OCCUPIED",
    207: "TIMEOUT",
    208: "NO_VALID_PATH",
}


def failure(what: str, code: int, text: str = "") -> FocalError:
    """Return the error for a goal that Nav2 aborted: `Blocked` if another viewpoint may work."""
    if not code:
        return Blocked(f"{what}, and gives no reason. See its log.")
    name = _OBSTRUCTIONS.get(code) or _FAULTS.get(code, "see its log")
    kind = Blocked if code in _OBSTRUCTIONS else FocalError
    return kind(f"{what}: error {code} ({name}). {text}")


@dataclasses.dataclass(frozen=True, eq=False)
class Drive:
    """One drive of the base. A path is (N, 2), as Nav2's planner returned it."""

    start_xy: np.ndarray
    wanted_xy: np.ndarray
    tolerance_m: float
    """Of Nav2's goal checker."""

    max_path_m: float
    fence: tuple[np.ndarray, float]
    """A centre, and how far from it the base may go."""

    def check_path(self, path: np.ndarray) -> None:
        """Raise `FocalError` for a path that makes no sense, and `Blocked` for one too long."""
        if not np.isfinite(path).all():
            raise FocalError("Nav2's path is not finite.")
        if (gap_m := math.dist(path[0], self.start_xy)) > _OFF_START_M:
            raise FocalError(f"Nav2's path starts {gap_m:.1f} m from the robot. Check base_frame.")
        if (length_m := _lengths_m(self._from_start(path))[-1]) > self.max_path_m:
            raise Blocked(f"Nav2's path is {length_m:.1f} m long, which is over max_path_m.")
        centre, reach_m = self.fence
        reach_m = max(reach_m - _TRACKING_M, math.dist(self.start_xy, centre) + _STEP_M)
        if np.linalg.norm(path - centre, axis=1).max() > reach_m:
            raise Blocked("Nav2's path goes further from the start than max_distance_m.")

    def goals_beyond(self, path: np.ndarray) -> list[np.ndarray]:
        """Given the path to `wanted_xy`, return goals that would stop the base there, best first.

        The second needs less room. There are none if the tolerance is too small to matter.
        """
        if (short_m := math.dist(path[-1], self.wanted_xy)) > NEAR_M:
            raise Blocked(f"Nav2's path ends {short_m:.2f} m short of the viewpoint.")
        if self.tolerance_m <= _TRACKING_M:
            return []
        way = self.wanted_xy - self.stop_xy(path)
        way = way / max(np.linalg.norm(way), 1e-9)
        reaches_m = (self.tolerance_m, max(self.tolerance_m - 0.8 * self._allowed_m, 0))
        return [self.wanted_xy + reach_m * way for reach_m in reaches_m]

    def stop_xy(self, path: np.ndarray) -> np.ndarray:
        """Return where the controller will stop: the first point within tolerance of the end."""
        corners = self._from_start(path)
        lengths_m = _lengths_m(corners)
        along_m = np.append(np.arange(0, lengths_m[-1], _STEP_M), lengths_m[-1])
        points = np.column_stack([np.interp(along_m, lengths_m, each) for each in corners.T])
        within = np.linalg.norm(points - path[-1], axis=1) <= self.tolerance_m + 1e-9
        return np.asarray(points[within.argmax()])

    def check_stop(self, path: np.ndarray) -> None:
        """Raise `Blocked` unless following `path` would leave the base near `wanted_xy`."""
        if (miss_m := math.dist(self.stop_xy(path), self.wanted_xy)) > self._allowed_m:
            raise Blocked(f"Nav2 would stop {miss_m:.2f} m from the viewpoint.")

    def overshoots(self, xy: np.ndarray, path: np.ndarray) -> bool:
        """Tell whether the base at `xy` has gone on past the place where it should have stopped."""
        return math.dist(xy, path[-1]) < math.dist(self.wanted_xy, path[-1]) - _TRACKING_M

    def check_arrival(self, xy: np.ndarray) -> None:
        """Raise `Blocked` unless the base at `xy` has arrived."""
        miss_m = math.dist(xy, self.wanted_xy)
        if miss_m > NEAR_M or math.dist(xy, self.start_xy) < STAY_M / 4:
            raise Blocked(
                f"Nav2 stopped {miss_m:.2f} m from the viewpoint. "
                "Check that nav2_xy_tolerance is its goal checker's."
            )

    @property
    def _allowed_m(self) -> float:
        return min(NEAR_M, math.dist(self.start_xy, self.wanted_xy) / 2)

    def _from_start(self, path: np.ndarray) -> np.ndarray:
        return np.vstack([self.start_xy, path])


class Reaiming:
    """Headings to ask for, until the base faces the way that is wanted."""

    def __init__(self, tolerance: float) -> None:
        self._tolerance, self._asked = tolerance, list[float]()

    def next_yaw(self, yaw: float, unaimed: float) -> float | None:
        """Given the base's heading and the turn that is left, return a goal; None if it is done."""
        if abs(unaimed) <= _WELL_AIMED:
            return None
        if len(self._asked) == _REAIMS:
            if abs(unaimed) > _BADLY_AIMED:
                raise Blocked(f"Nav2 leaves the base {math.degrees(abs(unaimed)):.0f} degrees off.")
            return None
        # After one turn it is known how far short the controller really stops.
        slack = abs(wrap(self._asked[-1] - yaw)) if self._asked else self._tolerance
        # More than half a turn would be made the other way round.
        self._asked.append(yaw + math.copysign(min(abs(unaimed) + slack, 3.1), unaimed))
        return self._asked[-1]


def _lengths_m(points: np.ndarray) -> np.ndarray:
    return np.append(0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum())
