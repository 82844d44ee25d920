"""The planner's picture of what is around the robot: the map, scans and depth."""

import contextlib
import dataclasses
import time
from typing import Any

from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import LaserScan

from focal_ros.errors import DataError
from focal_ros.geometry.ranging import DepthView, Reading
from focal_ros.geometry.robot import RobotConfig
from focal_ros.geometry.transforms import TransformError, TransformTree
from focal_ros.motion.obstacles import Obstacles
from focal_ros.nodes.base import BaseNode
from focal_ros.nodes.inputs.camera_infos import CameraInfos
from focal_ros.nodes.inputs.freshness import InputFreshness
from focal_ros.nodes.inputs.images import Arrival, ImageSubscriber
from focal_ros.nodes.ros import LATCHED, SENSOR, send
from focal_ros.nodes.settings import FramesConfig, PlannerConfig
from focal_ros.recordings import messages
from focal_ros.recordings.images import decode_depth

_DEPTH_PERIOD_S = 0.06


@dataclasses.dataclass
class Sensor:
    """A range sensor's sign of life, and its last few readings with their stamps."""

    freshness: InputFreshness
    recent: list[tuple[float, Reading]] = dataclasses.field(default_factory=list)

    def add(self, stamp_s: float, reading: Reading) -> None:
        """Keep a reading, if it is fresh."""
        if self.freshness.beat(stamp_s):
            self.recent = [*self.recent[-4:], (stamp_s, reading)]


class Surroundings:
    """Keeps `obstacles` current, and publishes the costmap for the search."""

    def __init__(self, node: BaseNode, tree: TransformTree) -> None:
        self._node, self._tree, self._frames = node, tree, node.config(FramesConfig)
        self._config, self._radius_m = node.config(PlannerConfig), node.config(RobotConfig).radius_m
        self.obstacles = Obstacles()
        self._map: Any = None
        self._scan_topic = node.resolve_topic_name(self._config.scan_topic)
        self._depths, self._infos, self._depth_due_s = (
            ImageSubscriber.depth(node),
            CameraInfos(node),
            0.0,
        )
        self.scan = Sensor(InputFreshness(node, f"The scan on {self._scan_topic}"))
        self.depth = Sensor(InputFreshness(node, f"Depth on {self._depths.topic}"))
        self._depths.on_arrival = self._on_depth
        self._costmap = node.advertise(OccupancyGrid, "planner/costmap", LATCHED)
        node.subscribe(OccupancyGrid, self._config.map_topic, self._on_map, LATCHED)
        node.subscribe(LaserScan, self._scan_topic, self._on_scan, SENSOR)

    def guard(self) -> Sensor:
        """Return the sensor that must show the way: the laser, unless there is only depth."""
        has_laser = self.scan.freshness.heard or self._node.count_publishers(self._scan_topic)
        return self.depth if self.depth.freshness.heard and not has_laser else self.scan

    def readings(self, guard: Sensor) -> list[Reading]:
        """Return the newest reading of `guard` and then, if it is fresh, that of the other."""
        if guard.freshness.problem() or not guard.recent:
            return []
        other, now_s = self.depth if guard is self.scan else self.scan, self._node.now_s
        fresh = [guard, other] if other.recent and not other.freshness.problem() else [guard]
        return [
            dataclasses.replace(reading, age_s=max(now_s - stamp_s, 0))
            for stamp_s, reading in (sensor.recent[-1] for sensor in fresh)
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
            xy = self._tree.lookup(world, base)[:2, 3]
            grid = self.obstacles.around(xy, now_s, fenced=False)
            send(self._costmap, messages.occupancy_grid(messages.header(now_s, world), grid))

    def _on_map(self, message: Any) -> None:
        self._map = (
            message.header.frame_id,
            messages.read_grid_turn(message),
            messages.read_grid(message),
        )
        self.update()

    def _place_map(self) -> None:
        if self._map:
            frame, turn, grid = self._map
            try:
                T_world_frame = self._tree.lookup(self._frames.world_frame, frame)
            except TransformError as error:
                self._node.complain("The map cannot be placed yet", error)
                return
            self.obstacles.map, self.obstacles.T_world_map = grid, T_world_frame @ turn

    def _on_scan(self, message: Any) -> None:
        try:
            T_base_laser = self._tree.lookup(self._frames.base_frame, message.header.frame_id)
            scan = messages.read_scan(message, T_base_laser).outside(self._radius_m - 0.02)
        except DataError as error:
            self.scan.freshness.refuse(str(error))
        else:
            self.scan.add(messages.seconds(message.header.stamp) or self._node.now_s, scan)

    def _on_depth(self, arrival: Arrival) -> None:
        if time.monotonic() < self._depth_due_s:
            return
        base, frame = self._frames.base_frame, arrival.message.header.frame_id
        try:
            depth_m = decode_depth(arrival.message)
            camera = self._infos.depth(frame, *depth_m.shape[::-1])
            # A head's pose may trail the image a little.
            stamp_s = min(arrival.stamp_s, self._tree.newest(base, frame))
            T_base_optical = self._tree.lookup(base, frame, stamp_s)
        except DataError as error:
            self.depth.freshness.refuse(str(error))
            return
        self._depth_due_s = arrival.wall_s + _DEPTH_PERIOD_S
        view = DepthView.of(depth_m, camera, T_base_optical, self._config.robot_height_m)
        self.depth.add(arrival.stamp_s, view)
