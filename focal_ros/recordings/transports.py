"""Follows one image topic, so that each message that comes out can be decoded by itself."""

import dataclasses
import itertools
import re
import types
from typing import Any

import numpy as np

from focal_ros.errors import DataError
from focal_ros.recordings.images import MAX_PIXELS, RawImage, encoding_of, unzipped
from focal_ros.recordings.ros_types import AnyImage, Header
from focal_ros.recordings.topics import named_content

VIDEO_TYPES = {
    "ffmpeg_image_transport_msgs/msg/FFMPEGPacket": (
        "std_msgs/Header header\nint32 width\nint32 height\nstring encoding\nuint64 pts\n"
        "uint8 flags\nbool is_bigendian\nuint8[] data"
    ),
    "foxglove_msgs/msg/CompressedVideo": (
        "builtin_interfaces/Time timestamp\nstring frame_id\nuint8[] data\nstring format"
    ),
    "theora_image_transport/msg/Packet": (
        "std_msgs/Header header\nuint8[] data\nint32 b_o_s\nint32 e_o_s\nint64 granulepos\n"
        "int64 packetno"
    ),
}
"""Each with its definition."""

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage", *VIDEO_TYPES)

_DECODERS = {
    "h264": r"[hx]\.?264|avc",
    "hevc": r"[hx]\.?265|hevc",
    "libdav1d": "av1",
    "vp9": "vp9",
    "vp8": "vp8|libvpx",
}
_MOST_DELAYED = 64


@dataclasses.dataclass(frozen=True)
class Unpacked:
    """An image, and what the caller gave with the message that it came from."""

    message: AnyImage
    tag: Any


class Transport:
    """Video must be decoded in order, so every message of the topic goes through `unpack`."""

    def __init__(self, topic: str) -> None:
        content = named_content(topic)
        # Drivers use either name for 16-bit depth and for 16-bit infrared.
        self._relabel = {"depth": ("mono16", "16UC1"), "infrared": ("16UC1", "mono16")}.get(content)
        self._video: _Video | None = None

    def unpack(self, message: Any, tag: Any = None) -> list[Unpacked]:
        """Return the images that are ready: for video, none until a keyframe has come."""
        if not (decoder := _decoder_for(message)):
            return [Unpacked(self._still(message), tag)]
        if not self._video or self._video.decoder != decoder:
            self._video = _Video(decoder)
        header = getattr(message, "header", None) or types.SimpleNamespace(
            stamp=message.timestamp, frame_id=message.frame_id
        )
        return self._video.decode(bytes(message.data), header, tag)

    def rest(self) -> list[Unpacked]:
        """Return the frames that a video still holds back at its end."""
        return self._video.frames(None) if self._video else []

    @property
    def frameless(self) -> int:
        """How many packets of video have given no frame so far."""
        return self._video.frameless if self._video else 0

    def _still(self, message: Any) -> AnyImage:
        message = unzipped(message)
        if not self._relabel or encoding_of(message) != self._relabel[0]:
            return message
        if hasattr(message, "encoding"):
            return dataclasses.replace(RawImage.of(message), encoding=self._relabel[1])
        packing = message.format.replace(*self._relabel, 1)
        return types.SimpleNamespace(header=message.header, format=packing, data=message.data)


class _Video:
    def __init__(self, decoder: str) -> None:
        import av

        self.decoder, self._av = decoder, av
        self._context: Any = av.CodecContext.create(decoder, "r")
        self._context.options = {"max_pixels": str(MAX_PIXELS)}
        self._numbers, self._started = itertools.count(), False
        self._waiting: dict[int, tuple[Header, Any]] = {}
        self._setup: dict[int, bytes] = {}
        self._last: RawImage | None = None
        self.frameless = 0

    def decode(self, data: bytes, header: Header, tag: Any) -> list[Unpacked]:
        if not data:  # It is how Theora says that nothing has changed.
            same = self._last if self.decoder == "theora" else None
            return [Unpacked(dataclasses.replace(same, header=header), tag)] if same else []
        if self.decoder == "theora" and data[0] & 0x80:  # FFmpeg wants its three headers at once.
            self._setup[data[0]] = len(data).to_bytes(2, "big") + data
            self._context = self._av.CodecContext.create("theora", "r")
            self._context.extradata = b"".join(part for _, part in sorted(self._setup.items()))
            return []
        packet = self._av.Packet(data)
        packet.pts = number = next(self._numbers)
        self._waiting[number] = header, tag
        self.frameless += 1
        self._waiting.pop(number - _MOST_DELAYED, None)
        return self.frames(packet)

    def frames(self, packet: object) -> list[Unpacked]:
        try:
            decoded = self._context.decode(packet)
        except (self._av.FFmpegError, ValueError):
            decoded = []
        ready = []
        for frame in decoded:
            self._started |= bool(frame.key_frame)
            if self._started and not frame.is_corrupt and frame.pts in self._waiting:
                header, tag = self._waiting.pop(frame.pts)
                rgb = np.ascontiguousarray(frame.to_ndarray(format="rgb24"))
                height, width, _ = rgb.shape
                image = RawImage(header, height, width, "rgb8", 0, 3 * width, rgb.ravel())
                self._last, self.frameless = image, self.frameless - 1
                ready.append(Unpacked(image, tag))
        return ready


def _decoder_for(message: Any) -> str:
    """Name FFmpeg's decoder for a packet of video; empty for a still picture."""
    if hasattr(message, "granulepos"):
        return "theora"
    if hasattr(message, "step"):
        return ""
    name = str(getattr(message, "format", None) or getattr(message, "encoding", ""))
    found = (decoder for decoder, names in _DECODERS.items() if re.search(names, name.lower()))
    if not (decoder := next(found, "")) and not (
        hasattr(message, "header") and hasattr(message, "format")
    ):
        raise DataError(f"Video in '{name}' is not read. Use H.264, H.265, AV1, VP8 or VP9.")
    return decoder
