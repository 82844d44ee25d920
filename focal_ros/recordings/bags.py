"""Reads ROS 1 and ROS 2 bags as a stream, and never changes them."""

import contextlib
import dataclasses
import functools
import logging
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import zstandard
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from focal_ros.errors import DataError, suggest
from focal_ros.files import natural_order
from focal_ros.recordings.images import IMAGE_TYPES, encoding_of, is_depth
from focal_ros.recordings.messages import seconds
from focal_ros.recordings.ros_types import AnyImage
from focal_ros.recordings.salvage import MAX_RECORD_BYTES
from focal_ros.recordings.storage import REMEDIES, Storage, kind_of
from focal_ros.settings import read_yaml

INFO_TYPE = "sensor_msgs/msg/CameraInfo"
TF_TYPE = "tf2_msgs/msg/TFMessage"

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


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
    _raw: bytes
    _ros1: bool

    @property
    def stamp_s(self) -> float:
        """The stamp in its header or, if that is zero, `time_s`."""
        return seconds(self.message.header.stamp) or self.time_s

    def cdr(self) -> bytes:
        """Return it as ROS 2 sends it."""
        if self._ros1:
            return bytes(typestore().ros1_to_cdr(self._raw, self.message.__msgtype__))
        return bytes(self._raw)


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
        self.losses: list[str] = []
        """What has turned out to be missing or unreadable so far."""

        self._files: dict[Path, set[str]] = {}
        self._open: Storage | None = None

    def __enter__(self) -> "Bag":
        if not self.path.exists() or not (files := bag_files(self.path)):
            kinds = ", ".join(REMEDIES)
            raise DataError(f"{self.path} is not a bag. Pass a {kinds} file or a bag folder.")
        with contextlib.ExitStack() as stack:
            stack.callback(self._close_storage)
            for file in files:
                counts = self._storage(file).counts
                self._files[file] = {topic for (topic, _), count in counts.items() if count}
                for (topic, msgtype), count in counts.items():
                    before = self.topics.get(topic, Topic("", 0)).count
                    self.topics[topic] = Topic(_modern(msgtype), before + count)
            if self.losses and not self.topics:
                raise DataError(f"Nothing in {self.path} can be read. {self.losses[0]}")
            self.push(stack.pop_all())
        self._report_missing(len(files))
        return self

    def of_type(self, *types: str) -> list[str]:
        """List the topics that have messages of one of these types."""
        return sorted(name for name, it in self.topics.items() if it.type in types and it.count)

    def entries(self, topics: Collection[str], every: float = 1) -> Iterator[Entry]:
        """Yield messages in recorded order; `every` above 1 skips some evenly."""
        seen = -1
        for file, present in self._files.items():
            if not present.intersection(topics):
                continue
            ros1 = kind_of(file) == ".bag"
            for topic, msgtype, time_ns, raw in self._storage(file).records(topics):
                if (seen := seen + 1) % every >= 1:
                    continue
                try:
                    raw, message = _deserialise(raw, _modern(msgtype), ros1)
                except Exception:  # Damage can surface as any error of the parser.
                    self._lose(f"Some messages on {topic} are damaged, and were left out.")
                    continue
                yield Entry(topic, time_ns * 1e-9, message, raw, ros1)

    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, Any]]:
        """Yield only the topic and message of each of `entries`."""
        return ((entry.topic, entry.message) for entry in self.entries(topics))

    def first(self, topic: str) -> Any:
        """Return a topic's first readable message."""
        for _, message in self.messages([topic]):
            return message
        raise DataError(f"No message on {topic} in {self.path} can be read.")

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

    def camera_topic(self, wanted: str = "") -> str:
        """Choose the camera: the one asked for, or else the only colour one, or the only one."""
        firsts = self.first_images()
        cameras = [name for name, message in firsts.items() if not is_depth(message)]
        if any(name.strip("/") == wanted.strip("/") for name in firsts.keys() - set(cameras)):
            raise DataError(f"{wanted} holds depth; a camera image is needed.")
        if not wanted:
            copies = {f"{name}/compressed" for name in cameras}
            cameras = [name for name in cameras if name not in copies]
            cameras = [n for n in cameras if "mono" not in encoding_of(firsts[n])] or cameras
        return self.choose(wanted, cameras, "camera image", "--topic")

    def depth_topic(self, camera_topic: str) -> str:
        """Return a depth topic that is registered to a camera; empty if there is none."""
        firsts = self.first_images()
        frame = firsts[camera_topic].header.frame_id
        depths = (name for name, first in firsts.items() if is_depth(first))
        return next((name for name in depths if firsts[name].header.frame_id == frame), "")

    def first_images(self) -> dict[str, AnyImage]:
        """Return the first readable message of each image topic."""
        found = ((name, next(self.messages([name]), None)) for name in self.of_type(*IMAGE_TYPES))
        return {name: first[1] for name, first in found if first}

    def _storage(self, file: Path) -> Storage:
        if not (self._open and self._open.file == file):
            self._close_storage()
            self._open = Storage(file, self._lose)
        return self._open

    def _close_storage(self) -> None:
        storage, self._open = self._open, None
        if storage:
            storage.close()

    def _lose(self, what: str) -> None:
        if what not in self.losses:
            self.losses.append(what)
            logging.getLogger(__name__).warning("%s: %s", self.path, what)

    def _report_missing(self, present: int) -> None:
        with contextlib.suppress(Exception):  # The metadata is only advice.
            about = read_yaml(self.path / "metadata.yaml")["rosbag2_bagfile_information"]
            listed = about["relative_file_paths"]
            if len(listed) > present:
                self._lose(f"{len(listed) - present} of {len(listed)} splits are missing.")


def _modern(msgtype: str) -> str:
    package, name = msgtype.partition("/")[0], msgtype.rpartition("/")[2]
    return TF_TYPE if name == "tfMessage" else f"{package}/msg/{name}"


@functools.cache
def typestore(ros1: bool = False) -> Typestore:
    """Return the standard message definitions."""
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_JAZZY)
    if TF_TYPE not in store.types:
        store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF_TYPE))
    return store


def _deserialise(raw: bytes, msgtype: str, ros1: bool) -> tuple[bytes, Any]:
    if ros1:
        return raw, typestore(ros1=True).deserialize_ros1(raw, msgtype)
    if raw[:4] == _ZSTD_MAGIC:  # CDR starts with a zero byte, so this cannot be mistaken.
        raw = zstandard.decompress(raw, MAX_RECORD_BYTES)
    return raw, typestore().deserialize_cdr(raw, msgtype)
