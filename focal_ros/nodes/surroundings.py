"""The planner's picture of what is around the robot: the map, scans and depth."""

import contextlib
import time
from typing import Any

import numpy as np
from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import CameraInfo, Image, LaserScan

from focal_ros.errors import DataError
from focal_ros.geometry.robot import Frame, Scan
from focal_ros.geometry.transforms import TransformError, TransformTree
from focal_ros.motion.obstacles import Obstacles
from focal_ros.nodes.base import BaseNode
from focal_ros.nodes.feed import DEPTH_TOPIC, INFO_TOPIC
from focal_ros.nodes.ros import LATCHED, SENSOR, send, stance_at
from focal_ros.nodes.settings import FramesConfig
from focal_ros.recordings import messages
from focal_ros.recordings.images import decode_depth


class Surroundings:
    """Keeps `obstacles` and `scan` current, and publishes the costmap for the search."""

    def __init__(self, node: BaseNode, tree: TransformTree) -> None:
        self._node, self._tree, self._frames = node, tree, node.config(FramesConfig)
        self.obstacles = Obstacles()
        self.scan: Scan | None = None
        self.scan_wall_s = -np.inf
        self._scans: list[tuple[float, Scan]] = []
        self._depth = self._info = None
        self._costmap = node.advertise(OccupancyGrid, "planner/costmap", LATCHED)
        node.subscribe(OccupancyGrid, "map", self._on_map, LATCHED)
        node.subscribe(LaserScan, "scan", self._on_scan, SENSOR)
        # Depth adds what a level laser misses, such as table tops; a map has those already.
        self._depth_subscriptions = [
            node.subscribe(
                Image, DEPTH_TOPIC, lambda message: setattr(self, "_depth", message), SENSOR
            ),
            node.subscribe(
                CameraInfo, INFO_TOPIC, lambda message: setattr(self, "_info", message), SENSOR
            ),
        ]

    def update(self) -> None:
        """Add the newest readings that TF can place, and publish the costmap."""
        world, base, now_s = self._frames.world_frame, self._frames.base_frame, self._node.now_s
        with contextlib.suppress(TransformError):
            known_s = self._tree.newest(world, base)
            if placed := [(stamp_s, scan) for stamp_s, scan in self._scans if stamp_s <= known_s]:
                self.obstacles.add_scan(
                    placed[-1][1], self._tree.lookup(world, base, placed[-1][0]), now_s
                )
        with contextlib.suppress(DataError):
            self._add_depth(now_s)
        with contextlib.suppress(TransformError):
            grid = self.obstacles.around(self._tree.lookup(world, base)[:2, 3], now_s)
            send(self._costmap, messages.occupancy_grid(messages.header(now_s, world), grid))

    def _add_depth(self, now_s: float) -> None:
        message, self._depth = self._depth, None
        if (
            message
            and self._info
            and (camera := messages.read_camera(self._info, message.width, message.height))
        ):
            stamp_s = messages.seconds(message.header.stamp)
            stance = stance_at(self._tree, self._frames, message.header.frame_id, stamp_s)
            self.obstacles.add_depth(
                Frame(stamp_s, np.empty(0), decode_depth(message), camera, stance), now_s
            )

    def _on_map(self, message: Any) -> None:
        if message.header.frame_id.lstrip("/") != self._frames.world_frame:
            raise DataError(f"The map is in '{message.header.frame_id}'. Set world_frame to that.")
        self.obstacles.map = messages.read_grid(message)
        while self._depth_subscriptions:
            self._node.destroy_subscription(self._depth_subscriptions.pop())
        self.update()

    def _on_scan(self, message: Any) -> None:
        T_base_laser = self._tree.lookup(self._frames.base_frame, message.header.frame_id)
        self.scan, self.scan_wall_s = messages.read_scan(message, T_base_laser), time.monotonic()
        self._scans = [*self._scans[-4:], (messages.seconds(message.header.stamp), self.scan)]
