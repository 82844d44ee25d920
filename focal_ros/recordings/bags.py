"""Reads ROS 1 and ROS 2 bags as a stream, and never changes them."""

import contextlib
import dataclasses
import functools
import logging
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import zstandard
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from focal_ros.errors import DataError, suggest
from focal_ros.files import natural_order
from focal_ros.recordings.images import encoding_of, is_depth
from focal_ros.settings import read_yaml

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
TF_TYPE = "tf2_msgs/msg/TFMessage"

_SUFFIXES = (".bag", ".mcap", ".db3", ".mcap.zstd", ".db3.zstd")
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_MAX_MESSAGE_BYTES = 1 << 30


@dataclasses.dataclass(frozen=True)
class Topic:
    """A topic's type and how many messages it has."""

    type: str
    count: int


def bag_files(path: Path) -> list[Path]:
    """List the storage files of a bag, in order; none if `path` is not a bag."""
    files = path.iterdir() if path.is_dir() else [path]
    found = {
        file for file in files if file.name.endswith(_SUFFIXES) and not file.name.startswith(".")
    }
    return sorted(
        (f for f in found if f.suffix != ".zstd" or f.with_suffix("") not in found),
        key=natural_order,
    )


class Bag(contextlib.ExitStack):
    """A bag file, or a folder of splits. Use it in a `with` block.

    Each storage file is opened by itself, so missing metadata or splits do not matter.
    """

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        self.topics: dict[str, Topic] = {}
        self._readers: list[Any] = []

    def __enter__(self) -> "Bag":
        if not self.path.exists() or not (files := bag_files(self.path)):
            raise DataError(
                f"{self.path} is not a bag. Pass a {', '.join(_SUFFIXES[:3])} file or a bag folder."
            )
        with contextlib.ExitStack() as stack:
            self._readers = [self._open(file, stack) for file in files]
            self.push(stack.pop_all())
        for connection in (each for reader in self._readers for each in reader.connections):
            before = self.topics.get(connection.topic, Topic("", 0)).count
            self.topics[connection.topic] = Topic(
                _modern(connection.msgtype), before + connection.msgcount
            )
        self._report_missing(len(files))
        return self

    def of_type(self, *types: str) -> list[str]:
        """List the topics that have messages of one of these types."""
        return sorted(
            name for name, topic in self.topics.items() if topic.type in types and topic.count
        )

    def messages(self, topics: Collection[str], every: float = 1) -> Iterator[tuple[str, Any]]:
        """Yield the topic and message, in recorded order; `every` above 1 skips some evenly."""
        seen = 0
        for reader in self._readers:
            connections = [each for each in reader.connections if each.topic in topics]
            try:
                for connection, _, raw in reader.messages(connections) if connections else ():
                    if seen % every < 1:
                        yield connection.topic, _deserialise(raw, connection.msgtype, reader)
                    seen += 1
            except Exception as error:  # Each storage library has errors of its own.
                raise DataError(
                    f"{self.path} is damaged after {seen} messages: {error!s:.200}"
                ) from error

    def first(self, topic: str) -> Any:
        """Return a topic's first message."""
        with contextlib.closing(self.messages([topic])) as messages:  # type: ignore[type-var]
            return next(messages)[1]

    def choose(self, wanted: str, choices: list[str], what: str, flag: str) -> str:
        """Return `wanted` if it is among the choices, or the only choice if it is empty."""
        if wanted and choices:
            if found := [name for name in choices if name.strip("/") == wanted.strip("/")]:
                return found[0]
            raise DataError(f"{self.path} has no {what} on {wanted}. {suggest(wanted, choices)}")
        if not choices:
            raise DataError(
                f"{self.path} has no {what}. Its topics: {', '.join(sorted(self.topics))}."
            )
        if len(choices) > 1:
            raise DataError(
                f"{self.path} has a {what} on each of {', '.join(choices)}. Choose with {flag}."
            )
        return choices[0]

    def camera_topic(self, wanted: str = "") -> str:
        """Choose the camera: the one asked for, or else the only colour one, or the only one."""
        firsts = {name: self.first(name) for name in self.of_type(*IMAGE_TYPES)}
        cameras = [name for name, message in firsts.items() if not is_depth(message)]
        if not wanted:
            cameras = [
                name
                for name in cameras
                if name.removesuffix("/compressed") not in set(cameras) - {name}
            ]
            cameras = [
                name for name in cameras if "mono" not in encoding_of(firsts[name])
            ] or cameras
        return self.choose(wanted, cameras, "camera image", "--topic")

    def _open(self, file: Path, stack: contextlib.ExitStack) -> Any:
        try:
            source = file
            if file.suffix == ".zstd":
                source = Path(stack.enter_context(tempfile.TemporaryDirectory()), file.stem)
                with file.open("rb") as packed, source.open("wb") as plain:
                    zstandard.ZstdDecompressor().copy_stream(packed, plain)
            reader: Any = (rosbag1.Reader if source.suffix == ".bag" else rosbag2.Reader)(source)
            return stack.enter_context(reader)
        except Exception as error:
            remedy = {".bag": "rosbag reindex", ".db3": "ros2 bag reindex"}.get(
                file.suffix, "mcap recover"
            )
            raise DataError(
                f"{file} is damaged or cut short ({error!s:.200}). Try `{remedy}`."
            ) from error

    def _report_missing(self, present: int) -> None:
        with contextlib.suppress(Exception):  # The metadata is only advice.
            listed = read_yaml(self.path / "metadata.yaml")["rosbag2_bagfile_information"][
                "relative_file_paths"
            ]
            if len(listed) > present:
                logging.getLogger(__name__).warning(
                    "%s: %d of %d splits are missing; using the rest",
                    self.path,
                    len(listed) - present,
                    len(listed),
                )


def _modern(msgtype: str) -> str:
    package, *_, name = msgtype.split("/")
    return TF_TYPE if name == "tfMessage" else f"{package}/msg/{name}"


@functools.cache
def typestore(ros1: bool = False) -> Any:
    """Return the standard message definitions."""
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_JAZZY)
    if TF_TYPE not in store.types:
        store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF_TYPE))
    return store


def _deserialise(raw: bytes, msgtype: str, reader: Any) -> Any:
    if isinstance(reader, rosbag1.Reader):
        return typestore(ros1=True).deserialize_ros1(raw, _modern(msgtype))
    if raw[:4] == _ZSTD_MAGIC:  # CDR starts with a zero byte, so this cannot be mistaken.
        raw = zstandard.decompress(raw, _MAX_MESSAGE_BYTES)
    return typestore().deserialize_cdr(raw, _modern(msgtype))
