"""Decodes image messages from rclpy or from a bag, by cv_bridge's conventions but without it."""

import io
import sys
import types
from typing import cast

import cv2
import numpy as np
from PIL import Image as Pillow
from rosbags.image import ImageError, image_to_cvimage
from rosbags.image.image import ENCODINGMAP, to_cvtype

from focal_ros.errors import DataError, SettingError, suggest
from focal_ros.recordings.ros_types import AnyImage, CompressedImage, Image

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")

_DEPTH_ENCODINGS = ("16UC1", "32FC1")
_PLAIN = {"8UC1": "mono8", "8UC3": "bgr8", "8UC4": "bgra8"}
_PLANAR = {"nv12": cv2.COLOR_YUV2RGB_NV12, "nv21": cv2.COLOR_YUV2RGB_NV21}
_MAX_PIXELS = 64 << 20
_PNG = b"\x89PNG"


def encoding_of(message: AnyImage) -> str:
    """Return the encoding of an `Image`, or the source encoding that a `CompressedImage` names."""
    return str(message.encoding if hasattr(message, "encoding") else message.format.split(";")[0])


def is_depth(message: AnyImage) -> bool:
    """Tell whether an image holds distances."""
    packing = getattr(message, "format", "")
    return encoding_of(message) in _DEPTH_ENCODINGS or "compressedDepth" in packing


def decode_rgb(message: AnyImage, encoding: str = "") -> np.ndarray:
    """Return RGB `uint8`, (H, W, 3), for an `Image` or a `CompressedImage`.

    `encoding` replaces that of an `Image` whose driver names the wrong one.
    """
    if is_depth(message) and not (encoding and hasattr(message, "encoding")):
        given = encoding_of(message)
        raise DataError(f"This is a depth image ({given}); a camera image is needed.")
    if not hasattr(message, "encoding"):
        return _decode_compressed(message)
    message = cast(Image, message)
    encoding = encoding or message.encoding
    encoding = _PLAIN.get(encoding, encoding)
    try:
        pixels = _pixels(message, encoding)
        if encoding == "rgb8":
            return pixels
        if encoding in _PLANAR:
            return cv2.cvtColor(pixels, _PLANAR[encoding])
        native = types.SimpleNamespace(
            encoding=encoding, height=message.height, width=message.width
        )
        native.data, native.is_bigendian = pixels, sys.byteorder == "big"
        return np.asarray(image_to_cvimage(native, "rgb8"))  # type: ignore[arg-type]
    except (ImageError, cv2.error, KeyError, ValueError) as error:
        raise DataError(f"Cannot decode a {encoding} image: {error}") from None


def check_encoding(encoding: str) -> None:
    """Refuse an override that `decode_rgb` does not know."""
    if encoding and encoding not in ENCODINGMAP:
        raise SettingError(f"Unknown encoding '{encoding}'. {suggest(encoding, ENCODINGMAP)}")


def decode_depth(message: AnyImage) -> np.ndarray:
    """Return metres as `float32`, (H, W), with NaN where there is no reading."""
    encoding = encoding_of(message)
    if hasattr(message, "encoding"):
        if encoding not in (*_DEPTH_ENCODINGS, "mono16"):
            raise DataError(f"A depth image must be 16UC1 or 32FC1, not {encoding}.")
        values = _pixels(cast(Image, message), encoding)
    else:
        data = bytes(message.data)
        if (start := data.find(_PNG, 0, 16)) < 0:
            raise DataError(
                f"Depth compressed as '{message.format}' is not PNG. Record it as PNG or raw."
            )
        values = _decompress(data[start:], cv2.IMREAD_UNCHANGED)
        if encoding == "32FC1" and start == 12:  # Inverse depth, with two constants in a header.
            scale, offset = np.frombuffer(data, "<f4", 2, 4)
            values = scale / (np.where(values, values, np.nan).astype(np.float32) - offset)
    if values.ndim != 2 or values.dtype == np.uint8:
        raise DataError(f"This {encoding} depth lost its range when it was compressed. Use PNG.")
    metres = values.astype(np.float32) * np.float32(1 if values.dtype.kind == "f" else 0.001)
    metres[~((metres > 0) & (metres < np.inf))] = np.nan
    return metres


def _pixels(message: Image, encoding: str) -> np.ndarray:
    """Drop row padding and fix the byte order."""
    _, _, kind, channels = to_cvtype(encoding)
    dtype = np.dtype(kind).newbyteorder(">" if message.is_bigendian else "<")
    rows = message.height * 3 // 2 if encoding in _PLANAR else message.height
    row_bytes = message.width * channels * dtype.itemsize
    if not 0 < row_bytes <= message.step or not 0 < rows * message.step <= len(message.data):
        raise DataError(
            f"A {message.width}x{message.height} {encoding} image needs {rows} rows of {row_bytes} "
            f"bytes, but has step {message.step} and {len(message.data)} bytes. "
            "Check the camera driver."
        )
    padded = np.frombuffer(message.data, np.uint8, rows * message.step).reshape(rows, -1)
    values = np.ascontiguousarray(padded[:, :row_bytes]).view(dtype).astype(kind, copy=False)
    return values.reshape(rows, -1, channels) if channels > 1 else values


def _decode_compressed(message: CompressedImage) -> np.ndarray:
    encoding = encoding_of(message)
    if encoding.startswith("bayer_") and encoding.endswith("8"):
        # image_transport compresses a mosaic as it is, as a grey picture.
        pixels = _decompress(message.data, cv2.IMREAD_ANYCOLOR)
        if pixels.ndim == 2:
            height, width = pixels.shape
            mosaic = {"height": height, "width": width, "step": width, "data": pixels.ravel()}
            return decode_rgb(types.SimpleNamespace(encoding=encoding, is_bigendian=0, **mosaic))
    bgr = _decompress(message.data, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)


def _decompress(data: bytes, flags: int) -> np.ndarray:
    try:
        with Pillow.open(io.BytesIO(data)) as header:
            width, height = header.size
    except (OSError, ValueError, Pillow.DecompressionBombError):
        width = height = 0
    if width * height > _MAX_PIXELS:
        raise DataError(f"A {width}x{height} image is over the limit of {_MAX_PIXELS >> 20} MP.")
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags) if width else None
    if pixels is None:
        raise DataError(f"A compressed image of {len(data)} bytes is damaged or of unknown format.")
    return pixels
