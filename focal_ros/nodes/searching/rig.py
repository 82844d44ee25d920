"""The robot as the search sees it under ROS: posed frames in, moves out."""

import contextlib
import functools
import math
import time
import uuid
from collections.abc import Callable, Generator
from typing import TypeVar

import numpy as np
from geometry_msgs.msg import PointStamped, PolygonStamped, PoseStamped
from nav_msgs.msg import OccupancyGrid
from rclpy.exceptions import InvalidHandle

from focal_ros.errors import DataError, SettingError
from focal_ros.geometry import grid
from focal_ros.geometry.poses import look_at, transform
from focal_ros.geometry.region import Region
from focal_ros.geometry.robot import Frame, Point, RobotConfig, Viewpoint
from focal_ros.motion.driver import Blocked
from focal_ros.motion.obstacles import Obstacles
from focal_ros.msg import Move, MoveStatus
from focal_ros.nodes.base import BaseNode
from focal_ros.nodes.inputs.freshness import describe_lag
from focal_ros.nodes.inputs.images import Arrival
from focal_ros.nodes.inputs.posed_frames import PosedFrames
from focal_ros.nodes.ros import LATCHED, QUEUED, send
from focal_ros.nodes.settings import FocalNodeConfig, FramesConfig, NodeConfig, RangeConfig
from focal_ros.recordings import messages
from focal_ros.search.settings import SearchConfig
from focal_ros.search.space import GroundSpace
from focal_ros.search.types import Advised, Interrupted, Outcome

T = TypeVar("T")

_PATIENCE_S = 5.0
"""How long to wait at rest for an input that may just be starting."""

_SIGHT_M = 30.0
"""A target that stays further away than this is a mistake, such as millimetres for metres."""


class PlannerLink:
    """The `focal` node's topics to and from the planner, which all goals share."""

    def __init__(self, node: BaseNode) -> None:
        self.costmap: OccupancyGrid | None = None
        self.map: OccupancyGrid | None = None
        self.status = MoveStatus()
        self.next_view = node.advertise(PoseStamped, "focal/next_view", LATCHED)
        self.moves = None
        if node.config(FocalNodeConfig).may_move:
            self.moves = node.advertise(Move, "planner/move", QUEUED)
            node.subscribe(OccupancyGrid, "planner/costmap", self._on_costmap, LATCHED)
            node.subscribe(OccupancyGrid, "planner/map", self._on_map, LATCHED)
            node.subscribe(MoveStatus, "planner/status", self._on_status, QUEUED)

    def _on_costmap(self, message: OccupancyGrid) -> None:
        self.costmap = message

    def _on_map(self, message: OccupancyGrid) -> None:
        self.map = message

    def _on_status(self, message: MoveStatus) -> None:
        self.status = message


class RosRig:
    """Implements `Rig` for one goal, on that goal's thread.

    `check` is called in every wait, and raises `Interrupted` to end the goal.
    """

    def __init__(
        self, node: BaseNode, frames: PosedFrames, planner: PlannerLink, check: Callable[[], None]
    ) -> None:
        self._node, self._posed, self._planner, self._check = node, frames, planner, check
        self._frames, self._robot = node.config(FramesConfig), node.config(RobotConfig)
        self._stale_s = node.config(NodeConfig).stale_s
        self._fence_m = node.config(RangeConfig).max_distance_m
        self._goal_id, self._move_id, self._index = uuid.uuid4().hex, "", 0
        self._arrival: Arrival | None = None
        self._frame: Frame | None = None
        self._start_xy: np.ndarray | None = None
        self._posed_s, self._problem = -math.inf, ""
        self._reach_m = self.travel_m = 0.0
        self.region: Region | None = None
        """The goal's, which the fence is widened to hold."""

    @property
    def stop_reason(self) -> str:
        """Why the planner stopped the move that is under way; empty if it has not."""
        status = self._planner.status
        stopped = status.id == self._move_id and status.state == MoveStatus.STOPPED
        return str(status.reason) if stopped else ""

    def in_world(self, stamped: PointStamped) -> Point:
        """Return a target in the world frame."""
        world, stamp_s = self._frames.world_frame, messages.seconds(stamped.header.stamp)

        def locate() -> tuple[np.ndarray, np.ndarray]:
            tree = self._posed.tree
            T = tree.lookup(world, stamped.header.frame_id or world, stamp_s or None)
            return T, tree.lookup(world, self._frames.base_frame)[:3, 3]

        T_world_given, base = self._await(locate, Outcome.NO_INPUT)
        x, y, z = transform(T_world_given, messages.read_xyz(stamped.point)).tolist()
        if math.dist((x, y), base[:2]) > self._fence_m + _SIGHT_M or abs(z - base[2]) > _SIGHT_M:
            raise SettingError(
                f"The target is {math.dist((x, y, z), base):.0f} m from the robot, which is too "
                "far to see. Give it in metres, and check its frame."
            )
        return x, y, z

    def region_in_world(self, stamped: PolygonStamped) -> Region | None:
        """Return a region in the world frame, if it has any corners."""
        if not (points := stamped.polygon.points):
            return None
        corners = Region(tuple((each.x, each.y) for each in points)).corners
        world, tree = self._frames.world_frame, self._posed.tree
        given, stamp_s = stamped.header.frame_id or world, messages.seconds(stamped.header.stamp)
        T = self._await(lambda: tree.lookup(world, given, stamp_s or None), Outcome.NO_INPUT)
        return Region(
            tuple((x, y) for x, y, _ in transform(T, np.pad(corners, ((0, 0), (0, 1)))).tolist())
        )

    def describe(self, viewpoint: Viewpoint) -> messages.Fields:
        """Return the `PoseStamped` of the optical frame at a viewpoint."""
        gaze = np.add(viewpoint.gaze, (1e-6, 0, 0))  # Even a view straight down has a heading.
        return {"header": self._header(), "pose": messages.pose(look_at(viewpoint.eye, gaze))}

    def look(self) -> Frame:
        """See `Rig`. After a move it takes the first frame that is late enough and still."""
        moved, settle_s = self._frame is not None, self._node.config(SearchConfig).settle_s
        earliest_s, rest_due_s = self._node.now_s + moved * settle_s, time.monotonic() + 2

        def settled() -> Frame:
            before, frame = self._frame, self._next_frame()
            if (early_s := earliest_s - frame.stamp_s) > 0:
                raise DataError(f"The frames' stamps are {describe_lag(early_s)}")
            change = frame.stance.T_world_optical - (before or frame).stance.T_world_optical
            if moved and abs(change).max() > 0.01 and frame.stamp_s < earliest_s + 1:
                raise DataError("The robot is still moving.")
            if time.monotonic() < rest_due_s and self._posed.incomplete(frame):
                raise DataError("Depth or camera info has not arrived yet.")
            return frame

        return self._await(settled, Outcome.NO_INPUT, settle_s)

    def space(self) -> GroundSpace:
        """See `Rig`."""
        assert self._frame
        stance, planner = self._frame.stance, self._planner

        def costmap() -> grid.OccupancyGrid:
            if not planner.moves:
                return Obstacles().around(stance.xy, 0)
            if not planner.moves.get_subscription_count():
                topic = planner.moves.topic_name
                raise DataError(f"No planner answers on {topic}. Start the planner node.")
            if not planner.costmap:
                raise DataError("The planner cannot place the robot; see its diagnostics.")
            return messages.read_grid(planner.costmap)

        self._start_xy = stance.xy if self._start_xy is None else self._start_xy
        self._reach_m = self.region.reach_m(self._start_xy) if self.region else 0.0
        fence = (self._start_xy, max(self._fence_m, self._reach_m) + self._robot.radius_m)
        free = self._await(costmap, Outcome.MOTION_FAILED).fenced(*fence)
        whole_map = functools.partial(self._whole_map, stance.xy)
        return GroundSpace(self._robot, stance, self._frame.camera, free, whole_map, fence)

    def travel(self, viewpoint: Viewpoint) -> Generator[Frame, None, None]:
        """See `Rig`. Only this loop renews the move, so a search that hangs stops the robot."""
        self._check()
        send(self._planner.next_view, self.describe(viewpoint))
        if not (moves := self._planner.moves):
            raise Advised(viewpoint, "The focal node may not move the robot.")
        self._await(self._next_frame, Outcome.NO_INPUT)  # Ranking may have taken long.
        assert self._arrival
        self._move_id = uuid.uuid4().hex
        move = {
            "id": self._move_id,
            "goal_id": self._goal_id,
            "index": self._index,
            "reach_m": self._reach_m,
            "camera_frame": self._arrival.message.header.frame_id,
            "eye": messages.xyz(viewpoint.eye),
            "gaze": messages.xyz(viewpoint.gaze),
        }
        self._index += 1

        def request(**flags: bool) -> float:
            age = {"frame_age_s": min(self._frame_age_s, 1e6)}
            send(moves, {"header": self._header(), **move, **age, **flags})
            return time.monotonic()

        status: MoveStatus | None = None
        sent_s = heard_s = request()
        try:
            while not status or status.state == MoveStatus.MOVING:
                self._check()
                if (newest := self._planner.status) is not status and newest.id == self._move_id:
                    status, heard_s = newest, time.monotonic()
                    continue
                if time.monotonic() - heard_s > max(2 * self._stale_s, 1):
                    raise Interrupted(Outcome.MOTION_FAILED, "The planner has stopped answering.")
                try:
                    frame = self._next_frame()
                except DataError:
                    frame = None
                    time.sleep(0.002)
                if frame or time.monotonic() - sent_s > min(self._stale_s / 5, 0.1):
                    # Until the planner has answered, the request may have beaten DDS discovery.
                    sent_s = request(renewal=status is not None)
                if frame:
                    yield frame
        finally:
            self._move_id = ""
            with contextlib.suppress(InvalidHandle):  # The node may have been deactivated.
                request(cancel=True)
        self._raise_for(status, viewpoint)

    def _whole_map(self, xy: np.ndarray) -> grid.OccupancyGrid | None:
        """Return the planner's map, if it has one and TF can place it."""
        obstacles, world = Obstacles(), self._frames.world_frame
        if message := self._planner.map:
            with contextlib.suppress(DataError):
                T_world_frame = self._posed.tree.lookup(world, message.header.frame_id)
                obstacles.T_world_map = T_world_frame @ messages.read_grid_turn(message)
                obstacles.map = messages.read_grid(message)
        return obstacles.whole_map(xy)

    @property
    def _frame_age_s(self) -> float:
        return max(self._posed.freshness.age_s, time.monotonic() - self._posed_s)

    def _raise_for(self, status: MoveStatus, viewpoint: Viewpoint) -> None:
        if status.state == MoveStatus.BLOCKED:
            raise Blocked(status.reason)
        if status.state == MoveStatus.ADVISED:
            raise Advised(viewpoint, status.reason)
        if status.state == MoveStatus.STOPPED:
            # Our own view of the input is the more exact, if that is what has failed.
            camera_s = self._frame_age_s if self._problem else self._posed.freshness.age_s
            if camera_s > 0.75 * self._stale_s:
                raise Interrupted(Outcome.NO_INPUT, f"{status.reason} {self._input_problem()}")
            raise Interrupted(Outcome.MOTION_FAILED, status.reason)

    def _await(self, attempt: Callable[[], T], failure: Outcome, extra_s: float = 0.0) -> T:
        """Retry until `attempt` stops raising `DataError`; the last error names what is missing."""
        until_s = time.monotonic() + _PATIENCE_S + 10 * extra_s + self._stale_s
        while True:
            self._check()
            try:
                return attempt()
            except DataError as error:
                if time.monotonic() > until_s:
                    raise Interrupted(failure, str(error)) from None
            time.sleep(0.005)

    def _next_frame(self) -> Frame:
        """Pose the newest unused frame."""
        try:
            if arrival := self._posed.newest(self._arrival):
                self._arrival = arrival
                frame = self._posed.pose(arrival)
        except DataError as error:
            self._problem, arrival = str(error), None
        if not arrival or self._posed.freshness.why:
            raise DataError(self._input_problem())
        if self._frame:
            if frame.stamp_s < self._frame.stamp_s:
                raise Interrupted(Outcome.NO_INPUT, "Time jumped back in the camera's stamps.")
            # A leap of the pose is no travel, and must not end the search as a spent budget.
            most_m = 0.5 + 2 * self._robot.max_speed * (frame.stamp_s - self._frame.stamp_s)
            self.travel_m += min(math.dist(frame.stance.xy, self._frame.stance.xy), most_m)
        self._frame, self._posed_s, self._problem = frame, time.monotonic(), ""
        return frame

    def _input_problem(self) -> str:
        images, camera = self._posed.images, self._posed.freshness
        if images.silence_s > 0.75 * self._stale_s or not camera.heard:
            return images.explain_silence()
        if camera.why:
            return f"{camera.name} is of no use. {camera.why}"
        return self._problem or f"No new frame on {images.topic} has a pose yet."

    def _header(self) -> messages.Fields:
        return messages.header(self._node.now_s, self._frames.world_frame)
