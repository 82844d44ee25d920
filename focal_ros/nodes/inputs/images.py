"""Subscribes to an image topic as its publishers offer it, and holds only the newest frames."""

import collections
import dataclasses
import functools
import importlib.util
import threading
import time
from collections.abc import Callable, Sequence

import numpy as np
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from rclpy.topic_endpoint_info import TopicEndpointInfo
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header

from focal_ros.errors import DataError, describe_error
from focal_ros.nodes.base import ERROR, OK, WARN, BaseNode, Status
from focal_ros.nodes.inputs.senders import Sender, with_sender
from focal_ros.nodes.ros import NEWEST, QUEUED, SENSOR, SENSOR_QUEUE, message_type
from focal_ros.nodes.settings import ImageTopics, InputConfig, RateConfig
from focal_ros.recordings import messages
from focal_ros.recordings.images import decode_rgb
from focal_ros.recordings.topics import TRANSPORTS
from focal_ros.recordings.transports import IMAGE_TYPES, Transport

_SILENT_S = 3.0
_JUMP_S = 0.5
_MOST_KEPT = 60


@dataclasses.dataclass(frozen=True, eq=False)
class Arrival:
    """An `Image` or a `CompressedImage`, and when it came."""

    message: Image | CompressedImage
    stamp_s: float
    """Its stamp or, if that is zero, the ROS time of its arrival."""

    wall_s: float
    sender: Sender


class ImageSubscriber:
    """Follows the publishers' message type, transport and reliability, also when they change."""

    def __init__(self, node: BaseNode, topic: str, twins: Sequence[str], frame: str = "") -> None:
        """An empty `topic` stays silent. `twins` are its transports; `frame` replaces its own."""
        self._frame = frame
        self._node, self._config = node, node.config(InputConfig)
        self.topic = topic and node.resolve_topic_name(topic)
        self._choices = [topic, *(f"{self.topic}/{each}" for each in twins)] if topic else []
        self._transport = Transport(self.topic)
        self._subscription: Subscription | None = None
        self._matched: tuple[str, type, QoSProfile] | None = None
        self._arrival = threading.Condition()
        self._arrivals_s: collections.deque[float] = collections.deque(maxlen=30)
        self._started_s = time.monotonic()
        self.recent: tuple[Arrival, ...] = ()
        """The frames that came within `keep_s` of the newest, oldest first."""

        self.keep_s = 0.0

        self.on_arrival: Callable[[Arrival], None] = lambda _: None
        self.on_failure: Callable[[str], None] = lambda _: None
        self._busy_s, self._dropped, self._failure = 0.0, 0, ""
        self._handling_s: float | None = None
        self._withheld = (-_SILENT_S, "")
        self._decoded_s, self._last_error = time.monotonic(), ""
        if topic:
            self._match()
            node.every(0.5, self._match)
            node.until_deactivated(self._unsubscribe)

    @classmethod
    def colour(cls, node: BaseNode) -> "ImageSubscriber":
        """Follow the node's `image_topic`."""
        frame = node.config(InputConfig).camera_frame
        twins = ["compressed", *(name for name in TRANSPORTS if "compressed" not in name)]
        return cls(node, node.config(ImageTopics).image_topic, twins, frame)

    @classmethod
    def depth(cls, node: BaseNode) -> "ImageSubscriber":
        """Follow the node's `depth_topic`."""
        return cls(node, node.config(InputConfig).depth_topic, ["compressedDepth", "zstd"])

    @property
    def silence_s(self) -> float:
        """Wall time since the last frame."""
        return time.monotonic() - (self._arrivals_s[-1] if self._arrivals_s else self._started_s)

    @property
    def published(self) -> bool:
        """Whether anything publishes the topic."""
        return any(map(self._node.get_publishers_info_by_topic, self._choices))

    def after(self, known: Arrival | None, timeout_s: float) -> Arrival | None:
        """Wait for a frame other than `known`; None if none comes in time."""
        with self._arrival:
            fresh = self._arrival.wait_for(
                lambda: self.recent and self.recent[-1] is not known, timeout_s
            )
            return self.recent[-1] if fresh else None

    def rgb(self, arrival: Arrival) -> np.ndarray:
        """Decode a colour frame."""
        return decode_rgb(arrival.message, self._config.encoding)

    def process(
        self, handle: Callable[[Header, np.ndarray], None], reset: Callable[[], None]
    ) -> None:
        """On a worker thread, hand each newest frame's header and RGB to `handle`.

        `reset` is called first whenever time has gone back.
        """
        period_s, stopping = 1 / self._node.config(RateConfig).max_rate_hz, self._node.stopping

        def loop() -> None:
            last, due_s = None, 0.0
            while not stopping.wait(max(due_s - time.monotonic(), 0)):
                if not (newest := self.after(last, 0.1)):
                    continue
                if last and newest.stamp_s < last.stamp_s - _JUMP_S:
                    reset()
                last, started_s = newest, time.monotonic()
                self._handle(newest, handle)
                # Frames may come a little early, or a camera at the limit would always wait.
                due_s = max(due_s, started_s - 1.5 * period_s) + period_s

        self._node.work(loop)

    def _handle(self, arrival: Arrival, handle: Callable[[Header, np.ndarray], None]) -> None:
        self._handling_s = started_s = time.monotonic()
        try:
            handle(arrival.message.header, self.rgb(arrival))
        except DataError as error:
            self._dropped, self._last_error = self._dropped + 1, str(error)
            self._node.complain(f"Dropped a frame on {self.topic}", error)
        except (Exception, SystemExit) as error:  # The model may recover, as from a full GPU.
            self._dropped, self._failure = self._dropped + 1, describe_error(error)
            self._node.complain("The model failed on a frame", self._failure)
            self.on_failure(self._failure)
        else:
            self._decoded_s, self._last_error, self._failure = time.monotonic(), "", ""
            self._busy_s = self._decoded_s - started_s
        self._handling_s = None

    def explain_silence(self) -> str:
        """Name the topic, its publishers and the likely cause."""
        found = [each for name in self._choices for each in self._publishers(name, any_type=True)]
        who = ", ".join(
            f"{each.node_name} ({each.topic_type}, {each.qos_profile.reliability.name})"
            for each in found
        )
        lossy = any(map(_is_best_effort, found))
        if not found:
            others = [
                name
                for name, kinds in self._node.get_topic_names_and_types()
                if set(kinds) & set(IMAGE_TYPES)
                and "/focal/" not in name
                and self._node.count_publishers(name)
            ]
            offer = f" Images are on {', '.join(sorted(others)[:8])}." if others else ""
            cause = f"Nothing publishes it; start the camera or set image_topic.{offer}"
        elif not any(each.topic_type in IMAGE_TYPES for each in found):
            cause = "That is not an image; set image_topic."
        elif not any(_is_installed(each.topic_type) for each in found):
            cause = f"Install the package {found[0].topic_type.partition('/')[0]} to read it."
        elif time.monotonic() - self._withheld[0] < _SILENT_S:
            cause = self._withheld[1]
        elif lossy and self._config.reliability == "reliable":
            cause = "A reliable subscriber hears no best-effort publisher; set reliability to auto."
        elif lossy:
            cause = "The driver has stalled, or DDS drops its large frames; see config/fastdds.xml."
        else:
            cause = "The driver has stalled or lost its device, or the network is down."
        publishers = f" Its publishers: {who}." if who else ""
        return f"No frame on {self.topic} for {self.silence_s:.1f} s.{publishers} {cause}"

    def status(self, **values: object) -> Status:
        """Report the rate, or the silence."""
        times = list(self._arrivals_s)
        rate_hz = (len(times) - 1) / (time.monotonic() - times[0]) if len(times) > 1 else 0.0
        values.update(
            received_hz=f"{rate_hz:.1f}",
            frame_ms=f"{1000 * self._busy_s:.1f}",
            dropped=self._dropped,
        )
        if (since_s := self._handling_s) and (busy_s := time.monotonic() - since_s) > _SILENT_S:
            return ERROR, f"The model has not answered on a frame for {busy_s:.0f} s.", values
        if self._failure:
            return ERROR, f"The model failed on the last frame: {self._failure}", values
        if times and self.silence_s < _SILENT_S:
            if self._last_error and time.monotonic() - self._decoded_s > _SILENT_S:
                return WARN, f"No frame on {self.topic} is usable. {self._last_error}", values
            return OK, "Running", values
        if self.silence_s > _SILENT_S:
            self._node.complain("Waiting", self.explain_silence())
        return WARN, self.explain_silence(), values

    def _publishers(self, topic: str, any_type: bool = False) -> list[TopicEndpointInfo]:
        found = self._node.get_publishers_info_by_topic(topic)
        return [each for each in found if any_type or _is_installed(each.topic_type)]

    def _match(self) -> None:
        raw, *twins = self._choices
        preferred = [raw, *twins] if self._config.transport == "raw" else [*twins, raw]
        offers = ((name, found) for name in preferred if (found := self._publishers(name)))
        topic, found = next(offers, (self._choices[0], []))
        wish = self._config.reliability
        lossy = any(map(_is_best_effort, found)) if wish == "auto" else wish == "best_effort"
        kind = message_type(found[0].topic_type) if found else Image
        # Anything but an `Image` may be video, which cannot do without a packet.
        newest, queued = (SENSOR, SENSOR_QUEUE) if lossy else (NEWEST, QUEUED)
        wanted = (topic, kind, newest if kind is Image else queued)
        if wanted != self._matched and (found or not self._matched):
            self._unsubscribe()
            self._matched, self._transport = wanted, Transport(self.topic)
            self._subscription = self._node.create_subscription(
                kind, topic, with_sender(self._node, topic, self._receive), wanted[2]
            )

    def _unsubscribe(self) -> None:
        if self._subscription:
            self._node.destroy_subscription(self._subscription)

    def _receive(self, message: object, sender: Sender) -> None:
        try:
            ready, cause = self._transport.unpack(message), "Its video has had no keyframe yet."
        except DataError as error:
            ready, cause = [], str(error)
            self._dropped += 1
        if not ready:
            self._withheld = (time.monotonic(), cause)
        for each in ready:
            self._keep(each.message, sender)

    def _keep(self, message: Image | CompressedImage, sender: Sender) -> None:
        message.header.frame_id = self._frame or message.header.frame_id
        stamp_s = messages.seconds(message.header.stamp) or self._node.now_s
        arrival = Arrival(message, stamp_s, time.monotonic(), sender)
        kept = [each for each in self.recent if arrival.wall_s - each.wall_s < self.keep_s]
        self.on_arrival(arrival)
        with self._arrival:
            self.recent = (*kept[-_MOST_KEPT:], arrival)
            self._arrivals_s.append(arrival.wall_s)
            self._arrival.notify_all()


@functools.cache
def _is_installed(image_type: str) -> bool:
    package = image_type.partition("/")[0]
    return image_type in IMAGE_TYPES and bool(importlib.util.find_spec(package))


def _is_best_effort(publisher: TopicEndpointInfo) -> bool:
    return bool(publisher.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT)
