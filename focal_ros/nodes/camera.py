"""The `camera` node: streams a device, a pipeline, a video or pictures."""

import contextlib
import time

import numpy as np
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from focal_ros.errors import DataError
from focal_ros.geometry.camera import Pinhole
from focal_ros.nodes.base import ERROR, OK, WARN, BaseNode, Status
from focal_ros.nodes.ros import FRAMES, SENSOR, send, subscribed
from focal_ros.nodes.settings import CameraNodeConfig, ImageTopics
from focal_ros.recordings import messages
from focal_ros.recordings.cameras import CameraConfig, Source

_RETRY_S = 1.0


class CameraNode(BaseNode):
    """A live source that fails is opened again; a stored one that fails ends the node."""

    def prepare(self) -> None:
        """Check the source and read the calibration."""
        self._config = config = self.config(CameraConfig)
        self._source = Source(config)

    def start(self) -> None:
        """Begin streaming."""
        topics = self.config(ImageTopics)
        qos = SENSOR if self.config(CameraNodeConfig).best_effort else FRAMES
        compressed = f"{self.resolve_topic_name(topics.image_topic)}/compressed"
        self._outputs = (
            (self.advertise(Image, topics.image_topic, qos), messages.image),
            (self.advertise(CompressedImage, compressed, qos), messages.compressed_image),
        )
        self._info = self.advertise(CameraInfo, topics.info)
        self._count, self._problem, self._due_s = 0, "", time.monotonic()
        self._misfit = ""
        self.work(self._stream)

    def stop(self) -> None:
        """End a blocked read."""
        self._source.interrupt()

    def status(self) -> Status:
        """Report failures and a missing calibration."""
        values = {"source": self._source.name, "frames": self._count}
        if self._problem:
            return ERROR if self._source.live else WARN, self._problem, values
        if self._misfit:
            return WARN, f"Streaming uncalibrated. {self._misfit}", values
        if not (self._source.calibration or self._config.fov_deg):
            return WARN, "Streaming uncalibrated. Set calibration or fov_deg.", values
        return OK, "Streaming", values

    def _stream(self) -> None:
        while not self.stopping.is_set():
            try:
                self._play_once()
            except DataError as error:
                if not self._source.live:
                    raise
                self._problem = str(error)
                if not self.stopping.wait(_RETRY_S):
                    self.complain("Reconnecting", error)
            if not (self._source.live or self._config.loop):
                self._problem = "The source has ended."
                return

    def _play_once(self) -> None:
        with contextlib.closing(self._source.frames()) as frames:
            for rgb in frames:
                if not self._source.live:
                    self._due_s = max(
                        self._due_s + 1 / (self._source.rate_hz or 30), time.monotonic() - 0.1
                    )
                if self.stopping.wait(max(self._due_s - time.monotonic(), 0)):
                    return
                self._publish(rgb)

    def _publish(self, rgb: np.ndarray) -> None:
        header, (height, width) = messages.header(self.now_s, self._config.frame_id), rgb.shape[:2]
        info = {"header": header, "width": width, "height": height}
        if calibration := self._source.calibration:
            try:
                info, self._misfit = calibration.message(header, width, height), ""
            except DataError as error:
                self._misfit = str(error)
                self.complain("Streaming uncalibrated", error)
        elif self._config.fov_deg:
            info = messages.camera_info(
                header, Pinhole.with_fov(width, height, self._config.fov_deg)
            )
        send(self._info, info)
        for publisher, describe in self._outputs:
            if subscribed(publisher):
                send(publisher, describe(header, rgb))
        self._count, self._problem = self._count + 1, ""
