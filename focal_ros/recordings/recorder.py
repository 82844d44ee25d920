"""Writes an MCAP bag that `ros2 bag play` and Foxglove open."""

import contextlib
from pathlib import Path
from typing import Any

import numpy as np
from mcap.writer import CompressionType, Writer
from rosbags.interfaces import Nodetype
from rosbags.typesys import get_types_from_msg

from focal_ros.errors import SettingError
from focal_ros.files import check_outputs, output, shared_file
from focal_ros.recordings.bags import typestore
from focal_ros.recordings.messages import Fields

_LATCHED = (
    "- {history: 1, depth: 1, reliability: 1, durability: 1, deadline: {sec: 0, nsec: 0}, "
    "lifespan: {sec: 0, nsec: 0}, liveliness: 0, liveliness_lease_duration: {sec: 0, nsec: 0}, "
    "avoid_ros_namespace_conventions: false}"
)
"""QoS in Humble's notation, which Jazzy reads too."""


class Recorder(contextlib.ExitStack):
    """The bag appears under its name when it is closed, unless a `with` block around it fails."""

    def __init__(self, path: Path, replace: bool = False) -> None:
        super().__init__()
        if path.suffix != ".mcap" or (path.exists() and not replace):
            raise SettingError(f"Cannot record to {path}. Give a new file name that ends in .mcap.")
        check_outputs(path)
        file = self.enter_context(self.enter_context(output(path)).open("wb"))
        self._writer = Writer(file, compression=CompressionType.LZ4)
        self._writer.start("ros2", "focal_ros")
        self.callback(self._writer.finish)
        self._channels: dict[str, int] = {}

    def write(
        self, topic: str, msgtype: str, stamp_s: float, fields: Fields, latched: bool = False
    ) -> None:
        """Append one message."""
        if topic not in self._channels:
            if msgtype not in typestore().types:  # One of this package's own.
                text = shared_file(f"msg/{msgtype.rpartition('/')[2]}.msg").read_text("utf-8")
                typestore().register(get_types_from_msg(text, msgtype))
            definition = typestore().generate_msgdef(msgtype, ros_version=2)[0]
            schema = self._writer.register_schema(msgtype, "ros2msg", definition.encode())
            qos = {"offered_qos_profiles": _LATCHED if latched else ""}
            self._channels[topic] = self._writer.register_channel(topic, "cdr", schema, qos)
        data = typestore().serialize_cdr(build(msgtype, fields), msgtype)
        stamp = round(stamp_s * 1e9)
        self._writer.add_message(self._channels[topic], stamp, bytes(data), stamp)


def build(msgtype: str, fields: Fields) -> Any:
    """Make a message from the fields that are set."""
    store = typestore()
    values = {name: _value(kind, fields.get(name)) for name, kind in store.fielddefs[msgtype][1]}
    return store.types[msgtype](**values)


def _value(kind: Any, given: Any) -> Any:
    node, detail = kind
    if node == Nodetype.NAME:
        return build(detail, given or {})
    if node == Nodetype.BASE:
        return given if given is not None else "" if detail[0] == "string" else 0
    item, length = detail
    if item[0] == Nodetype.BASE and item[1][0] != "string":
        blank = np.zeros(length if node == Nodetype.ARRAY else 0)
        return np.asarray(blank if given is None else given, item[1][0])
    return [_value(item, each) for each in given or ()]
