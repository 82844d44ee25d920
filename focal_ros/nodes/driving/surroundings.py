"""The planner's picture of what is around the robot: the map, scans and depth."""

import contextlib
import dataclasses
import time

import numpy as np
from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import LaserScan

from focal_ros.errors import DataError
from focal_ros.geometry import grid
from focal_ros.geometry.poses import pose
from focal_ros.geometry.ranging import DepthView, Reading
from focal_ros.geometry.robot import RobotConfig
from focal_ros.geometry.transforms import TransformError
from focal_ros.motion.obstacles import Obstacles
from focal_ros.motion.plausibility import is_repeat
from focal_ros.nodes.base import BaseNode
from focal_ros.nodes.driving.localisation import Localisation
from focal_ros.nodes.inputs.camera_infos import CameraInfos
from focal_ros.nodes.inputs.freshness import InputFreshness
from focal_ros.nodes.inputs.images import Arrival, ImageSubscriber
from focal_ros.nodes.inputs.senders import Sender, with_sender
from focal_ros.nodes.ros import LATCHED, SENSOR_QUEUE, send
from focal_ros.nodes.settings import FramesConfig, PlannerConfig
from focal_ros.recordings import messages
from focal_ros.recordings.images import decode_depth

_DEPTH_PERIOD_S = 0.06
_KEPT_S = 1.0


class RangeSensor:
    """A laser's or a depth camera's sign of life, and its last good readings with their stamps."""

    def __init__(self, node: BaseNode, name: str, localisation: Localisation) -> None:
        self.freshness, self._localisation = InputFreshness(node, name), localisation
        self._min_returns = node.config(PlannerConfig).min_returns
        self.recent: list[tuple[float, Reading]] = []
        self._repeating = False

    def add(self, stamp_s: float, reading: Reading, frame: str = "") -> None:
        """Keep a reading, unless it is stale, blind or a copy. A head may hold `frame` still."""
        # A copy proves nothing while the robot moves. Once copies have stopped it, none does.
        self._repeating = (
            bool(self.recent)
            and is_repeat(reading, self.recent[-1][1])
            and (
                self._localisation.is_moving(stamp_s, frame)
                or (self._repeating and bool(self.freshness.problem()))
            )
        )
        if flaw := reading.flaw(self._min_returns):
            self.freshness.refuse(flaw)
        elif self._repeating and stamp_s != self.recent[-1][0]:
            self.freshness.refuse("It repeats one reading while the robot moves.")
        elif self.freshness.accept(stamp_s):
            kept = (each for each in self.recent if stamp_s - _KEPT_S < each[0] < stamp_s)
            self.recent = [*kept, (stamp_s, reading)]


class Surroundings:
    """Keeps `obstacles` current, and publishes the costmap for the search."""

    def __init__(self, node: BaseNode, localisation: Localisation) -> None:
        self._node, self._tree, self._frames = node, localisation.tree, node.config(FramesConfig)
        self._config = config = node.config(PlannerConfig)
        self._radius_m = node.config(RobotConfig).radius_m
        self.obstacles = Obstacles()
        self._map: tuple[str, np.ndarray, grid.OccupancyGrid] | None = None
        self._map_flaw = ""
        self._scan_topic = config.scan_topic and node.resolve_topic_name(config.scan_topic)
        self._depths, self._infos = ImageSubscriber.depth(node), CameraInfos(node)
        self._depths.on_arrival, self._depth_due_s = self._on_depth, 0.0
        self.scan = RangeSensor(node, f"The scan on {self._scan_topic or '(none)'}", localisation)
        self.depth = RangeSensor(node, f"Depth on {self._depths.topic}", localisation)
        self._costmap = node.advertise(OccupancyGrid, "planner/costmap", LATCHED)
        self._map_in_use = node.advertise(OccupancyGrid, "planner/map", LATCHED)
        if config.map_topic:
            node.subscribe(OccupancyGrid, config.map_topic, self._on_map, LATCHED)
        if topic := config.scan_topic:
            node.subscribe(LaserScan, topic, with_sender(node, topic, self._on_scan), SENSOR_QUEUE)

    @property
    def sensors(self) -> list[RangeSensor]:
        """Those that the robot has, or has had. The first must show the way to be free."""
        laser = self._scan_topic and self._node.count_publishers(self._scan_topic)
        if not (self.depth.freshness.heard or self._depths.published):
            return [self.scan]
        return [self.scan, self.depth] if laser or self.scan.freshness.heard else [self.depth]

    @property
    def base_height_m(self) -> float:
        """How far the base frame lies above the floor."""
        prefix, slash, _ = (base := self._frames.base_frame).rpartition("/")
        if not self._config.base_height_m:
            with contextlib.suppress(TransformError):
                return float(self._tree.lookup(f"{prefix}{slash}base_footprint", base)[2, 3])
        return self._config.base_height_m

    def problem(self) -> str:
        """Say why the base must not be driven by these; empty if it may."""
        for sensor in self.sensors:
            if problem := sensor.freshness.problem():
                spare = sensor is self.depth and len(self.sensors) > 1
                return problem + spare * " To drive by the laser alone, set depth_topic to ''."
        if self._map_flaw:
            self._place_map()
        return self._map_flaw and f"The map is of no use. {self._map_flaw}"

    def readings(self) -> list[Reading]:
        """Return each sensor's newest reading; none unless all are usable."""
        if self.problem():
            return []
        return [
            dataclasses.replace(reading, age_s=max(self._node.now_s - stamp_s, 0))
            for stamp_s, reading in (sensor.recent[-1] for sensor in self.sensors)
        ]

    def update(self) -> None:
        """Add the newest readings that TF can place, and publish the costmap."""
        world, base, now_s = self._frames.world_frame, self._frames.base_frame, self._node.now_s
        self._place_map()
        for sensor in (self.scan, self.depth):
            with contextlib.suppress(TransformError):
                known_s = self._tree.newest(world, base)
                if placed := [each for each in sensor.recent if each[0] <= known_s]:
                    stamp_s, reading = placed[-1]
                    self.obstacles.add(reading, self._tree.lookup(world, base, stamp_s), now_s)
        with contextlib.suppress(TransformError):
            costs = self.obstacles.around(self._tree.lookup(world, base)[:2, 3], now_s, False)
            send(self._costmap, messages.occupancy_grid(messages.header(now_s, world), costs))

    def _on_map(self, message: OccupancyGrid) -> None:
        try:
            cells = messages.read_grid(message)
        except DataError as error:
            self._map, self._map_flaw = None, str(error)
            raise
        self._map = (message.header.frame_id, messages.read_grid_turn(message), cells)
        self.update()
        self._map_in_use.publish(message)

    def _place_map(self) -> None:
        if self._map:
            frame, turn, cells = self._map
            try:
                T_world_frame = self._tree.lookup(self._frames.world_frame, frame)
            except TransformError as error:
                self._map_flaw = f"{error} To drive without it, set map_topic to ''."
                return
            self.obstacles.map, self.obstacles.T_world_map = cells, T_world_frame @ turn
            self._map_flaw = ""

    def _on_scan(self, message: LaserScan, sender: Sender) -> None:
        if self.scan.freshness.is_doubled(sender):
            return
        try:
            T_base_laser = self._tree.lookup(self._frames.base_frame, message.header.frame_id)
            scan = messages.read_scan(message, T_base_laser).outside(self._radius_m - 0.02)
        except DataError as error:
            self.scan.freshness.refuse(str(error))
        else:
            self.scan.add(messages.seconds(message.header.stamp) or self._node.now_s, scan)

    def _on_depth(self, arrival: Arrival) -> None:
        if self.depth.freshness.is_doubled(arrival.sender) or time.monotonic() < self._depth_due_s:
            return
        base, frame = self._frames.base_frame, arrival.message.header.frame_id
        try:
            depth_m = decode_depth(arrival.message)
            lens = self._infos.depth(frame, depth_m.shape[1], depth_m.shape[0], arrival.stamp_s)
            # A head's pose may trail the image a little.
            stamp_s = min(arrival.stamp_s, self._tree.newest(base, frame))
            T_base_optical = self._tree.lookup(base, frame, stamp_s) @ lens.T_frame_optical
        except DataError as error:
            self.depth.freshness.refuse(str(error))
            return
        self._depth_due_s = arrival.wall_s + _DEPTH_PERIOD_S
        T_floor_optical = pose(position=(0, 0, self.base_height_m)) @ T_base_optical
        depth_m = lens.straighten_depth(depth_m)
        view = DepthView.of(depth_m, lens.camera, T_floor_optical, self._config.robot_height_m)
        self.depth.add(arrival.stamp_s, view, frame)
