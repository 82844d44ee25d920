"""The fields that we read from messages, which are classes of rclpy's or else of rosbags'."""

from collections.abc import Sequence
from typing import Protocol

# ruff: noqa: D101  Each has the name of its message.


class Time(Protocol):
    sec: int
    nanosec: int


class Header(Protocol):
    stamp: Time
    frame_id: str


class Vector3(Protocol):
    x: float
    y: float
    z: float


class Quaternion(Vector3, Protocol):
    w: float


class RegionOfInterest(Protocol):
    x_offset: int
    y_offset: int
    width: int
    height: int


class CameraInfo(Protocol):
    header: Header
    width: int
    height: int
    distortion_model: str
    binning_x: int
    binning_y: int
    roi: RegionOfInterest


class Image(Protocol):
    header: Header
    width: int
    height: int
    encoding: str
    is_bigendian: int
    step: int
    data: bytes


class CompressedImage(Protocol):
    header: Header
    format: str
    data: bytes


class PointField(Protocol):
    name: str
    offset: int
    datatype: int


class PointCloud2(Protocol):
    width: int
    height: int
    fields: Sequence[PointField]
    is_bigendian: bool
    point_step: int
    row_step: int
    data: bytes


AnyImage = Image | CompressedImage
