"""The `player` node: plays a bag's camera and TF on the bag's own clock."""

import time
from pathlib import Path

from rclpy.qos import QoSProfile
from rosgraph_msgs.msg import Clock

from focal_ros.errors import SettingError
from focal_ros.nodes.base import OK, BaseNode, Status
from focal_ros.nodes.ros import FRAMES, QUEUED, STATIC, message_type, send
from focal_ros.nodes.settings import ImageTopics, InputConfig, PlayerConfig
from focal_ros.nodes.startup.environment import REPLAY_NAMESPACE
from focal_ros.recordings import messages
from focal_ros.recordings.bags import INFO_TYPE, TF_TYPE, Bag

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
        self._outputs = {
            topic: self.advertise(message_type(self._bag.topics[topic].type), name, qos)
            for topic, (name, qos) in self._routes().items()
        }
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

    def _routes(self) -> dict[str, tuple[str, QoSProfile]]:
        """Map the bag's topics to ours."""
        bag, ours = self._bag, ImageTopics()
        routes = {}
        for topic, name, compressed in (
            (self._camera, ours.image_topic, "compressed"),
            (bag.depth_topic(self._camera), InputConfig.depth_topic, "compressedDepth"),
        ):
            if topic:
                packed = "Compressed" in bag.topics[topic].type
                routes[topic] = (f"{name}/{compressed}" if packed else name, FRAMES)
        if (info := messages.info_topic_beside(self._camera)) in bag.of_type(INFO_TYPE):
            routes[info] = (ours.info, FRAMES)
        for topic in bag.of_type(TF_TYPE):
            routes[topic] = ("tf_static", STATIC) if topic.endswith("_static") else ("tf", QUEUED)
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
            self._outputs[entry.topic].publish(entry.cdr())
        self._rounds += 1
        return not self.stopping.is_set()

    def _tick(self, time_s: float) -> None:
        send(self._clock_output, {"clock": messages.time(max(time_s + self._offset_s, 0))})
