"""The `planner` node: drives to each viewpoint, and holds all the logic that stops the robot."""

import dataclasses
import math
import time
from typing import Any

import numpy as np
from geometry_msgs.msg import Twist
from rclpy.duration import Duration
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from focal_ros.errors import FocalError
from focal_ros.geometry.robot import RobotConfig, Viewpoint
from focal_ros.motion.driver import Blocked, Command, Driver
from focal_ros.msg import Move, MoveStatus
from focal_ros.nodes.base import OK, WARN, BaseNode, Status
from focal_ros.nodes.ros import QUEUED, SENSOR, listen_to_tf, send, stance_at
from focal_ros.nodes.settings import FramesConfig, NodeConfig, PlannerConfig
from focal_ros.nodes.surroundings import Surroundings
from focal_ros.recordings import messages

_WATCHDOG_S = 0.05
_STOP_REPEATS = 3
_REMEMBERED_MOVES = 256


@dataclasses.dataclass
class _Active:
    id: str
    camera_frame: str
    driver: Driver
    joint_offsets: np.ndarray
    renewed_wall_s: float
    pose_s: float
    pose_wall_s: float


class PlannerNode(BaseNode):
    """Steers on each new pose; a wall-clock watchdog stops it when any input falls silent."""

    def start(self) -> None:
        """Wait for moves. Nothing is commanded before the first."""
        self._config, self._frames = self.config(PlannerConfig), self.config(FramesConfig)
        self._robot, self._stale_s = self.config(RobotConfig), self.config(NodeConfig).stale_s
        self._active: _Active | None = None
        self._ended: dict[str, tuple[str, str]] = {}
        self._joint_names = [self._config.pan_joint, self._config.tilt_joint]
        self._joints: list[tuple[float, np.ndarray]] = []
        self._joints_wall_s, self._stops_left, self._has_moved = -math.inf, 0, False
        self._status = self.advertise(MoveStatus, "planner/status", QUEUED)
        if self._config.output == "velocity":
            self._velocity = self.advertise(Twist, "cmd_vel")
            self._head = self.advertise(JointTrajectory, "joint_trajectory")
        self._tree = listen_to_tf(self, self._steer)
        self._surroundings = Surroundings(self, self._tree)
        self.subscribe(JointState, "joint_states", self._on_joints, SENSOR)
        self.subscribe(Move, "planner/move", self._on_move, QUEUED)
        self.every(_WATCHDOG_S, self._watch)
        self.every(self._config.costmap_period_s, self._surroundings.update)

    def stop(self) -> None:
        """Send zero velocity, and wait until the base has it."""
        self._end(MoveStatus.STOPPED, "The planner is stopping.")
        if self._has_moved:
            send(self._velocity, messages.twist(0, 0, 0))
            for publisher in (self._velocity, self._head, self._status):
                publisher.wait_for_all_acked(Duration(seconds=0.3))

    def status(self) -> Status:
        """Report the move, or what would prevent one."""
        values = {
            "output": self._config.output,
            "last_move": " ".join(next(reversed(self._ended.values()), ())),
        }
        try:
            self._tree.lookup(self._frames.world_frame, self._frames.base_frame)
        except FocalError as error:
            return WARN, str(error), values
        problem = self._silent_sensor()
        return WARN if problem else OK, problem or ("Moving" if self._active else "Idle"), values

    def _on_joints(self, message: Any) -> None:
        positions = dict(zip(message.name, message.position, strict=False))
        angles = np.array([positions.get(name, math.nan) for name in self._joint_names])
        if np.isfinite(angles).all():
            self._joints = [*self._joints[-20:], (messages.seconds(message.header.stamp), angles)]
            self._joints_wall_s = time.monotonic()

    def _on_move(self, move: Any) -> None:
        if self._active and self._active.id == move.id:
            self._active.renewed_wall_s = time.monotonic()
            if move.cancel:
                self._end(MoveStatus.STOPPED, "The move was cancelled.")
        elif move.id not in self._ended:
            try:
                self._begin(move)
            except FocalError as error:
                self._remember(
                    move.id,
                    MoveStatus.BLOCKED if isinstance(error, Blocked) else MoveStatus.STOPPED,
                    str(error),
                )
        self._report_move(move.id)

    def _begin(self, move: Any) -> None:
        if move.renewal or move.cancel:
            raise FocalError("The planner did not see this move start, so it does not take it up.")
        if self._config.output == "none":
            raise FocalError("No motion output is chosen. Set the planner's output to 'velocity'.")
        self._end(MoveStatus.STOPPED, "Another move replaced this one.")
        if move.header.frame_id != self._frames.world_frame:
            raise FocalError(
                f"The move is in '{move.header.frame_id}', "
                f"but the planner's world_frame is '{self._frames.world_frame}'."
            )
        if abs(age_s := self.now_s - messages.seconds(move.header.stamp)) > max(
            5 * self._stale_s, 2
        ):
            raise FocalError(
                f"The move's stamp is {age_s:.1f} s off. Check the clocks and use_sim_time."
            )
        if problem := self._silent_sensor():
            raise FocalError(problem)
        viewpoint = Viewpoint(messages.read_xyz(move.eye), messages.read_xyz(move.gaze))
        pose_s = self._tree.newest(self._frames.world_frame, move.camera_frame)
        stance = stance_at(self._tree, self._frames, move.camera_frame, None)
        driver = Driver(self._robot, self._surroundings.obstacles, viewpoint, stance, pose_s)
        offsets = (
            self._joint_offsets(move.camera_frame, pose_s) if self._robot.pan_tilt else np.zeros(2)
        )
        self._active = _Active(
            move.id, move.camera_frame, driver, offsets, time.monotonic(), pose_s, time.monotonic()
        )

    def _joint_offsets(self, camera_frame: str, pose_s: float) -> np.ndarray:
        """Measure how the joints' angles differ from the camera's, from readings of one moment."""
        stamp_s, angles = max(self._joints, key=lambda reading: reading[0] * (reading[0] <= pose_s))
        return np.asarray(
            angles - stance_at(self._tree, self._frames, camera_frame, min(stamp_s, pose_s)).head
        )

    def _steer(self) -> None:
        if not (active := self._active):
            return
        try:
            pose_s = self._tree.newest(self._frames.world_frame, active.camera_frame)
            if pose_s < active.pose_s:
                raise FocalError("Time jumped back.")
            if pose_s > active.pose_s:
                active.pose_s, active.pose_wall_s = pose_s, time.monotonic()
                stance = stance_at(self._tree, self._frames, active.camera_frame, None)
                self._command(active.driver.step(stance, self._surroundings.scan, pose_s), active)
        except FocalError as error:
            self._end(
                MoveStatus.BLOCKED if isinstance(error, Blocked) else MoveStatus.STOPPED, str(error)
            )

    def _command(self, command: Command, active: _Active) -> None:
        velocity = (command.forward, command.leftward, command.turning)
        if not math.isfinite(sum(velocity) + sum(command.head or ())):
            raise FocalError("A command was not finite.")
        self._has_moved = True
        if command.arrived:
            self._end(MoveStatus.ARRIVED, "")
            return
        send(self._velocity, messages.twist(*velocity))
        if command.head:
            self._turn_head(command.head + active.joint_offsets)

    def _turn_head(self, angles: np.ndarray) -> None:
        seconds = max(abs(angles - self._joints[-1][1]).max(), 0.1) / self._robot.max_joint_speed
        point = {"positions": angles, "time_from_start": messages.time(seconds)}
        send(self._head, {"joint_names": self._joint_names, "points": [point]})

    def _silent_sensor(self) -> str:
        needed = {
            "scan": (self._robot.drive != "none", self._surroundings.scan_wall_s),
            "joint_states": (self._robot.pan_tilt, self._joints_wall_s),
        }
        silent = [
            topic
            for topic, (used, wall_s) in needed.items()
            if used and time.monotonic() - wall_s > self._stale_s
        ]
        return (
            f"Nothing usable has arrived on {self.resolve_topic_name(silent[0])} for "
            f"{self._stale_s:g} s."
            if silent
            else ""
        )

    def _watch(self) -> None:
        if active := self._active:
            oldest_s = time.monotonic() - self._stale_s
            if active.renewed_wall_s < oldest_s:
                self._end(MoveStatus.STOPPED, "The focal node stopped renewing the move.")
            elif active.pose_wall_s < oldest_s:
                self._end(
                    MoveStatus.STOPPED,
                    f"TF from {self._frames.world_frame} to {active.camera_frame} is stale.",
                )
            elif problem := self._silent_sensor():
                self._end(MoveStatus.STOPPED, problem)
        elif self._stops_left:
            self._stops_left -= 1
            send(self._velocity, messages.twist(0, 0, 0))

    def _end(self, state: str, reason: str) -> None:
        """Stop first; everything else can wait."""
        if active := self._active:
            self._active, self._stops_left = None, _STOP_REPEATS
            send(self._velocity, messages.twist(0, 0, 0))
            if self._robot.pan_tilt and state != MoveStatus.ARRIVED:
                self._turn_head(self._joints[-1][1])
            self._remember(active.id, state, reason)
            self._surroundings.update()
            self._report_move(active.id)

    def _remember(self, move_id: str, state: str, reason: str) -> None:
        self._ended[move_id] = (state, reason)
        if len(self._ended) > _REMEMBERED_MOVES:
            del self._ended[next(iter(self._ended))]

    def _report_move(self, move_id: str) -> None:
        state, reason = self._ended.get(move_id, (MoveStatus.MOVING, ""))
        header = messages.header(self.now_s, self._frames.world_frame)
        send(self._status, {"header": header, "id": move_id, "state": state, "reason": reason})
