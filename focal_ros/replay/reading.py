"""Streams a bag's frames, each with where the robot was."""

import array
import collections
import dataclasses
import math
import re
from collections.abc import Iterator

import numpy as np

from focal_ros.geometry.transforms import TransformError, TransformTree
from focal_ros.recordings import messages
from focal_ros.recordings.bags import Bag, Entry
from focal_ros.recordings.depth import SYNC_S
from focal_ros.recordings.poses import POSE_TYPES, TRACKED, read_tracked
from focal_ros.recordings.ros_types import AnyImage

Position = tuple[float, float, float]

_HISTORY_S, _POSE_LAG_S = 30.0, 2.0
_DEPTH_LEAD_S = 0.5
_ON_ROBOT = re.compile(r"(.*[/_])?(base|body|chassis)(_link|_footprint)?")


def is_on_robot(frame: str) -> bool:
    """Tell whether a TF frame is named like one that moves with the robot."""
    return bool(_ON_ROBOT.fullmatch(frame))


def position_in(T: np.ndarray | None) -> Position | None:
    """Return a pose's position, to a tenth of a millimetre."""
    return None if T is None else tuple(T[:3, 3].round(4).tolist())


@dataclasses.dataclass(frozen=True)
class BagFrame:
    """An image message."""

    message: AnyImage
    index: int
    """Among the topic's messages."""

    time_s: float
    """When it was recorded."""

    stamp_s: float
    """Its stamp or, if that is zero, `time_s`."""

    T_world_tracked: np.ndarray | None = None
    """The pose of the camera or, failing that, of whatever a pose topic tracks."""

    depths: tuple[Entry, ...] = ()
    """The depth images that were taken at about its stamp."""


class BagFrames:
    """Reads the bag once, and keeps only the last seconds of its poses."""

    def __init__(
        self, bag: Bag, topic: str, max_rate_hz: float, depth_topic: str = "", tf_topic: str = ""
    ) -> None:
        self._tf_topics = bag.any_tf_topics(topic, tf_topic)
        self._depth_topic, self._depths = depth_topic, collections.deque[Entry]()
        self._bag, self._topic, self._period_s = bag, topic, max_rate_hz and 1 / max_rate_hz
        self._tf, self._track = TransformTree(_HISTORY_S), TransformTree(_HISTORY_S)
        # Of several pose topics, the busiest is the robot's own; the rest are goals and the like.
        poses = bag.of_type(*POSE_TYPES, near=topic)
        self._pose_topic = max(poses, key=lambda name: bag.topics[name].count, default="")
        self._source: tuple[TransformTree, str] | None = None
        self.tracked = self.world_frame = ""
        """What the poses are of and in which frame, once there has been one."""

        self.arrivals_s = array.array("d")
        """When each message so far was recorded, even one that the rate leaves out."""

    @property
    def position_of(self) -> str:
        """Says what the positions are."""
        return self.tracked and f"{self.tracked} in {self.world_frame or 'its frame'}"

    def __iter__(self) -> Iterator[BagFrame]:
        # A frame waits for the poses that were recorded just after it.
        waiting: collections.deque[BagFrame] = collections.deque()
        due_s, topics = -math.inf, [self._topic, self._pose_topic, *self._tf_topics]
        for entry in self._bag.entries([*topics, self._depth_topic]):
            while waiting and (
                abs(entry.time_s - waiting[0].time_s) > _POSE_LAG_S or len(waiting) > 16
            ):
                yield self._placed(waiting.popleft())
            message = entry.message
            if entry.topic == self._pose_topic:
                read_tracked(self._track, entry)
            elif entry.topic == self._depth_topic:
                self._depths.append(entry)
                needed_s = (waiting[0] if waiting else entry).time_s - _DEPTH_LEAD_S
                while self._depths and self._depths[0].time_s < needed_s:
                    self._depths.popleft()
            elif entry.topic != self._topic:
                messages.read_transforms(self._tf, message, static=entry.topic.endswith("_static"))
            else:
                index = len(self.arrivals_s)
                self.arrivals_s.append(entry.time_s)
                if due_s - 2 * self._period_s < entry.time_s < due_s - 1e-4:
                    continue
                late = not 0 < entry.time_s - due_s + 1e-3 < self._period_s
                due_s = (entry.time_s if late else due_s) + self._period_s
                waiting.append(BagFrame(message, index, entry.time_s, entry.stamp_s))
        yield from map(self._placed, waiting)

    def _placed(self, frame: BagFrame) -> BagFrame:
        T = self._locate(frame.message.header.frame_id, frame.stamp_s)
        depths = tuple(it for it in self._depths if abs(it.stamp_s - frame.stamp_s) <= SYNC_S)
        return dataclasses.replace(frame, T_world_tracked=T, depths=depths)

    def _locate(self, camera: str, stamp_s: float) -> np.ndarray | None:
        """Keep to the first source that moves, so that the whole path is in one frame."""
        try:
            if self._source is None:
                self._choose_source(camera)
            if self._source is None:
                return None
            tree, world = self._source
            return tree.lookup(world, camera if tree is self._tf else TRACKED, stamp_s)
        except TransformError:
            return None

    def _choose_source(self, camera: str) -> None:
        sources = [(self._tf, camera, camera), (self._track, TRACKED, self._pose_topic)]
        if is_on_robot(self._tf.root(camera)):  # TF then shows only how a head or an arm moves.
            sources.reverse()
        for tree, frame, name in sources:
            if math.isfinite(tree.newest(world := tree.root(frame), frame)):
                self._source, self.tracked, self.world_frame = (tree, world), name, world
                return
