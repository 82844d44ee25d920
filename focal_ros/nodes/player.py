"""The `player` node: plays a bag's camera and TF on the bag's own clock."""

import contextlib
import time
from pathlib import Path

from rclpy.qos import QoSProfile
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from tf2_msgs.msg import TFMessage

from focal_ros.errors import DataError, SettingError
from focal_ros.nodes.base import OK, BaseNode, Status
from focal_ros.nodes.ros import FRAMES, QUEUED, STATIC, send
from focal_ros.nodes.settings import ImageTopics, InputConfig, PlayerConfig
from focal_ros.nodes.startup.environment import REPLAY_NAMESPACE
from focal_ros.recordings import messages
from focal_ros.recordings.bags import Bag, Entry
from focal_ros.recordings.calibration import RECTIFIED
from focal_ros.recordings.streams import colour_info, depth_info
from focal_ros.recordings.topics import info_topics, is_rectified

_TICK_S = 0.02
_LISTENERS_S, _LINGER_S = 600.0, 1.0
_OTHER_CLOCK_S = 1.0


class PlayerNode(BaseNode):
    """Nothing else in the bag is published, so recorded commands never reach a robot."""

    private_namespace = REPLAY_NAMESPACE

    def start(self) -> None:
        """Open the bag and begin."""
        self._config = self.config(PlayerConfig)
        if not self._config.bag:
            raise SettingError("Name the bag to play, as bag:=PATH.")
        self._bag = Bag(Path(self._config.bag).expanduser()).__enter__()
        self.until_deactivated(self._bag.close)
        self._camera = self._bag.camera_topic(self._config.topic)
        self._rectified: set[str] = set()
        self._outputs = {topic: self.advertise(*route) for topic, route in self._routes().items()}
        self._clock_output = self.advertise(Clock, "/clock")
        first = next(self._bag.entries([self._camera]))
        # A bag that was recorded beside a simulator is stamped by another clock than its own.
        offset_s = (messages.seconds(first.message.header.stamp) or first.time_s) - first.time_s
        self._offset_s = offset_s if abs(offset_s) > _OTHER_CLOCK_S else 0.0
        self._state, self._rounds = "Waiting for subscribers", 0
        self.work(self._play)

    def status(self) -> Status:
        """Report the progress and any losses."""
        values = {"topic": self._camera, "rounds": self._rounds, "lost": " ".join(self._bag.losses)}
        return OK, self._state, values

    def _routes(self) -> dict[str, tuple[type, str, QoSProfile]]:
        """Map the bag's topics to ours. Video is played as its frames."""
        bag, camera, ours = self._bag, self._camera, ImageTopics()
        depth, info = next(iter(bag.depth_topics(camera)), ""), ""
        with contextlib.suppress(DataError):
            info = colour_info(bag, camera)
        own_info = depth and depth_info(bag, depth, camera, info)
        routes: dict[str, tuple[type, str, QoSProfile]] = {}
        for topic, name, compressed in (
            (camera, ours.image_topic, "compressed"),
            (depth, InputConfig.depth_topic, "compressedDepth"),
        ):
            if topic and hasattr(bag.first(topic), "format"):
                routes[topic] = (CompressedImage, f"{name}/{compressed}", FRAMES)
            elif topic:
                routes[topic] = (Image, name, FRAMES)
        for topic, name, images in (
            (info, ours.info, camera),
            (own_info, info_topics(InputConfig.depth_topic)[0], depth),
        ):
            if topic and topic not in routes:
                routes[topic] = (CameraInfo, name, FRAMES)
                self._rectified.update([topic] * is_rectified(images))
        for topic in bag.any_tf_topics(camera):
            static = topic.endswith("_static")
            routes[topic] = (TFMessage, *(("tf_static", STATIC) if static else ("tf", QUEUED)))
        return routes

    def _play(self) -> None:
        images, until_s = self._outputs[self._camera], time.monotonic() + _LISTENERS_S
        while images.get_subscription_count() < self._config.listeners:
            if self.stopping.wait(0.1):
                return
            if time.monotonic() > until_s:
                raise SettingError(
                    f"Fewer than `listeners` nodes subscribe to {images.topic_name}."
                )
        self._state = "Playing"
        self.stopping.wait(_LINGER_S)  # The subscribers' own outputs are still being discovered.
        while self._play_once() and self._config.loop:
            self.stopping.wait(5 * _TICK_S)
        self.finished = not self.stopping.wait(_LINGER_S)

    def _play_once(self) -> bool:
        """Return False if the node is stopped on the way."""
        clock_s, wall_s = None, time.monotonic()
        for entry in self._bag.entries(list(self._outputs)):
            if clock_s is None or entry.time_s <= clock_s - _OTHER_CLOCK_S:
                clock_s = entry.time_s
                self._tick(clock_s)
            while clock_s < entry.time_s:
                step_s = min(entry.time_s - clock_s, _TICK_S * self._config.rate)
                clock_s = min(clock_s + step_s + 1e-6, entry.time_s)
                wall_s = max(wall_s + step_s / self._config.rate, time.monotonic() - _LINGER_S)
                if self.stopping.wait(max(wall_s - time.monotonic(), 0)):
                    return False
                self._tick(clock_s)
            self._publish(entry)
        self._rounds += 1
        return not self.stopping.is_set()

    def _publish(self, entry: Entry) -> None:
        output = self._outputs[entry.topic]
        fields = messages.fields_of(entry.message)
        if entry.topic in self._rectified:
            fields["distortion_model"] = RECTIFIED
        send(output, fields)

    def _tick(self, time_s: float) -> None:
        send(self._clock_output, {"clock": messages.time(max(time_s + self._offset_s, 0))})
