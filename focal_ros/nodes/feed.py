"""Subscribes to a camera, and holds only its newest frames."""

import collections
import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from rclpy.qos import ReliabilityPolicy
from sensor_msgs.msg import Image

from focal_ros.errors import DataError
from focal_ros.nodes.base import OK, WARN, BaseNode, Status
from focal_ros.nodes.ros import NEWEST, SENSOR
from focal_ros.nodes.settings import RateConfig
from focal_ros.recordings.images import decode_rgb

IMAGE_TOPIC, DEPTH_TOPIC, INFO_TOPIC = "camera/image_raw", "camera/depth", "camera/camera_info"
_SILENT_S = 3.0


class Feed:
    """An image topic, subscribed with the reliability of its publishers."""

    def __init__(self, node: BaseNode, topic: str, keep: int = 1) -> None:
        self._node, self._topic = node, node.resolve_topic_name(topic)
        self._name, self._subscription, self._qos = topic, None, None
        self._arrival = threading.Condition()
        self._arrivals_s: collections.deque[float] = collections.deque(maxlen=30)
        self._started_s = time.monotonic()
        self.recent: tuple[Any, ...] = ()
        """The newest `keep` messages, oldest first."""

        self._keep, self._busy_s, self._dropped = keep, 0.0, 0
        self._match()
        node.every(0.5, self._match)
        node.until_deactivated(self._unsubscribe)

    @property
    def silence_s(self) -> float:
        """Wall time since the last frame."""
        return time.monotonic() - (self._arrivals_s[-1] if self._arrivals_s else self._started_s)

    @property
    def published(self) -> bool:
        """Whether anything publishes the topic."""
        return bool(self._node.count_publishers(self._topic))

    def after(self, known: Any, timeout_s: float) -> Any:
        """Wait for a message other than `known`; None if none comes in time."""
        with self._arrival:
            fresh = self._arrival.wait_for(
                lambda: self.recent and self.recent[-1] is not known, timeout_s
            )
            return self.recent[-1] if fresh else None

    def process(self, handle: Callable[[Any, np.ndarray], None]) -> None:
        """On a worker thread, hand each newest frame's header and RGB to `handle`."""
        period_s, stopping = 1 / self._node.config(RateConfig).max_rate_hz, self._node.stopping

        def loop() -> None:
            message, due_s = None, 0.0
            while not stopping.wait(max(due_s - time.monotonic(), 0)):
                if newest := self.after(message, 0.1):
                    message, started_s = newest, time.monotonic()
                    try:
                        handle(message.header, decode_rgb(message))
                    except DataError as error:
                        self._dropped += 1
                        self._node.complain(f"Dropped a frame on {self._topic}", error)
                    self._busy_s, due_s = (
                        time.monotonic() - started_s,
                        max(due_s, started_s - period_s / 2) + period_s,
                    )

        self._node.work(loop)

    def explain_silence(self) -> str:
        """Name the topic, its publishers and the likely cause."""
        found = self._node.get_publishers_info_by_topic(self._topic)
        who = ", ".join(
            f"{each.node_name} ({each.topic_type}, {each.qos_profile.reliability.name})"
            for each in found
        )
        cause = (
            f"Its publishers: {who}."
            if found
            else "Nothing publishes it; start the camera or remap the topic."
        )
        return f"No frame on {self._topic} for {self.silence_s:.1f} s. {cause}"

    def status(self, **values: Any) -> Status:
        """Report the rate, or the silence."""
        times = list(self._arrivals_s)
        rate_hz = (len(times) - 1) / (time.monotonic() - times[0]) if len(times) > 1 else 0.0
        values.update(
            received_hz=f"{rate_hz:.1f}",
            frame_ms=f"{1000 * self._busy_s:.1f}",
            dropped=self._dropped,
        )
        if times and self.silence_s < _SILENT_S:
            return OK, "Running", values
        if self.silence_s > _SILENT_S:
            self._node.complain("Waiting", self.explain_silence())
        return WARN, self.explain_silence(), values

    def _match(self) -> None:
        found = self._node.get_publishers_info_by_topic(self._topic)
        lossy = any(each.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT for each in found)
        qos = SENSOR if lossy else NEWEST
        if qos is not self._qos and (found or not self._qos):
            self._unsubscribe()
            self._qos, self._subscription = (
                qos,
                self._node.create_subscription(Image, self._name, self._receive, qos),
            )

    def _unsubscribe(self) -> None:
        if self._subscription:
            self._node.destroy_subscription(self._subscription)

    def _receive(self, message: Any) -> None:
        with self._arrival:
            self.recent = (*self.recent, message)[-self._keep :]
            self._arrivals_s.append(time.monotonic())
            self._arrival.notify_all()
