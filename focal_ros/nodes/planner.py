"""The `planner` node: drives to each viewpoint, and holds all the logic that stops the robot."""

import contextlib
import dataclasses
import math
import os
import queue
import signal
import threading
import time
from collections.abc import Callable

import numpy as np
from rclpy.duration import Duration

from focal_ros.errors import FocalError
from focal_ros.geometry.region import MOST_REACH_M
from focal_ros.geometry.robot import RobotConfig, Stance, Viewpoint
from focal_ros.motion.driver import Blocked
from focal_ros.motion.plausibility import PoseWatch
from focal_ros.msg import Move, MoveStatus
from focal_ros.nodes.base import ERROR, OK, WARN, BaseNode, Status
from focal_ros.nodes.driving.emergency_stop import EmergencyStop
from focal_ros.nodes.driving.head import Head
from focal_ros.nodes.driving.localisation import Localisation
from focal_ros.nodes.driving.movers import DirectMover, Mover
from focal_ros.nodes.driving.nav2 import Nav2Mover
from focal_ros.nodes.driving.nav2_servers import Nav2
from focal_ros.nodes.driving.surroundings import Surroundings
from focal_ros.nodes.driving.wheels import Wheels
from focal_ros.nodes.inputs.freshness import InputFreshness, describe_lag, watch_clock
from focal_ros.nodes.inputs.senders import Sender, with_sender
from focal_ros.nodes.ros import ACK_S, QUEUED, send, stance_at
from focal_ros.nodes.settings import FramesConfig, NodeConfig, PlannerConfig, RangeConfig
from focal_ros.recordings import messages

_WATCHDOG_S = 0.02
_CONTROL_S = 0.03
_REMEMBERED_MOVES = 256


@dataclasses.dataclass
class _Search:
    id: str
    start_xy: np.ndarray
    reach_m: float
    stopped: str = ""


@dataclasses.dataclass
class _Active:
    id: str
    sender: bytes | None
    camera_frame: str
    mover: Mover
    tf: InputFreshness
    clock: InputFreshness
    poses: PoseWatch
    pose_s: float
    renewed_wall_s: float = 0.0
    framed_wall_s: float = 0.0


class PlannerNode(BaseNode):
    """Steers on each new pose; a wall-clock watchdog stops it when any input falls silent."""

    # rclpy holds the interpreter while it writes a log, so a full disk could hold up a stop.
    ros_arguments = ("--ros-args", "--disable-stdout-logs", "--disable-external-lib-logs")

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._active: _Active | None = None
        self._search: _Search | None = None
        self._nav2: Nav2 | None = None
        self._emergency_stops: dict[str, EmergencyStop] = {}
        self._lines: queue.Queue[str] = queue.Queue(100)
        # Ctrl-Z suspends the other nodes, and this one must then stop the robot.
        signal.signal(signal.SIGTSTP, signal.SIG_IGN)
        threading.Thread(target=self._print, daemon=True).start()

    def prepare(self) -> None:
        """Connect what must stay connected while the node is inactive."""
        self._config, self._frames = self.config(PlannerConfig), self.config(FramesConfig)
        self._robot, self._stale_s = self.config(RobotConfig), self.config(NodeConfig).stale_s
        if self._config.output == "head":
            self._robot = dataclasses.replace(self._robot, drive="none", pan_tilt=True)
        if self._config.output == "nav2":
            self._nav2 = self._nav2 or Nav2(self)
        for topic in map(str.strip, self._config.emergency_stop_topic.split(",")):
            if topic not in self._emergency_stops:
                self._emergency_stops[topic] = EmergencyStop(self, topic, self._abort)

    def start(self) -> None:
        """Wait for moves. Nothing is commanded before the first."""
        config, robot, self._search = self._config, self._robot, None
        self._ended: dict[str, tuple[str, str]] = {}
        self._status = self.advertise(MoveStatus, "planner/status", QUEUED)
        self._localisation = Localisation(self, lambda: self._guarded(self._steer))
        self._tree = self._localisation.tree
        self._surroundings = Surroundings(self, self._localisation)
        drives = config.output == "velocity" and robot.drive != "none"
        self._wheels = Wheels(self) if drives else None
        self._head = Head(self, self._tree) if robot.pan_tilt and config.output != "none" else None
        on_move = with_sender(self, "planner/move", self._on_move)
        self.subscribe(Move, "planner/move", on_move, QUEUED)
        self.every(_WATCHDOG_S, lambda: self._guarded(self._watch))
        self.every(config.costmap_period_s, self._surroundings.update)
        watch_clock(self, self._on_jump)

    def stop(self) -> None:
        """Stop the robot, and wait until it has heard."""
        self._end(MoveStatus.STOPPED, "The planner is stopping.")
        for output in (self._wheels, self._head):
            if output:
                output.flush()
        self._status.wait_for_all_acked(Duration(seconds=ACK_S))

    def wind_down(self, spin_once: Callable[[float], None]) -> None:
        """Stay until Nav2 has taken our goal back."""
        self.halt()
        call, until_s = self._nav2 and self._nav2.following, time.monotonic() + 3
        while call and not call.over and time.monotonic() < until_s:
            spin_once(0.02)

    def warn(self, text: str) -> None:
        """Log to `/rosout`, and to standard error if that keeps up."""
        super().warn(text)
        with contextlib.suppress(queue.Full):
            self._lines.put_nowait(f"[WARN] [{self.get_name()}]: {text}\n")

    def status(self) -> Status:
        """Report the move, or what would prevent one."""
        last = " ".join(next(reversed(self._ended.values()), ()))
        problem = self._obstacle_to_moving()
        values = {"output": self._config.output, "last_move": last, "problem": problem}
        if fatal := self._emergency() or (self._wheels and self._wheels.problem()):
            return ERROR, fatal, values
        doubt = (self._wheels and self._wheels.doubt()) or self._localisation.tf.doubt()
        if problem or doubt:
            return WARN, problem or doubt, values
        idle = "Advising only" if self._config.output == "none" else "Idle"
        return OK, "Moving" if self._active else idle, values

    def _obstacle_to_moving(self) -> str:
        if not self.now_s:
            return "use_sim_time is set, but nothing has arrived on /clock."
        try:
            self._tree.lookup(self._frames.world_frame, self._frames.base_frame)
            self._check_inputs()
        except FocalError as error:
            return str(error)
        return self._nav2.problem() if self._nav2 and self._config.output == "nav2" else ""

    def _on_jump(self, reason: str) -> None:
        self._abort(reason)
        self._tree.forget_motion()
        self._surroundings.obstacles.forget()

    def _on_move(self, move: Move, sender: Sender) -> None:
        if move.id not in self._ended and not (self._active and self._active.id == move.id):
            self._admit(move, sender)
        if (active := self._active) and active.id == move.id:
            active.renewed_wall_s = time.monotonic()
            active.framed_wall_s = active.renewed_wall_s - abs(move.frame_age_s)
            if move.cancel:
                self._end(MoveStatus.STOPPED, "The move was cancelled.")
            self._guarded(lambda _: self._check_stamp(move))
        self._report_move(move.id)

    def _admit(self, move: Move, sender: Sender) -> None:
        if self._config.output == "none":
            advice = "No motion output is chosen. Set the planner's output to move the robot."
            self._remember(move.id, MoveStatus.ADVISED, advice)
            return
        try:
            self._begin(move, sender)
        except FocalError as error:
            self._remember(move.id, _state_for(error), str(error))
            if not (move.renewal or move.cancel or isinstance(error, Blocked)):
                self.name_fault(f"Stopped: {error}")

    def _begin(self, move: Move, sender: Sender) -> None:
        world = self._frames.world_frame
        if move.renewal or move.cancel:
            raise FocalError("The planner did not see this move start, so it does not take it up.")
        if self._active and self._active.sender != sender.id:
            self._abort(rivals := "Two nodes send moves. Run one focal node for each planner.")
            raise FocalError(rivals)
        self._end(MoveStatus.STOPPED, "Another move replaced this one.")
        if move.header.frame_id != world:
            raise FocalError(
                f"The move is in '{move.header.frame_id}', "
                f"but the planner's world_frame is '{world}'."
            )
        self._check_stamp(move)
        if self._wheels:
            self._wheels.inspect_wiring()
        self._check_inputs()
        pose_s = self._tree.newest(world, move.camera_frame)
        tf = InputFreshness(self, f"TF from {world} to {move.camera_frame}")
        if not tf.accept(pose_s):
            why = tf.why if math.isfinite(pose_s) else "All of it is static."
            raise FocalError(f"{tf.name} is of no use. {why}")
        stance = stance_at(self._tree, self._frames, move.camera_frame, None)
        self._join_search(move, stance)
        viewpoint = Viewpoint(messages.read_xyz(move.eye), messages.read_xyz(move.gaze))
        if not np.isfinite([viewpoint.eye, viewpoint.gaze]).all():
            raise Blocked("The viewpoint is not finite.")
        if self._head:
            self._head.calibrate(move.camera_frame, pose_s)
        mover = self._mover(viewpoint, stance, pose_s)
        clock = InputFreshness(self, "ROS time")
        poses = PoseWatch(self._robot, self._stale_s, stance, pose_s)
        self._active = _Active(
            move.id, sender.id, move.camera_frame, mover, tf, clock, poses, pose_s
        )

    def _check_stamp(self, move: Move) -> None:
        lag_s = self.now_s - messages.seconds(move.header.stamp)
        if abs(lag_s) > max(5 * self._stale_s, 2):
            raise FocalError(f"The move's stamp is {describe_lag(lag_s)}")

    def _join_search(self, move: Move, stance: Stance) -> None:
        """A search that has been stopped once gets no further move."""
        if not (self._search and move.goal_id and self._search.id == move.goal_id):
            if move.index:
                raise FocalError("The planner did not see this search start, so it does not go on.")
            if not 0 <= move.reach_m <= MOST_REACH_M:
                raise FocalError(f"The move's reach_m must be from 0 to {MOST_REACH_M:g}.")
            reach_m = max(self.config(RangeConfig).max_distance_m, move.reach_m)
            self._search = _Search(move.goal_id, stance.xy, reach_m)
        if self._search.stopped:
            raise FocalError(self._search.stopped)

    def _mover(self, viewpoint: Viewpoint, stance: Stance, pose_s: float) -> Mover:
        assert self._search
        start_xy, reach_m = self._search.start_xy, self._search.reach_m
        if self._nav2 and self._config.output == "nav2" and self._robot.drive != "none":
            fence = (start_xy, reach_m)
            return Nav2Mover(self, self._nav2, self._tree, self._head, viewpoint, stance, fence)
        self._surroundings.obstacles.fence = (start_xy, reach_m + self._robot.radius_m)
        return DirectMover(
            self._robot, self._surroundings, self._wheels, self._head, viewpoint, stance, pose_s
        )

    def _steer(self, active: _Active) -> None:
        pose_s = self._tree.newest(self._frames.world_frame, active.camera_frame)
        if pose_s < active.pose_s:
            lag = describe_lag(active.pose_s - pose_s)
            raise FocalError(f"Time jumped back: {active.tf.name} is now {lag}")
        stance = stance_at(self._tree, self._frames, active.camera_frame, None)
        forward, leftward, turning = self._wheels.velocity if self._wheels else (0, 0, 0)
        active.poses.check(stance, pose_s, math.hypot(forward, leftward), abs(turning))
        if pose_s < active.pose_s + _CONTROL_S or not active.tf.accept(pose_s):
            return
        active.pose_s = pose_s
        self._watch(active)
        assert self._search
        distance_m = np.linalg.norm(stance.xy - self._search.start_xy)
        if not distance_m <= self._search.reach_m:
            raise FocalError(
                f"The robot is {distance_m:.1f} m from its start, over max_distance_m."
            )
        if active.mover.step(stance, pose_s):
            self._end(MoveStatus.ARRIVED, "")

    def _watch(self, active: _Active) -> None:
        self._check_inputs()
        active.mover.check()
        now_s = time.monotonic()
        active.clock.accept(self.now_s)
        if problem := active.clock.problem() or active.tf.problem():
            raise FocalError(problem)
        if not now_s - active.framed_wall_s < self._stale_s:
            if now_s - active.renewed_wall_s > self._stale_s / 2:
                raise FocalError("The focal node stopped renewing the move.")
            raise FocalError("The camera's frames, or their poses from TF, are stale.")

    def _check_inputs(self) -> None:
        """Raise unless all that a move depends on is in order."""
        inputs = [self._localisation.odometry] if self._robot.drive != "none" else []
        inputs = [each for each in (*inputs, self._localisation.tf) if each.heard]
        inputs += [self._head.freshness] if self._head else []
        checks = [self._emergency, *(each.problem for each in inputs)]
        checks += [self._wheels.problem, self._surroundings.problem] if self._wheels else []
        for check in checks:
            if problem := check():
                raise FocalError(problem)

    def _emergency(self) -> str:
        return next(filter(None, map(EmergencyStop.problem, self._emergency_stops.values())), "")

    def _guarded(self, step: Callable[[_Active], None]) -> None:
        if active := self._active:
            try:
                step(active)
            except FocalError as error:
                self._end(_state_for(error), str(error))
                if not isinstance(error, Blocked):
                    self.name_fault(f"Stopped: {error}")

    def _abort(self, reason: str) -> None:
        """End the move and, even between two moves, the search."""
        if self._active:
            self._end(MoveStatus.STOPPED, reason)
            self.name_fault(f"Stopped: {reason}")
        if self._search:
            self._search.stopped = self._search.stopped or reason

    def _end(self, state: str, reason: str) -> None:
        """Stop first; everything else can wait."""
        if active := self._active:
            self._active = None
            active.mover.stop()
            if self._head and state != MoveStatus.ARRIVED:
                self._head.stop()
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

    def _print(self) -> None:
        while True:
            line = self._lines.get()
            with contextlib.suppress(OSError):
                os.write(2, line.encode(errors="replace"))


def _state_for(error: FocalError) -> str:
    return str(MoveStatus.BLOCKED if isinstance(error, Blocked) else MoveStatus.STOPPED)
