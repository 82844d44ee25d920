"""Frames from a V4L2 device, a GStreamer pipeline, a network stream, a video or pictures."""

import dataclasses
import functools
import re
import shlex
import shutil
import subprocess
from collections.abc import Generator
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from focal_ros.errors import DataError
from focal_ros.files import IMAGE_SUFFIXES, UNREAD_SUFFIXES, list_images, read_image
from focal_ros.recordings.calibration import Calibration
from focal_ros.settings import NonNegative, Pixels, Settings

Frames = Generator[np.ndarray, None, None]
_TIMEOUT_MS = 5000
_FOLDER_HZ = 10.0


@dataclasses.dataclass(frozen=True)
class CameraConfig(Settings):
    """What to stream."""

    source: str = "/dev/video0"
    """A V4L2 device or its number, an `rtsp://` URL, a GStreamer pipeline, a video, or pictures."""

    width: Pixels = 640
    """Asked of a V4L2 device or a GStreamer pipeline; other sources keep their own size."""

    height: Pixels = 480
    """As `width`."""

    rate_hz: NonNegative = 0.0
    """The pace of a video or pictures; 0 is the video's own, or 10 for pictures."""

    loop: bool = True
    """Start a video or pictures again at the end."""

    frame_id: str = "camera_optical_frame"
    """The optical frame that images are stamped with."""

    calibration: str = ""
    """A YAML file as `camera_calibration` writes it."""

    fov_deg: Annotated[float, msgspec.Meta(ge=0, le=170)] = 0.0
    """The horizontal field of view, for want of a calibration; 0 means uncalibrated."""


@functools.lru_cache(1)
def _read_still(path: Path, modified_ns: int) -> np.ndarray:
    return read_image(path)


class Source:
    """`frames()` opens the source anew each time, and raises `DataError` when it fails."""

    def __init__(self, config: CameraConfig) -> None:
        self._config = config
        self._text = f"/dev/video{config.source}" if config.source.isdigit() else config.source
        self._path = Path(self._text).expanduser()
        self.name = re.sub(
            r"://\S*@|(?<=pw=)\S+", lambda m: "://***@" if m[0][0] == ":" else "***", self._text
        )
        """The source without any password, for messages."""

        file = config.calibration
        self.calibration = Calibration.read(Path(file).expanduser()) if file else None
        self._device = self._text.startswith("/dev/")
        self._pipeline = "!" in self._text.split("://")[0] or " ! " in self._text
        stored = len(self._text) < 255 and self._path.exists() and not self._device
        self.live = not stored
        self.rate_hz = config.rate_hz or _FOLDER_HZ
        if not (stored or self._pipeline or "://" in self._text or self._path.exists()):
            devices = ", ".join(map(str, sorted(Path("/dev").glob("video*")))) or "none"
            raise DataError(f"The source {self.name} does not exist. V4L2 devices here: {devices}.")
        if self.live and self._pipeline and not shutil.which("gst-launch-1.0"):
            raise DataError(
                "A GStreamer pipeline needs gst-launch-1.0. Install gstreamer1.0-tools."
            )
        self._child: subprocess.Popen[bytes] | None = None

    def frames(self) -> Frames:
        """Yield RGB `uint8` frames."""
        if self.live and self._pipeline:
            yield from self._gstreamer()
        elif not self.live and self._path.is_dir():
            yield from map(read_image, list_images([self._path]))
        elif not self.live and self._path.suffix.lower() in IMAGE_SUFFIXES | UNREAD_SUFFIXES:
            yield _read_still(self._path, self._path.stat().st_mtime_ns)
        else:
            yield from self._opencv()

    def interrupt(self) -> None:
        """End a read that is waiting on a pipeline."""
        if child := self._child:
            child.kill()

    def _opencv(self) -> Frames:
        import cv2

        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
        if self._device:
            width, height = self._config.width, self._config.height
            size = (cv2.CAP_PROP_FRAME_WIDTH, width, cv2.CAP_PROP_FRAME_HEIGHT, height)
            capture = cv2.VideoCapture(self._text, cv2.CAP_V4L2, size)
        else:
            opening = (cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, _TIMEOUT_MS)
            reading = (cv2.CAP_PROP_READ_TIMEOUT_MSEC, _TIMEOUT_MS)
            address = self._text if self.live else str(self._path)
            capture = cv2.VideoCapture(address, cv2.CAP_FFMPEG, (*opening, *reading))
        try:
            self.rate_hz, count = self._config.rate_hz or capture.get(cv2.CAP_PROP_FPS), 0
            while (read := capture.read())[0]:
                count += 1
                yield cv2.cvtColor(read[1], cv2.COLOR_BGR2RGB)
            if self.live or not count:
                raise DataError(
                    f"{self.name} gives no frames. Check that it is connected, free and a video."
                )
        finally:
            capture.release()

    def _gstreamer(self) -> Frames:
        # OpenCV's wheels are built without GStreamer, so its own launcher feeds a pipe.
        width, height = self._config.width, self._config.height
        caps = f"video/x-raw,format=RGBA,width={width},height={height},pixel-aspect-ratio=1/1"
        words = shlex.split(re.sub(r"!\s*appsink[^!]*$", "", self._text))
        sink = f"! videoconvert ! videoscale ! {caps} ! fdsink".split()
        command, size = ["gst-launch-1.0", "-q", *words, *sink], 4 * width * height
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
        ) as self._child:
            try:
                assert self._child.stdout
                while len(data := self._child.stdout.read(size)) == size:
                    yield np.frombuffer(data, np.uint8).reshape(height, width, 4)[..., :3]
            finally:
                self._child.kill()
        raise DataError(f"The pipeline '{self.name}' has ended. Try it with gst-launch-1.0.")
