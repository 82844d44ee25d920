"""The robot as the search sees it under ROS: posed frames in, moves out."""

import math
import time
import uuid
from collections.abc import Callable, Generator
from typing import Any

import cv2
import numpy as np
from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import CameraInfo

from focal_ros.errors import DataError
from focal_ros.geometry.poses import transform
from focal_ros.geometry.robot import Frame, Point, RobotConfig, Viewpoint
from focal_ros.motion.driver import Blocked
from focal_ros.msg import Move, MoveStatus
from focal_ros.nodes.base import BaseNode
from focal_ros.nodes.feed import DEPTH_TOPIC, INFO_TOPIC, Feed
from focal_ros.nodes.ros import LATCHED, QUEUED, SENSOR, listen_to_tf, send, stance_at
from focal_ros.nodes.settings import FramesConfig, NodeConfig
from focal_ros.recordings import messages
from focal_ros.recordings.images import decode_depth, decode_rgb
from focal_ros.search.settings import SearchConfig
from focal_ros.search.space import GroundSpace
from focal_ros.search.types import Interrupted, Outcome

_POLL_S = 0.02
_PATIENCE_S = 5.0
"""How long to wait at rest for an input that may just be starting."""

_DEPTH_SYNC_S = 0.04
_LAG_S = 0.15
"""How far TF and depth may trail the colour image, in wall time."""


class RosRig:
    """Implements `Rig`. Its methods run on the search thread, and its callbacks on the executor."""

    def __init__(self, node: BaseNode, images: Feed) -> None:
        self._node, self._images, self._depths = node, images, Feed(node, DEPTH_TOPIC, keep=6)
        self._frames, self._robot = node.config(FramesConfig), node.config(RobotConfig)
        self._stale_s = node.config(NodeConfig).stale_s
        self._tree = listen_to_tf(node)
        self._info: Any = None
        self._costmap: Any = None
        self._status: Any = None
        self._message: Any = None
        self._frame: Frame | None = None
        node.subscribe(
            CameraInfo, INFO_TOPIC, lambda message: setattr(self, "_info", message), SENSOR
        )
        node.subscribe(
            OccupancyGrid,
            "planner/costmap",
            lambda message: setattr(self, "_costmap", message),
            LATCHED,
        )
        node.subscribe(
            MoveStatus, "planner/status", lambda message: setattr(self, "_status", message), QUEUED
        )
        self._moves = node.advertise(Move, "planner/move", QUEUED)
        self.travel_m, self._problem = 0.0, ""
        self._check: Callable[[], None] = lambda: None

    def begin(self, check: Callable[[], None]) -> None:
        """Start a goal. `check` is called in every wait, and raises `Interrupted` to end it."""
        self._check, self._frame = check, None

    def in_world(self, stamped: Any) -> Point:
        """Return a `PointStamped` in the world frame."""
        frame, stamp_s = (
            stamped.header.frame_id or self._frames.world_frame,
            messages.seconds(stamped.header.stamp),
        )
        T = self._await(
            lambda: self._tree.lookup(self._frames.world_frame, frame, stamp_s or None),
            Outcome.NO_INPUT,
        )
        x, y, z = transform(T, messages.read_xyz(stamped.point)).tolist()
        return x, y, z

    def look(self) -> Frame:
        """See `Rig`. After a move it takes the first frame that is late enough and still."""
        moved, settle_s = self._frame is not None, self._node.config(SearchConfig).settle_s
        earliest_s, depth_due_s = self._node.now_s + moved * settle_s, time.monotonic() + 2

        def settled() -> Frame:
            before, frame = self._frame, self._next_frame()
            if (early_s := earliest_s - frame.stamp_s) > 0:
                self._problem = (
                    f"Frames are stamped {early_s:.1f} s too early. "
                    "Check the clocks and use_sim_time."
                )
                raise DataError(self._problem)
            change = (
                abs(frame.stance.T_world_optical - before.stance.T_world_optical).max()
                if before
                else 0
            )
            if moved and change > 0.01 and frame.stamp_s < earliest_s + 1:
                raise DataError("The robot is still moving.")
            if frame.depth_m is None and time.monotonic() < depth_due_s and self._depths.published:
                raise DataError("Depth has not arrived yet.")
            return frame

        return self._await(settled, Outcome.NO_INPUT, settle_s)

    def space(self) -> GroundSpace:
        """See `Rig`."""
        assert self._frame

        def costmap() -> Any:
            if not (self._costmap and self._moves.get_subscription_count()):
                raise DataError(
                    f"No planner answers on {self._moves.topic_name}. Start the planner node."
                )
            return messages.read_grid(self._costmap)

        return GroundSpace(
            self._robot,
            self._frame.stance,
            self._frame.camera,
            self._await(costmap, Outcome.MOTION_FAILED),
        )

    def travel(self, viewpoint: Viewpoint) -> Generator[Frame, None, None]:
        """See `Rig`. Only this loop renews the move, so a search that hangs stops the robot."""
        move = {
            "id": uuid.uuid4().hex,
            "camera_frame": self._message.header.frame_id,
            "eye": messages.xyz(viewpoint.eye),
            "gaze": messages.xyz(viewpoint.gaze),
        }

        def request(**flags: bool) -> float:
            send(
                self._moves,
                {
                    "header": messages.header(self._node.now_s, self._frames.world_frame),
                    **move,
                    **flags,
                },
            )
            return time.monotonic()

        status: Any = None
        sent_s = heard_s = framed_s = request()
        try:
            while not status or status.state == MoveStatus.MOVING:
                self._check()
                if time.monotonic() - sent_s > min(self._stale_s / 5, 0.1):
                    sent_s = request(renewal=True)
                if (newest := self._status) is not status and newest and newest.id == move["id"]:
                    status, heard_s = newest, time.monotonic()
                    continue
                if time.monotonic() - heard_s > max(2 * self._stale_s, 1):
                    raise Interrupted(Outcome.MOTION_FAILED, "The planner has stopped answering.")
                try:
                    frame = self._next_frame()
                except DataError as error:
                    if time.monotonic() - framed_s > self._stale_s:
                        raise Interrupted(Outcome.NO_INPUT, str(error)) from None
                    continue
                yield frame
                framed_s = time.monotonic()
        finally:
            request(cancel=True)
        if status.state == MoveStatus.BLOCKED:
            raise Blocked(status.reason)
        if status.state == MoveStatus.STOPPED:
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
        """Pose the newest unused frame, by TF at its own stamp."""
        if not (message := self._images.after(self._message, _POLL_S)):
            raise DataError(
                self._problem
                if self._images.silence_s < self._stale_s and self._problem
                else self._images.explain_silence()
            )
        self._message = message
        try:
            frame = self._pose(message)
        except DataError as error:
            self._problem = str(error)
            raise
        if self._frame:
            if frame.stamp_s < self._frame.stamp_s:
                raise Interrupted(Outcome.NO_INPUT, "Time jumped back.")
            self.travel_m += float(np.linalg.norm(frame.stance.xy - self._frame.stance.xy))
        self._frame, self._problem = frame, ""
        return frame

    def _pose(self, message: Any) -> Frame:
        camera = self._info and messages.read_camera(self._info, message.width, message.height)
        if not camera:
            raise DataError(
                "A search needs calibrated camera info on "
                f"{self._node.resolve_topic_name(INFO_TOPIC)}."
            )
        stamp_s, optical = messages.seconds(message.header.stamp), message.header.frame_id
        until_s = time.monotonic() + _LAG_S
        while time.monotonic() < until_s and (
            self._tree.newest(self._frames.world_frame, optical) < stamp_s - 1e-6
            or self._depth_pending(stamp_s)
        ):
            time.sleep(_POLL_S / 10)
        stance = stance_at(self._tree, self._frames, optical, stamp_s)
        return Frame(stamp_s, decode_rgb(message), self._depth(message, stamp_s), camera, stance)

    def _depth_pending(self, stamp_s: float) -> bool:
        recent = self._depths.recent
        return (
            bool(recent)
            and self._depths.silence_s < 1
            and messages.seconds(recent[-1].header.stamp) < stamp_s - _DEPTH_SYNC_S
        )

    def _depth(self, colour: Any, stamp_s: float) -> np.ndarray | None:
        """Return the depth that was taken with a frame and is registered to it, if there is one."""
        gap_s, depth = min(
            (
                (abs(messages.seconds(each.header.stamp) - stamp_s), each)
                for each in self._depths.recent
            ),
            key=lambda pair: pair[0],
            default=(math.inf, None),
        )
        if not depth or gap_s > _DEPTH_SYNC_S:
            return None
        if depth.header.frame_id != colour.header.frame_id:
            self._node.complain(
                "Depth is ignored", f"it is in '{depth.header.frame_id}', not registered to colour."
            )
            return None
        return cv2.resize(
            decode_depth(depth), (colour.width, colour.height), interpolation=cv2.INTER_NEAREST
        )
