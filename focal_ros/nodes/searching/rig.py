"""The robot as the search sees it under ROS: posed frames in, moves out."""

import time
import uuid
from collections.abc import Callable, Generator
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import OccupancyGrid

from focal_ros.errors import DataError
from focal_ros.geometry.poses import look_at, transform
from focal_ros.geometry.robot import Frame, Point, RobotConfig, Viewpoint
from focal_ros.motion.driver import Blocked
from focal_ros.motion.obstacles import Obstacles
from focal_ros.msg import Move, MoveStatus
from focal_ros.nodes.base import BaseNode
from focal_ros.nodes.inputs.camera_infos import CameraInfos
from focal_ros.nodes.inputs.freshness import InputFreshness
from focal_ros.nodes.inputs.images import Arrival, ImageSubscriber
from focal_ros.nodes.inputs.posed_frames import PosedFrames
from focal_ros.nodes.ros import LATCHED, QUEUED, listen_to_tf, send
from focal_ros.nodes.settings import FocalNodeConfig, FramesConfig, NodeConfig, RangeConfig
from focal_ros.recordings import messages
from focal_ros.search.settings import SearchConfig
from focal_ros.search.space import GroundSpace
from focal_ros.search.types import Advised, Interrupted, Outcome

_POLL_S = 0.02
_PATIENCE_S = 5.0
"""How long to wait at rest for an input that may just be starting."""

_CAMERA_LAG_S = 1.0


class RosRig:
    """Implements `Rig`. Its methods run on the search thread, and its callbacks on the executor."""

    def __init__(self, node: BaseNode, images: ImageSubscriber, infos: CameraInfos) -> None:
        self._node, self._images = node, images
        self._frames, self._robot = node.config(FramesConfig), node.config(RobotConfig)
        self._stale_s = node.config(NodeConfig).stale_s
        self.tree = listen_to_tf(node)
        self._posed = PosedFrames(node, images, infos, self.tree)
        self._camera = InputFreshness(node, f"The camera on {images.topic}", _CAMERA_LAG_S)
        self._costmap: Any = None
        self._status: Any = None
        self._moves: Any = None
        self._arrival: Arrival | None = None
        self._next_view = node.advertise(PoseStamped, "focal/next_view", LATCHED)
        if node.config(FocalNodeConfig).may_move:
            self._moves = node.advertise(Move, "planner/move", QUEUED)
            node.subscribe(OccupancyGrid, "planner/costmap", self._on_costmap, LATCHED)
            node.subscribe(MoveStatus, "planner/status", self._on_status, QUEUED)
        self.travel_m = 0.0
        self.begin(lambda: None)

    def begin(self, check: Callable[[], None]) -> None:
        """Start a goal. `check` is called in every wait, and raises `Interrupted` to end it."""
        self._check, self._goal_id, self._index = check, uuid.uuid4().hex, 0
        self._frame: Frame | None = None
        self._start_xy: np.ndarray | None = None
        self._problem = ""

    def in_world(self, stamped: Any) -> Point:
        """Return a `PointStamped` in the world frame."""
        world, stamp_s = self._frames.world_frame, messages.seconds(stamped.header.stamp)
        T = self._await(
            lambda: self.tree.lookup(world, stamped.header.frame_id or world, stamp_s or None),
            Outcome.NO_INPUT,
        )
        x, y, z = transform(T, messages.read_xyz(stamped.point)).tolist()
        return x, y, z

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
                self._problem = (
                    f"Frames are stamped {early_s:.1f} s too early. "
                    "Check the clocks and use_sim_time."
                )
                raise DataError(self._problem)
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
        stance = self._frame.stance

        def costmap() -> Any:
            if not self._moves:
                return Obstacles().around(stance.xy, 0)
            if not self._moves.get_subscription_count():
                topic = self._moves.topic_name
                raise DataError(f"No planner answers on {topic}. Start the planner node.")
            if not self._costmap:
                raise DataError("The planner cannot place the robot; see its diagnostics.")
            return messages.read_grid(self._costmap)

        self._start_xy = stance.xy if self._start_xy is None else self._start_xy
        reach_m = self._node.config(RangeConfig).max_distance_m + self._robot.radius_m
        grid = self._await(costmap, Outcome.MOTION_FAILED).fenced(self._start_xy, reach_m)
        return GroundSpace(self._robot, stance, self._frame.camera, grid)

    def travel(self, viewpoint: Viewpoint) -> Generator[Frame, None, None]:
        """See `Rig`. Only this loop renews the move, so a search that hangs stops the robot."""
        self._check()
        send(self._next_view, self.describe(viewpoint))
        if not self._moves:
            raise Advised(viewpoint, "The focal node may not move the robot.")
        self._await(self._next_frame, Outcome.NO_INPUT)  # Ranking may have taken long.
        assert self._arrival
        move = {
            "id": uuid.uuid4().hex,
            "goal_id": self._goal_id,
            "index": self._index,
            "camera_frame": self._arrival.message.header.frame_id,
            "eye": messages.xyz(viewpoint.eye),
            "gaze": messages.xyz(viewpoint.gaze),
        }
        self._index += 1

        def request(**flags: bool) -> float:
            age = {"frame_age_s": self._camera.age_s}
            send(self._moves, {"header": self._header(), **move, **age, **flags})
            return time.monotonic()

        status: Any = None
        sent_s = heard_s = request()
        try:
            while not status or status.state == MoveStatus.MOVING:
                self._check()
                if (newest := self._status) is not status and newest and newest.id == move["id"]:
                    status, heard_s = newest, time.monotonic()
                    continue
                if time.monotonic() - heard_s > max(2 * self._stale_s, 1):
                    raise Interrupted(Outcome.MOTION_FAILED, "The planner has stopped answering.")
                try:
                    frame = self._next_frame()
                except DataError:
                    frame = None
                if frame or time.monotonic() - sent_s > min(self._stale_s / 5, 0.1):
                    # Until the planner has answered, the request may have beaten DDS discovery.
                    sent_s = request(renewal=status is not None)
                if frame:
                    yield frame
        finally:
            request(cancel=True)
        self._raise_for(status, viewpoint)

    def _raise_for(self, status: Any, viewpoint: Viewpoint) -> None:
        if status.state == MoveStatus.BLOCKED:
            raise Blocked(status.reason)
        if status.state == MoveStatus.ADVISED:
            raise Advised(viewpoint, status.reason)
        if status.state == MoveStatus.STOPPED:
            # Our own view of the input is the more exact, if that is what has failed.
            silent = self._images.silence_s > 0.75 * self._stale_s
            if silent or (self._problem and self._camera.age_s > 0.75 * self._stale_s):
                raise Interrupted(Outcome.NO_INPUT, f"{status.reason} {self._input_problem()}")
            raise Interrupted(Outcome.MOTION_FAILED, status.reason)

    def _await(self, attempt: Callable[[], Any], failure: Outcome, extra_s: float = 0.0) -> Any:
        """Retry until `attempt` stops raising `DataError`; the last error names what is missing."""
        until_s = time.monotonic() + _PATIENCE_S + 10 * extra_s + self._stale_s
        while True:
            self._check()
            try:
                return attempt()
            except DataError as error:
                if time.monotonic() > until_s:
                    raise Interrupted(failure, str(error)) from None
            time.sleep(_POLL_S / 4)

    def _next_frame(self) -> Frame:
        """Pose the newest unused frame."""
        if not (arrival := self._images.after(self._arrival, _POLL_S)):
            raise DataError(self._input_problem())
        self._arrival = arrival
        try:
            frame = self._posed.pose(arrival)
            if not self._camera.beat(arrival.stamp_s, arrival.wall_s):
                raise DataError(f"{self._camera.name} is of no use. {self._camera.why}")
        except DataError as error:
            self._problem = str(error)
            raise
        if self._frame:
            if frame.stamp_s < self._frame.stamp_s:
                raise Interrupted(Outcome.NO_INPUT, "Time jumped back.")
            self.travel_m += float(np.linalg.norm(frame.stance.xy - self._frame.stance.xy))
        self._frame, self._problem = frame, ""
        return frame

    def _input_problem(self) -> str:
        arriving = self._problem and self._images.silence_s < 0.75 * self._stale_s
        return self._problem if arriving else self._images.explain_silence()

    def _header(self) -> messages.Fields:
        return messages.header(self._node.now_s, self._frames.world_frame)

    def _on_costmap(self, message: Any) -> None:
        self._costmap = message

    def _on_status(self, message: Any) -> None:
        self._status = message
