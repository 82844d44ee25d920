"""Moves through Nav2's planner and controller servers.

Its navigator is left out, so no recovery runs and a behaviour tree can call `FindView` itself.
"""

import math
import time
from collections.abc import Callable, Generator

import numpy as np
from nav_msgs.msg import Path

from focal_ros.errors import FocalError
from focal_ros.geometry.poses import planar_pose, transform, wrap
from focal_ros.geometry.robot import RobotConfig, Stance, Viewpoint
from focal_ros.geometry.transforms import TransformTree
from focal_ros.motion.driver import STAY_M, Blocked, aim, base_xy, is_aimed
from focal_ros.motion.nav2 import Drive, Reaiming
from focal_ros.nodes.base import BaseNode
from focal_ros.nodes.driving.head import Head
from focal_ros.nodes.driving.nav2_servers import ANSWER_S, BUSY_S, Call, Nav2
from focal_ros.nodes.settings import FramesConfig, Nav2Config, NodeConfig
from focal_ros.recordings import messages

_PLANNING_S, _HEAD_S = 10.0, 5.0
_STUCK_S = 15.0
"""Longer than Nav2's own progress checker waits, as shipped."""

Steps = Generator[None, None, None]
"""Yields to wait for the next pose."""


class Nav2Mover:
    """Plans, checks the path, follows it, and then corrects the aim."""

    def __init__(
        self,
        node: BaseNode,
        nav2: Nav2,
        tree: TransformTree,
        head: Head | None,
        viewpoint: Viewpoint,
        stance: Stance,
        fence: tuple[np.ndarray, float],
    ) -> None:
        self._node, self._nav2, self._tree, self._head = node, nav2, tree, head
        self._config, self._robot = node.config(Nav2Config), node.config(RobotConfig)
        self._world = node.config(FramesConfig).world_frame
        self._stale_s = node.config(NodeConfig).stale_s
        self._stance, self._gaze = stance, np.array(viewpoint.gaze)
        self._call: Call | None = None
        self._steps = self._move(np.array(viewpoint.eye), fence)

    def step(self, stance: Stance, now_s: float) -> bool:
        """See `Mover`."""
        self._stance = stance
        if self._head:
            self._head.turn(*aim(self._robot, stance, self._gaze)[0])
        return next(self._steps, True) is True

    def check(self) -> None:
        """See `Mover`."""
        if not (call := self._call) or call.over:
            return
        if problem := call.server.problem():
            raise FocalError(problem)
        limit_s = ANSWER_S if call is self._nav2.following else _PLANNING_S
        limit_s = self._stale_s if call.under_way else limit_s
        if time.monotonic() - call.heard_s > limit_s:
            raise FocalError(f"Nav2 has been silent on {call.server.name} for {limit_s:g} s.")

    def stop(self) -> None:
        """See `Mover`."""
        if self._call:
            self._call.cancel()

    def _move(self, eye: np.ndarray, fence: tuple[np.ndarray, float]) -> Steps:
        config, stance = self._config, self._stance
        wanted_xy = base_xy(stance, eye[:2], self._gaze)
        if min(math.dist(eye[:2], stance.eye[:2]), math.dist(wanted_xy, stance.xy)) > STAY_M:
            drive = Drive(stance.xy, wanted_xy, config.nav2_xy_tolerance, config.max_path_m, fence)
            x, y = (self._gaze - eye)[:2]
            yaw = math.atan2(y, x) - (0 if self._head else stance.head[0])
            path, points = yield from self._route(drive, yaw)
            yield from self._follow(path, lambda: drive.overshoots(self._stance.xy, points))
            yield from self._aim()
            drive.check_arrival(self._stance.xy)
        else:
            yield from self._aim()

    def _route(self, drive: Drive, yaw: float) -> Generator[None, None, tuple[Path, np.ndarray]]:
        """Return a path of Nav2's own, on which its controller stops near the wanted place."""
        path, points = yield from self._plan(drive, drive.wanted_xy, yaw)
        refusal = None
        for goal_xy in drive.goals_beyond(points):
            try:
                path, points = yield from self._plan(drive, goal_xy, yaw)
                drive.check_stop(points)
                return path, points
            except Blocked as error:
                refusal = Blocked(f"There is no room for Nav2's goal tolerance. {error}")
        if refusal:
            raise refusal
        return path, points

    def _plan(
        self, drive: Drive, xy: np.ndarray, yaw: float
    ) -> Generator[None, None, tuple[Path, np.ndarray]]:
        goal = {"goal": self._pose(xy, yaw), "planner_id": self._config.nav2_planner_id}
        self._call = call = self._nav2.plan(goal)
        while not call.over:
            yield
        path = call.outcome(f"Nav2 finds no path to ({xy[0]:.2f}, {xy[1]:.2f})").path
        if not path.poses:
            raise FocalError("Nav2's path is empty.")
        poses = [each.pose for each in path.poses]
        values = np.array([messages.read_pose(each.position, each.orientation) for each in poses])
        values[~np.isfinite(values).all(1)] = np.nan
        T_world_path = self._tree.lookup(self._world, path.header.frame_id)
        points = transform(T_world_path, values[:, :3])[:, :2]
        drive.check_path(points)
        return path, points

    def _follow(self, path: Path | messages.Fields, overshoots: Callable[[], bool]) -> Steps:
        # A new goal would replace the one that is running.
        if not (yield from _until(lambda: not self._nav2.busy, ANSWER_S)):
            raise FocalError("Nav2 is following another path. End that first.")
        plugins = ("controller_id", "goal_checker_id", "progress_checker_id", "path_handler_id")
        ids = {name: getattr(self._config, f"nav2_{name}") for name in plugins}
        self._call = call = self._nav2.follow({"path": path, **ids})
        before, moved_s = self._stance, time.monotonic()
        while not call.over:
            if not call.cancelled and overshoots():
                call.cancel()
            turned = abs(wrap(self._stance.yaw - before.yaw))
            if math.dist(self._stance.xy, before.xy) + turned > 0.1:
                before, moved_s = self._stance, time.monotonic()
            if time.monotonic() - moved_s > _STUCK_S:
                raise Blocked(f"Nav2 has not moved the base for {_STUCK_S:g} s.")
            yield
        try:
            call.outcome("Nav2 gave up our path")
        except Blocked:
            # A goal that replaces ours aborts it, which on Humble looks like any other failure.
            if (yield from _until(lambda: self._nav2.taken, BUSY_S)):
                raise FocalError("Another goal took Nav2's controller over.") from None
            raise

    def _aim(self) -> Steps:
        reaiming = Reaiming(self._config.nav2_yaw_tolerance)

        def left() -> tuple[tuple[float, float], float]:
            return aim(self._robot, self._stance, self._gaze)

        while (yaw := reaiming.next_yaw(self._stance.yaw, left()[1])) is not None:
            poses = [self._pose(self._stance.xy, each) for each in (self._stance.yaw, yaw)]
            yield from self._follow({"header": poses[0]["header"], "poses": poses}, lambda: False)
        if not (yield from _until(lambda: is_aimed(self._stance, left()[0]), _HEAD_S)):
            raise Blocked("The head does not reach its angles.")

    def _pose(self, xy: np.ndarray, yaw: float) -> messages.Fields:
        if not math.isfinite(xy[0] + xy[1] + yaw):
            raise FocalError("A pose for Nav2 was not finite.")
        header = messages.header(self._node.now_s, self._world)
        return {"header": header, "pose": messages.pose(planar_pose(xy[0], xy[1], yaw))}


def _until(condition: Callable[[], bool], limit_s: float) -> Generator[None, None, bool]:
    """Wait for a condition, and return whether it came in time."""
    until_s = time.monotonic() + limit_s
    while not condition():
        if time.monotonic() > until_s:
            return False
        yield
    return True
