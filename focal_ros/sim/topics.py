"""The simulator's ROS topics, as plain values for the `sim` node and for recordings."""

import dataclasses
import math
from collections.abc import Iterator

import numpy as np

from focal_ros.geometry.poses import T_BODY_OPTICAL, planar_pose, pose, turn
from focal_ros.recordings import messages as m
from focal_ros.recordings.recorder import Recorder
from focal_ros.sim.simulator import LASER_ANGLES, LASER_RANGE_M, Capture, Simulator
from focal_ros.sim.world import LASER_HEIGHT_M

JOINTS = ("pan_joint", "tilt_joint")
TYPES = {
    "/clock": "rosgraph_msgs/msg/Clock",
    "/tf": "tf2_msgs/msg/TFMessage",
    "/tf_static": "tf2_msgs/msg/TFMessage",
    "map": "nav_msgs/msg/OccupancyGrid",
    "odom": "nav_msgs/msg/Odometry",
    "joint_states": "sensor_msgs/msg/JointState",
    "collision": "std_msgs/msg/Bool",
    "scan": "sensor_msgs/msg/LaserScan",
    "camera/camera_info": "sensor_msgs/msg/CameraInfo",
    "camera/depth": "sensor_msgs/msg/Image",
    "camera/instances": "sensor_msgs/msg/Image",
    "camera/image_raw": "sensor_msgs/msg/Image",
}
LATCHED = ("/tf_static", "map")

Messages = Iterator[tuple[str, m.Fields]]


@dataclasses.dataclass(frozen=True)
class Topics:
    """Describes a simulator's state. A prefix keeps its frames apart from a real robot's."""

    simulator: Simulator
    frame_prefix: str = "sim/"

    def once(self) -> Messages:
        """The map and the fixed transforms."""
        links = [
            ("map", "odom", np.eye(4)),
            ("base_link", "laser", pose(position=(0, 0, LASER_HEIGHT_M))),
            ("camera_link", "camera_optical_frame", T_BODY_OPTICAL),
        ]
        yield "/tf_static", self._transforms(links)
        yield "map", m.occupancy_grid(self._header("map"), self.simulator.world.map)

    def motion(self) -> Messages:
        """The clock, odometry, joints and moving transforms."""
        body = self.simulator.body
        T_odom_base, (pan, tilt) = planar_pose(*body.odometry), body.head
        links = [
            ("odom", "base_link", T_odom_base),
            ("base_link", "pan_link", pose(turn(yaw=pan), body.T_base_camera[:3, 3])),
            ("pan_link", "camera_link", pose(turn(pitch=tilt))),
        ]
        yield "/clock", {"clock": m.time(body.time_s)}
        yield "/tf", self._transforms(links)
        yield (
            "joint_states",
            {"header": self._header("base_link"), "name": list(JOINTS), "position": body.head},
        )
        yield (
            "odom",
            {
                "header": self._header("odom"),
                "child_frame_id": f"{self.frame_prefix}base_link",
                "pose": {"pose": m.pose(T_odom_base)},
                "twist": {"twist": m.twist(*body.velocity)},
            },
        )

    def surroundings(self) -> Messages:
        """The laser, and whether the robot is pushing against something."""
        yield "collision", {"data": self.simulator.body.touching}
        yield (
            "scan",
            {
                "header": self._header("laser"),
                "angle_min": float(LASER_ANGLES[0]),
                "angle_max": float(LASER_ANGLES[-1]),
                "angle_increment": math.tau / len(LASER_ANGLES),
                "range_max": LASER_RANGE_M,
                "ranges": self.simulator.scan().ranges_m.astype(np.float32),
            },
        )

    def images(self, capture: Capture) -> Messages:
        """One frame; the colour image comes last, so the rest is there when it arrives."""
        head = m.header(capture.stamp_s, f"{self.frame_prefix}camera_optical_frame")
        yield "camera/camera_info", m.camera_info(head, capture.camera)
        if capture.depth_m is not None:
            yield "camera/depth", m.image(head, capture.depth_m)
        yield "camera/instances", m.image(head, capture.instance)
        yield "camera/image_raw", m.image(head, capture.rgb)

    def record(self, recorder: Recorder, namespace: str, messages: Messages) -> Messages:
        """Pass messages on, writing each to a bag."""
        for topic, fields in messages:
            name = topic if topic.startswith("/") else f"{namespace.rstrip('/')}/{topic}"
            recorder.write(name, TYPES[topic], self.simulator.body.time_s, fields, topic in LATCHED)
            yield topic, fields

    def _header(self, frame: str) -> m.Fields:
        return m.header(self.simulator.body.time_s, self.frame_prefix + frame)

    def _transforms(self, links: list[tuple[str, str, np.ndarray]]) -> m.Fields:
        now, prefix = self.simulator.body.time_s, self.frame_prefix
        return {"transforms": [m.transform(now, prefix + a, prefix + b, T) for a, b, T in links]}
