"""Decodes image messages from rclpy or from a bag, by cv_bridge's conventions but without it."""

import contextlib
import dataclasses
import io
import struct
import zlib
from typing import Any, cast

import cv2
import numpy as np
import zstandard
from PIL import Image as Pillow
from rosbags.image import ImageError
from rosbags.image.image import ENCODINGMAP, convert_color, to_cvtype

from focal_ros.errors import DataError, SettingError, suggest
from focal_ros.photos import to_8_bits
from focal_ros.recordings.compressed_depth import decode_rvl
from focal_ros.recordings.ros_types import AnyImage, CompressedImage, Header, Image

DEPTH_ENCODINGS = ("16UC1", "32FC1")
MAX_PIXELS = 64 << 20
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"

_PLAIN = {"8UC1": "mono8", "8UC3": "bgr8", "8UC4": "bgra8", "16UC3": "bgr16", "16UC4": "bgra16"}
_PLANAR = {"nv12": cv2.COLOR_YUV2RGB_NV12, "nv21": cv2.COLOR_YUV2RGB_NV21}
_PNG = b"\x89PNG"
_ZSTD_HEADER = struct.Struct("<IIBII")
_DEPTH_HEADER = struct.Struct("<4xff")


@dataclasses.dataclass
class RawImage:
    """An `Image` that was unpacked from another message."""

    header: Header
    height: int
    width: int
    encoding: str
    is_bigendian: int
    step: int
    data: Any

    @classmethod
    def of(cls, message: Image) -> "RawImage":
        """Copy the fields, but not the pixels."""
        return cls(*(getattr(message, field.name) for field in dataclasses.fields(cls)))


def unzipped(message: AnyImage) -> AnyImage:
    """Return what the `zstd` transport packed, and any other message as it is."""
    if getattr(message, "format", "") != "zstd":
        return message
    data = bytes(message.data)
    with contextlib.suppress(struct.error, ValueError, zlib.error, zstandard.ZstdError):
        height, width, big, step, letters = _ZSTD_HEADER.unpack_from(data)
        encoding, packed = data[_ZSTD_HEADER.size :][:letters], data[_ZSTD_HEADER.size + letters :]
        if 0 < (size := height * step * 3 // 2) <= 8 * MAX_PIXELS:
            if packed.startswith(ZSTD_MAGIC):
                pixels = zstandard.ZstdDecompressor().stream_reader(packed).read(size)
            else:  # Despite its name, the plug-in writes gzip.
                pixels = zlib.decompressobj(zlib.MAX_WBITS + 32).decompress(packed, size)
            return RawImage(message.header, height, width, encoding.decode(), big, step, pixels)
    raise DataError(f"A zstd image of {len(data)} bytes is damaged.")


def encoding_of(message: AnyImage) -> str:
    """Return the encoding of an `Image`, or the source encoding that a `CompressedImage` names."""
    return str(message.encoding if hasattr(message, "encoding") else message.format.split(";")[0])


def is_depth(message: AnyImage) -> bool:
    """Tell whether an image holds distances."""
    packing = getattr(message, "format", "")
    return encoding_of(message) in DEPTH_ENCODINGS or "compressedDepth" in packing


def decode_rgb(message: AnyImage, encoding: str = "") -> np.ndarray:
    """Return RGB `uint8`, (H, W, 3), for an `Image` or a `CompressedImage`.

    `encoding` replaces that of an `Image` whose driver names the wrong one.
    """
    message = unzipped(message)
    if is_depth(message) and not encoding:
        given = encoding_of(message)
        raise DataError(f"This is a depth image ({given}); a camera image is needed.")
    if hasattr(message, "encoding"):
        encoding = encoding or message.encoding
        encoding, pixels = _PLAIN.get(encoding, encoding), None
    else:
        encoding, pixels = _decode_compressed(message)
    try:
        pixels = _pixels(cast(Image, message), encoding) if pixels is None else pixels
        if encoding in _PLANAR:
            return cv2.cvtColor(pixels, _PLANAR[encoding])
        if encoding not in ENCODINGMAP:
            raise ValueError("it is no camera encoding")
        if encoding.endswith("16"):
            encoding = encoding.replace("a16", "16").replace("16", "8")
            pixels = to_8_bits(pixels[..., :3] if pixels.ndim == 3 else pixels)
        return np.asarray(convert_color(pixels, encoding, "rgb8"))
    except (ImageError, cv2.error, KeyError, ValueError) as error:
        raise DataError(f"Cannot decode a {encoding} image: {error}") from None


def check_encoding(encoding: str) -> None:
    """Refuse an override that `decode_rgb` does not know."""
    if encoding and encoding not in ENCODINGMAP:
        raise SettingError(f"Unknown encoding '{encoding}'. {suggest(encoding, ENCODINGMAP)}")


def decode_depth(message: AnyImage) -> np.ndarray:
    """Return metres as `float32`, (H, W), with NaN where there is no reading."""
    encoding = encoding_of(message := unzipped(message))
    if hasattr(message, "encoding"):
        if encoding not in (*DEPTH_ENCODINGS, "mono16"):
            raise DataError(f"A depth image must be 16UC1 or 32FC1, not {encoding}.")
        values = _pixels(cast(Image, message), encoding)
    else:
        data, packing = bytes(message.data), message.format
        if "rvl" in packing.lower():
            values = decode_rvl(data[(start := _DEPTH_HEADER.size) :], MAX_PIXELS)
        elif (start := data.find(_PNG, 0, 16)) >= 0 or "tiff" in packing:
            values = _decompress(data[max(start, 0) :], packing, cv2.IMREAD_UNCHANGED)
        else:
            raise DataError(f"Depth compressed as '{packing}' is not PNG or RVL. Record it so.")
        if encoding == "32FC1" and start == _DEPTH_HEADER.size:  # It is inverse depth.
            scale, offset = _DEPTH_HEADER.unpack_from(data)
            with np.errstate(all="ignore"):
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


def _decode_compressed(message: CompressedImage) -> tuple[str, np.ndarray]:
    """Return the encoding that the payload really has, and its pixels."""
    flags = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
    pixels = _decompress(message.data, message.format, flags)
    pixels = pixels if pixels.dtype == np.uint8 else to_8_bits(pixels)
    source, _, stored = message.format.partition(";")
    if pixels.ndim == 3:  # Only PNG and JPEG are put in OpenCV's order first.
        return "rgb8" if "tiff" in stored and source.startswith("rgb") else "bgr8", pixels
    # A mosaic is compressed as it is, as a grey picture, unless it was made grey first.
    mosaic = source.startswith("bayer_") and "mono" not in stored
    return source.replace("16", "8") if mosaic else "mono8", pixels


def _decompress(data: bytes, packing: str, flags: int) -> np.ndarray:
    try:
        with Pillow.open(io.BytesIO(data)) as header:
            width, height = header.size
    except (OSError, ValueError, Pillow.DecompressionBombError):
        width = height = 0
    if width * height > MAX_PIXELS:
        raise DataError(f"A {width}x{height} image is over the limit of {MAX_PIXELS >> 20} MP.")
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags) if width else None
    if pixels is None:
        raise DataError(
            f"A '{packing}' image of {len(data)} bytes is damaged or of unknown format."
        )
    return pixels
