"""A ground robot with one camera: its limits, where it stands, and where it is sent."""

import dataclasses
import math
from typing import Literal

import numpy as np

from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.poses import T_BODY_OPTICAL, bearing, planar_part, pose, turn
from focal_ros.settings import Positive, Settings

Point = tuple[float, float, float]


@dataclasses.dataclass(frozen=True)
class RobotConfig(Settings):
    """What the robot can do."""

    drive: Literal["differential", "holonomic", "none"] = "differential"
    """How the base moves; `none` is a fixed stand."""

    pan_tilt: bool = True
    """Whether the camera sits on a pan-tilt head."""

    radius_m: Positive = 0.2
    """The radius of a circle around the footprint."""

    max_speed: Positive = 0.4
    """In m/s."""

    max_acceleration: Positive = 0.8
    """In m/s^2; braking distances assume it too."""

    max_turn_rate: Positive = 1.2
    """In rad/s."""

    max_turn_acceleration: Positive = 3.0
    """In rad/s^2."""

    max_joint_speed: Positive = 2.0
    """Of the head, in rad/s."""

    pan_limit_deg: Positive = 170.0
    """How far the camera turns to either side."""

    tilt_limit_deg: Positive = 70.0
    """How far the camera looks up or down."""

    def within_head_limits(self, pan: float, tilt: float) -> tuple[float, float]:
        """Return the nearest angles that the head can take."""
        most_pan, most_tilt = math.radians(self.pan_limit_deg), math.radians(self.tilt_limit_deg)
        return min(max(pan, -most_pan), most_pan), min(max(tilt, -most_tilt), most_tilt)


@dataclasses.dataclass(frozen=True)
class Viewpoint:
    """Where the camera should be, and a point that it should face."""

    eye: Point
    gaze: Point


@dataclasses.dataclass(frozen=True, eq=False)
class Stance:
    """The measured poses of the base and the camera at one moment."""

    T_world_base: np.ndarray
    T_world_optical: np.ndarray
    twist: float = 0.0
    """How far `T_world_optical` has been turned about its axis, to fit what the camera sees."""

    @property
    def T_world_reported(self) -> np.ndarray:
        """The optical frame as TF has it."""
        return self.T_world_optical @ pose(turn(yaw=-self.twist))

    @property
    def xy(self) -> np.ndarray:
        """The base's position."""
        return self.T_world_base[:2, 3]

    @property
    def yaw(self) -> float:
        """The base's heading."""
        return planar_part(self.T_world_base)[2]

    @property
    def eye(self) -> np.ndarray:
        """The camera's position."""
        return self.T_world_optical[:3, 3]

    @property
    def floor_m(self) -> float:
        """The floor's height: the base's, or 0 under a camera that has none."""
        base_m = float(self.T_world_base[2, 3])
        return base_m if self.eye[2] - base_m > 0.02 else 0.0

    @property
    def forward(self) -> np.ndarray:
        """The direction that the camera faces."""
        return self.T_world_optical[:3, 2]

    @property
    def head(self) -> tuple[float, float]:
        """The camera's pan (left) and tilt (down) relative to the base."""
        pan, tilt = bearing(self.T_world_base[:3, :3].T @ self.forward)
        return float(pan), float(tilt)

    @property
    def roll(self) -> float:
        """How far the picture must be turned counter-clockwise to be upright, in radians."""
        x, y, _ = self.T_world_optical[2, :3]
        return -math.atan2(-x, -y)

    @classmethod
    def floating(cls, T_world_optical: np.ndarray) -> "Stance":
        """Return the stance of a camera with no base under it."""
        return cls(T_world_optical @ T_BODY_OPTICAL.T, T_world_optical)


@dataclasses.dataclass(frozen=True, eq=False)
class Frame:
    """A picture, with the pose that was measured at its stamp."""

    stamp_s: float
    rgb: np.ndarray
    depth_m: np.ndarray | None
    """Registered to `rgb`; NaN where there is no reading."""

    camera: Pinhole
    stance: Stance
