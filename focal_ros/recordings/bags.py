"""Reads ROS 1 and ROS 2 bags as a stream, and never changes them."""

import collections
import contextlib
import dataclasses
import functools
import itertools
import logging
import math
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

import zstandard
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from focal_ros.errors import DataError, suggest
from focal_ros.files import natural_order
from focal_ros.recordings import images
from focal_ros.recordings import topics as naming
from focal_ros.recordings.damage import Loss, Lost
from focal_ros.recordings.messages import seconds
from focal_ros.recordings.metadata import Metadata
from focal_ros.recordings.ros_types import AnyImage
from focal_ros.recordings.salvage import MAX_RECORD_BYTES
from focal_ros.recordings.storage import REMEDIES, Storage, kind_of
from focal_ros.recordings.transports import IMAGE_TYPES, VIDEO_TYPES, Transport, Unpacked

INFO_TYPE = "sensor_msgs/msg/CameraInfo"
TF_TYPE = "tf2_msgs/msg/TFMessage"

_PROBED_IMAGES, _PROBED_TF = 5, 2000
_ROS1 = " (ros1)"


@dataclasses.dataclass(frozen=True)
class Topic:
    """A topic's type and how many messages it has."""

    type: str
    count: int


@dataclasses.dataclass(frozen=True)
class Entry:
    """One message of a bag."""

    topic: str
    time_s: float
    """When it was recorded."""

    message: Any
    """For video, the frame that it completes, as an `Image`."""

    @property
    def stamp_s(self) -> float:
        """The stamp in its header or, if that is zero, `time_s`."""
        return seconds(self.message.header.stamp) or self.time_s


def bag_files(path: Path) -> list[Path]:
    """List the storage files of a bag, in order; none if `path` is not a bag."""
    files = path.iterdir() if path.is_dir() else [path]
    found = {f for f in files if kind_of(f) in REMEDIES and f.is_file() and f.name[0] != "."}
    packed_copies = {f for f in found if f.suffix == ".zstd" and f.with_suffix("") in found}
    return sorted(found - packed_copies, key=natural_order)


class Bag(contextlib.ExitStack):
    """A bag file, or a folder of splits. Use it in a `with` block.

    One storage file is open at a time, so missing metadata or splits do not matter.
    """

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        self.topics: dict[str, Topic] = {}
        self.start_s, self.end_s = math.inf, -math.inf
        """When its first and its last message were recorded, on any topic."""

        self._damage: dict[str, Loss] = {}
        self._metadata = Metadata(path)
        self._problems: dict[str, str] = {}
        self._files: dict[Path, set[str]] = {}
        self._open: Storage | None = None

    def __enter__(self) -> "Bag":
        if not self.path.exists() or not (files := bag_files(self.path)):
            kinds = ", ".join(REMEDIES)
            raise DataError(f"{self.path} is not a bag. Pass a {kinds} file or a bag folder.")
        with contextlib.ExitStack() as stack:
            stack.callback(self._close_storage)
            for file in files:
                counts = (storage := self._storage(file)).counts
                if storage.start_s is not None and storage.end_s is not None:
                    self.start_s = min(self.start_s, storage.start_s)
                    self.end_s = max(self.end_s, storage.end_s)
                self._files[file] = {topic for (topic, _), count in counts.items() if count}
                for (topic, msgtype), count in counts.items():
                    before = self.topics.get(topic, Topic("", 0)).count
                    self.topics[topic] = Topic(_modern(msgtype), before + count)
            if self.losses and not self.topics:
                raise DataError(f"Nothing in {self.path} can be read. {self.losses[0]}")
            self.push(stack.pop_all())
        if loss := self._metadata.missing(files, {n: it.count for n, it in self.topics.items()}):
            self._lose(loss)
        return self

    @property
    def damage(self) -> list[Loss]:
        """What has turned out to be missing or unreadable so far."""
        return list(self._damage.values())

    @property
    def losses(self) -> list[str]:
        """`damage` in words."""
        return list(map(str, self.damage))

    @property
    def is_ros1(self) -> bool:
        """Whether it is in ROS 1's own format."""
        return all(kind_of(file) == ".bag" for file in self._files)

    def of_type(self, *types: str, near: str = "") -> list[str]:
        """List the topics with messages of these types; with `near`, of that camera's robot."""
        found = {name for name, it in self.topics.items() if it.type in types and it.count}
        if near:
            found -= naming.of_other_robots(near, self.topics, self.of_type(*IMAGE_TYPES))
        return sorted(found)

    def entries(self, topics: Collection[str], every: float = 1) -> Iterator[Entry]:
        """Yield messages in recorded order; `every` above 1 skips some evenly."""
        found = enumerate(self._entries(topics, self._lose))
        return (entry for index, entry in found if index % every < 1)

    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, Any]]:
        """Yield only the topic and message of each of `entries`."""
        return ((entry.topic, entry.message) for entry in self.entries(topics))

    def first(self, topic: str) -> Any:
        """Return a topic's first readable message."""
        for _, message in self.messages([topic]):
            return message
        cause = self._problems.get(topic, "")
        raise DataError(f"No message on {topic} in {self.path} can be read. {cause}")

    def choose(self, wanted: str, choices: list[str], what: str, flag: str) -> str:
        """Return `wanted` if it is among the choices, or the only choice if it is empty."""
        if wanted and choices:
            if found := [name for name in choices if name.strip("/") == wanted.strip("/")]:
                return found[0]
            raise DataError(f"{self.path} has no {what} on {wanted}. {suggest(wanted, choices)}")
        if not choices:
            topics = ", ".join(sorted(self.topics)) or "none"
            raise DataError(f"{self.path} has no {what}. Its topics: {topics}.")
        if len(choices) > 1:
            topics = ", ".join(choices)
            raise DataError(f"{self.path} has a {what} on each of {topics}. Choose with {flag}.")
        return choices[0]

    def camera_topic(self, wanted: str = "", relabelled: bool = False) -> str:
        """Choose the camera: the one asked for, or else the only colour one, or the only one.

        With `relabelled`, the caller knows the encoding better than the driver did.
        """
        firsts, everything = self._first_images, self.of_type(*IMAGE_TYPES)
        encodings = {name: images.encoding_of(first) for name, first in firsts.items()}
        deep = {naming.base_topic(n) for n in firsts if encodings[n] in images.DEPTH_ENCODINGS}
        depths = {n for n in firsts if images.is_depth(firsts[n]) or naming.base_topic(n) in deep}
        cameras = [name for name in everything if name not in depths]
        if wanted:
            if not relabelled and wanted.strip("/") in {name.strip("/") for name in depths}:
                raise DataError(f"{wanted} holds depth; a camera image is needed.")
            cameras = everything if relabelled else cameras
        else:
            for preferred in (
                lambda name: relabelled or self._decodes(name, images.decode_rgb),
                lambda name: not re.match("mono|8UC1", encodings.get(name, "")),
                lambda name: not re.search("/depth(/[^/]*)?$", naming.base_topic(name)),
            ):
                cameras = list(filter(preferred, cameras)) or cameras
            cameras = naming.best_of_twins({name: self.topics[name].count for name in cameras})
        self.first(topic := self.choose(wanted, cameras, "camera image", "--topic"))
        return topic

    def depth_topics(self, camera: str) -> list[str]:
        """List the usable depth that may be a camera's: only that in its frame, if there is any."""
        firsts = self._first_images
        own = (name for name in self.of_type(*IMAGE_TYPES, near=camera) if name in firsts)
        found = [n for n in own if images.is_depth(firsts[n]) and n != camera]
        found = [name for name in found if naming.named_content(name) != "other"]
        usable = [name for name in found if self._decodes(name, images.decode_depth)]
        for name in () if usable else found:
            if images.encoding_of(firsts[name]) in images.DEPTH_ENCODINGS:
                self._lose(Loss(f"The depth on {name} is left out. {self._problems[name]}"))
        frame = firsts[camera].header.frame_id.lstrip("/")
        registered = [name for name in usable if firsts[name].header.frame_id.lstrip("/") == frame]
        counts = {name: self.topics[name].count for name in registered or usable}
        nearest = naming.closest(camera, naming.best_of_twins(counts))
        return nearest[:1] if registered else nearest

    def choose_depth(self, camera: str, wanted: str = "") -> str:
        """Return the depth that is asked for, or else the camera's; empty if it has none."""
        choices = self.of_type(*IMAGE_TYPES) if wanted else self.depth_topics(camera)
        if not (wanted or choices):
            return ""
        topic = self.choose(wanted, choices, "depth image", "--depth-topic")
        if not self._decodes(topic, images.decode_depth):
            raise DataError(f"The depth on {topic} cannot be used. {self._problems[topic]}")
        return topic

    def any_tf_topics(self, camera: str, wanted: str = "") -> list[str]:
        """As `tf_topics`, for a reader that can do without: doubt is only reported."""
        try:
            return self.tf_topics(camera, wanted)
        except DataError as error:
            if wanted:
                raise
            self._lose(Loss(f"TF is left out. {error}"))
            return []

    def tf_topics(self, camera: str, wanted: str = "") -> list[str]:
        """List the TF of a camera's robot. Two topics that move the same frame are two robots'."""
        pairs = collections.defaultdict(list)
        for name in self.of_type(TF_TYPE, near="" if wanted else camera):
            pairs[name.removesuffix("_static")].append(name)
        if wanted:
            return pairs[self.choose(wanted, list(pairs), "TF", "--tf-topic")]
        if len(pairs) < 2:
            return [name for pair in pairs.values() for name in pair]

        def rank(name: str) -> tuple[int, bool]:
            namespace, _, last = name.rpartition("/")
            return len(namespace) if naming.is_under(camera, namespace) else -1, last == "tf"

        chosen: dict[str, set[str]] = {}
        for name in sorted(pairs, key=rank, reverse=True):
            links = (itertools.islice(self.messages([each]), _PROBED_TF) for each in pairs[name])
            sent = (link for _, each in itertools.chain(*links) for link in each.transforms)
            frames = {link.child_frame_id.lstrip("/") for link in sent}
            rivals = [other for other, taken in chosen.items() if taken & frames]
            if rivals and rank(rivals[0]) == rank(name):
                self.choose("", [rivals[0], name], "robot's TF", "--tf-topic")
            chosen.update({} if rivals else {name: frames})
        return [topic for name in chosen for topic in pairs[name]]

    @functools.cached_property
    def _first_images(self) -> dict[str, AnyImage]:
        found = ((name, next(self._entries([name]), None)) for name in self.of_type(*IMAGE_TYPES))
        return {name: first.message for name, first in found if first}

    def _decodes(self, topic: str, decode: Callable[[AnyImage], object]) -> bool:
        self._problems.setdefault(topic, "")
        for entry in itertools.islice(self._entries([topic]), _PROBED_IMAGES):
            try:
                decode(entry.message)
                return True
            except DataError as error:
                self._problems[topic] = str(error)
        return False

    def _entries(
        self, topics: Collection[str], lose: Callable[[Loss], None] = lambda _: None
    ) -> Iterator[Entry]:
        transports = {
            name: Transport(name) for name in self.of_type(*IMAGE_TYPES) if name in topics
        }
        damaged: dict[str, Lost] = {}
        for file, present in self._files.items():
            records = self._storage(file).records(topics) if present.intersection(topics) else ()
            for topic, msgtype, time_ns, raw in records:
                try:
                    ros1 = kind_of(file) == ".bag" or msgtype.endswith(_ROS1)
                    message = _deserialise(raw, _modern(msgtype), ros1)
                    found = [Unpacked(message, time_ns)]
                    if topic in transports:
                        found = transports[topic].unpack(message, time_ns)
                except Exception as error:  # Damage can surface as any error of the parser.
                    cause = f" {error}" if isinstance(error, DataError) else ""
                    lost = f"Some messages on {topic} are damaged, and were left out.{cause}"
                    self._problems[topic] = lost
                    so_far = damaged.get(lost, Lost(topic, time_ns * 1e-9, None))
                    count = (so_far.count or 0) + 1
                    damaged[lost] = Lost(topic, so_far.start_s, time_ns * 1e-9, count)
                    lose(Loss(lost))
                    continue
                yield from (Entry(topic, each.tag * 1e-9, each.message) for each in found)
        for lost, messages in damaged.items():
            lose(Loss(lost, (messages,)))
        for topic, transport in transports.items():
            rest = transport.rest()
            yield from (Entry(topic, each.tag * 1e-9, each.message) for each in rest)
            if count := transport.frameless:
                self._problems[topic] = (
                    f"{count} packets of video on {topic} gave no frame. They come before its "
                    "first keyframe, or are damaged."
                )
                lose(Loss(self._problems[topic]))

    def _storage(self, file: Path) -> Storage:
        if not (self._open and self._open.file == file):
            self._close_storage()
            self._open = Storage(file, self._lose, self._metadata.contents(file))
        return self._open

    def _close_storage(self) -> None:
        storage, self._open = self._open, None
        if storage:
            storage.close()

    def _lose(self, loss: Loss) -> None:
        """Of several passes that meet the same damage, keep the one that has met most of it."""
        if loss.cause not in self._damage:
            logging.getLogger(__name__).warning("%s: %s", self.path, loss)
        known = self._damage.get(loss.cause, loss)
        self._damage[loss.cause] = max(known, loss, key=lambda it: it.count)


def _modern(msgtype: str) -> str:
    msgtype = msgtype.removesuffix(_ROS1)
    package, name = msgtype.partition("/")[0], msgtype.rpartition("/")[2]
    return TF_TYPE if name == "tfMessage" else f"{package}/msg/{name}"


@functools.cache
def typestore(ros1: bool = False) -> Typestore:
    """Return the standard message definitions."""
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_JAZZY)
    if TF_TYPE not in store.types:
        store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF_TYPE))
    for name, definition in VIDEO_TYPES.items():
        store.register(get_types_from_msg(definition, name))
    return store


def _deserialise(raw: bytes, msgtype: str, ros1: bool) -> Any:
    if ros1:
        return typestore(ros1=True).deserialize_ros1(raw, msgtype)
    if raw[:4] == images.ZSTD_MAGIC:  # CDR starts with a zero byte, so this cannot be mistaken.
        raw = zstandard.decompress(raw, MAX_RECORD_BYTES)
    return typestore().deserialize_cdr(raw, msgtype)
