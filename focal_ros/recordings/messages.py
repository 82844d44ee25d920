"""Between our values and ROS messages, whether rclpy's or a bag's.

Outgoing messages are plain dicts of the fields that are set, so that publishing and recording
share one description.
"""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from focal_ros.errors import DataError
from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.grid import OccupancyGrid
from focal_ros.geometry.poses import from_quat, quat_xyzw
from focal_ros.geometry.ranging import Scan
from focal_ros.geometry.transforms import TransformTree
from focal_ros.recordings.ros_types import Header, Quaternion, Time, Vector3

Fields = dict[str, Any]

_ENCODINGS = {"uint8": "rgb8", "uint16": "mono16", "float32": "32FC1"}


def time(seconds: float) -> Fields:
    """A `Time` or a `Duration`."""
    whole, nanoseconds = divmod(round(seconds * 1e9), 10**9)
    return {"sec": whole, "nanosec": nanoseconds}


def header(stamp_s: float, frame: str) -> Fields:
    """A `Header`."""
    return {"stamp": time(stamp_s), "frame_id": frame}


def same_header(source: Header) -> Fields:
    """A copy of a `Header`, exact to the nanosecond."""
    stamp = {"sec": source.stamp.sec, "nanosec": source.stamp.nanosec}
    return {"stamp": stamp, "frame_id": source.frame_id}


def xyz(values: Iterable[float]) -> Fields:
    """A `Point`, a `Vector3` or, with four values, a `Quaternion`."""
    return dict(zip("xyzw", map(float, values), strict=False))


def pose(T: np.ndarray) -> Fields:
    """A `Pose`."""
    return {"position": xyz(T[:3, 3]), "orientation": xyz(quat_xyzw(T))}


def transform(stamp_s: float, parent: str, child: str, T_parent_child: np.ndarray) -> Fields:
    """A `TransformStamped`."""
    parts = dict(zip(("translation", "rotation"), pose(T_parent_child).values(), strict=True))
    return {"header": header(stamp_s, parent), "child_frame_id": child, "transform": parts}


def twist(forward: float, leftward: float, turning: float) -> Fields:
    """A planar `Twist`."""
    return {"linear": xyz((forward, leftward, 0)), "angular": xyz((0, 0, turning))}


def image(head: Fields | Header, pixels: np.ndarray) -> Fields:
    """An `Image` of RGB bytes, 16-bit labels or metres."""
    return {
        "header": head,
        "height": pixels.shape[0],
        "width": pixels.shape[1],
        "encoding": _ENCODINGS[pixels.dtype.name],
        "step": pixels[0].nbytes,
        "data": np.ascontiguousarray(pixels).reshape(-1).view(np.uint8),
    }


def compressed_image(head: Fields | Header, rgb: np.ndarray) -> Fields:
    """A `CompressedImage`, as image_transport writes a JPEG."""
    import cv2

    data = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))[1].ravel()
    return {"header": head, "format": "rgb8; jpeg compressed bgr8", "data": data}


def camera_info(head: Fields | Header, camera: Pinhole) -> Fields:
    """A `CameraInfo` without distortion."""
    return {
        "header": head,
        "height": camera.height,
        "width": camera.width,
        "distortion_model": "plumb_bob",
        "d": np.zeros(5),
        "k": camera.matrix.ravel(),
        "r": np.eye(3).ravel(),
        "p": (camera.matrix @ np.eye(3, 4)).ravel(),
    }


def occupancy_grid(head: Fields | Header, grid: OccupancyGrid) -> Fields:
    """An `OccupancyGrid`."""
    height, width = grid.cells.shape
    origin = {"position": xyz((*grid.origin, 0)), "orientation": xyz((0, 0, 0, 1))}
    info = {"resolution": grid.resolution_m, "width": width, "height": height, "origin": origin}
    return {"header": head, "info": info, "data": grid.cells.ravel()}


def things(head: Fields | Header, found: Iterable[Any]) -> Fields:
    """A `Things`."""
    listed = [
        {**vars(each), "position": xyz(each.position or [math.nan] * 3), "box": each.box or 0}
        for each in found
    ]
    return {"header": head, "things": listed}


def fields_of(message: Any) -> Fields:
    """Describe a bag's message, of ROS 1 or ROS 2, for publishing."""

    def plain(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(plain, value))
        if isinstance(value, bytes):
            return np.frombuffer(value, np.uint8)
        return fields_of(value) if hasattr(value, "__dict__") else value

    named = vars(message).items()
    return {k.lower(): plain(v) for k, v in named if k != "seq" and not k.startswith("_")}


def seconds(stamp: Time) -> float:
    """Read a `Time` or a `Duration`."""
    return float(stamp.sec + stamp.nanosec * 1e-9)


def read_xyz(point: Vector3) -> tuple[float, float, float]:
    """Read a `Point` or a `Vector3`."""
    return point.x, point.y, point.z


def read_pose(position: Vector3, quaternion: Quaternion) -> tuple[float, ...]:
    """Read a position and a quaternion as the seven numbers that `TransformTree.add` takes."""
    return (*read_xyz(position), *read_xyz(quaternion), quaternion.w)


def read_transforms(tree: TransformTree, message: Any, static: bool) -> None:
    """Add a `TFMessage` to a tree."""
    for each in message.transforms:
        values = read_pose(each.transform.translation, each.transform.rotation)
        tree.add(
            each.header.frame_id, each.child_frame_id, seconds(each.header.stamp), values, static
        )


def read_grid(message: Any) -> OccupancyGrid:
    """Read an `OccupancyGrid`, leaving aside any turn of its origin; see `read_grid_turn`."""
    info = message.info
    if (
        len(message.data) != info.width * info.height
        or not len(message.data)
        or not 0 < info.resolution < math.inf
    ):
        raise DataError(
            f"A {info.width}x{info.height} map has {len(message.data)} cells of "
            f"{info.resolution} m."
        )
    if not math.isfinite(sum(read_pose(info.origin.position, info.origin.orientation))):
        raise DataError("A map's origin is not finite.")
    cells = np.frombuffer(message.data, np.int8).reshape(info.height, info.width)
    return OccupancyGrid(cells, info.resolution, read_xyz(info.origin.position)[:2])


def read_grid_turn(message: Any) -> np.ndarray:
    """Return the transform that turns `read_grid`'s result about its corner, into its frame."""
    values = read_pose(message.info.origin.position, message.info.origin.orientation)
    T = from_quat(values[:3], values[3:] if any(values[3:]) else (0, 0, 0, 1))
    return np.asarray(T @ from_quat(np.negative(values[:3]), (0, 0, 0, 1)))


def read_scan(message: Any, T_base_laser: np.ndarray) -> Scan:
    """Read a `LaserScan` by REP 117: +inf is clear, -inf too close, and out of range invalid."""
    ranges, low, high = np.array(message.ranges, float), message.range_min, message.range_max
    step = message.angle_increment
    if not (
        len(ranges) > 1 and 0 < abs(step) < 1 and abs(message.angle_min) < 7 and 0 <= low < high
    ):
        raise DataError(
            f"A scan has {len(ranges)} beams, {step:g} rad apart from {message.angle_min:g}, "
            f"for ranges from {low:g} to {high:g} m."
        )
    angles = message.angle_min + step * np.arange(len(ranges))
    too_close, clear = ranges == -np.inf, (ranges == np.inf) | (ranges == high)
    ranges[~((ranges >= max(low, 1e-6)) & (ranges <= high))] = np.nan
    ranges[too_close], ranges[clear] = low, np.inf
    x, y = T_base_laser[:2, :2] @ [np.cos(angles), np.sin(angles)]
    return Scan(ranges, np.arctan2(y, x), (T_base_laser[0, 3], T_base_laser[1, 3]))
