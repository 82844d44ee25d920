"""Rigid transforms as 4x4 matrices. Body frames are x forward, z up; optical z forward, y down."""

import math
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from focal_ros.errors import SettingError

Axis = Literal["+x", "-x", "+y", "-y", "+z", "-z"]

T_BODY_OPTICAL = np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])


def pose(rotation: ArrayLike | None = None, position: ArrayLike = (0, 0, 0)) -> np.ndarray:
    """Join a 3x3 rotation and a position."""
    T = np.eye(4)
    T[:3, :3] = np.eye(3) if rotation is None else rotation
    T[:3, 3] = position
    return T


def turn(roll: float = 0, pitch: float = 0, yaw: float = 0) -> np.ndarray:
    """Return the 3x3 rotation for ROS's fixed-axis angles; positive pitch looks down."""
    (cr, cp, cy), (sr, sp, sy) = np.cos([roll, pitch, yaw]), np.sin([roll, pitch, yaw])
    return np.array(
        [
            [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr],
            [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr],
            [-sp, cp * sr, cp * cr],
        ]
    )


def planar_pose(x: float, y: float, yaw: float) -> np.ndarray:
    """Return the pose of something that stands on the floor."""
    return pose(turn(yaw=yaw), (x, y, 0))


def planar_part(T: np.ndarray) -> tuple[float, float, float]:
    """Return x, y and yaw."""
    return float(T[0, 3]), float(T[1, 3]), math.atan2(T[1, 0], T[0, 0])


def from_quat(position: ArrayLike, quat_xyzw: ArrayLike) -> np.ndarray:
    """Build a pose from the parts of a ROS message."""
    return pose(Rotation.from_quat(quat_xyzw).as_matrix(), position)


def quat_xyzw(T: np.ndarray) -> np.ndarray:
    """Return a pose's rotation in ROS's order."""
    return np.asarray(Rotation.from_matrix(T[:3, :3]).as_quat())


def pose_summary(T: np.ndarray) -> dict[str, list[float]]:
    """Return a pose as JSON holds it."""
    return {"position": T[:3, 3].tolist(), "quat_xyzw": quat_xyzw(T).tolist()}


def transform(T_a_b: np.ndarray, points_b: ArrayLike) -> np.ndarray:
    """Move points, (..., 3), from frame b to frame a."""
    return np.einsum("ij,...j->...i", T_a_b[:3, :3], np.asarray(points_b)) + T_a_b[:3, 3]


def wrap(angle: Any) -> Any:
    """Bring angles into [-pi, pi)."""
    return (angle + math.pi) % math.tau - math.pi


def bearing(direction: np.ndarray) -> tuple[Any, Any]:
    """Return the yaw and the downward pitch of directions, (..., 3)."""
    x, y, z = np.moveaxis(direction, -1, 0)
    return np.arctan2(y, x), np.arctan2(-z, np.hypot(x, y))


def axis_vector(axis: Axis) -> np.ndarray:
    """Turn a name such as `-y` into a unit vector."""
    return np.eye(3)["xyz".index(axis[1])] * float(f"{axis[0]}1")


def levelling(up: ArrayLike) -> np.ndarray:
    """Return the smallest rotation that turns `up` to +z."""
    return np.asarray(Rotation.align_vectors([[0, 0, 1]], [up])[0].as_matrix())


def look_at(eye: ArrayLike, target: ArrayLike, up: ArrayLike = (0, 0, 1)) -> np.ndarray:
    """Return `T_world_optical` for a camera at `eye` that faces `target`."""
    forward = np.subtract(target, eye, dtype=float)
    right = np.cross(forward, np.asarray(up))
    if not np.linalg.norm(right) > 1e-9 * np.linalg.norm(forward):
        raise SettingError(
            "The eye and the target coincide or line up with the up axis. Move one of them."
        )
    axes = np.stack([right, np.cross(forward, right), forward], axis=1)
    return pose(axes / np.linalg.norm(axes, axis=0), eye)
