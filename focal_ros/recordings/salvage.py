"""Reads a storage file from its start, for when it has no index or is damaged.

The libraries refuse such files, or give up at the first fault. Only the framing is read here: a
record counts if another starts where it ends. After damage, the next such record is searched for.
"""

import bz2
import contextlib
import io
import mmap
import re
import sqlite3
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import lz4.frame
import zstandard
from mcap import records as mcap_records
from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from rosbags.rosbag1.reader import Header, RecordType

Record = tuple[str, str, int, bytes]
"""A topic, its type, the time of recording in nanoseconds, and the serialised message."""

MAX_RECORD_BYTES = 1 << 30
_MCAP_MAGIC, _ROS1_MAGIC = b"\x89MCAP0\r\n", b"#ROSBAG V2.0\n"
_UNPACKERS: dict[str, Callable[..., Any]] = {
    "zstd": zstandard.open,
    "lz4": lz4.frame.open,
    "bz2": bz2.open,
}
_MCAP_HEAD = re.compile(rb"(?s)[\x01-\x0f\x80-\xff].{4}\0{4}")
_PACKED = re.compile(rb"(?s)(\x04\0\0\0zstd|\x03\0\0\0lz4).{4}\0{4}|\0\0\0compression=(lz4|bz2)")
_MCAP_NEXT = re.compile(rb"(?s)[\x03-\x06].{4}\0{4}"), re.compile(rb"(?s)\x06.{4}\0{4}")
_ROS1_NEXT = re.compile(rb"\x04\0\0\0op=[\x02\x05\x07]"), re.compile(rb"\x04\0\0\0op=\x05")
"""To go on at any record, or only at a chunk: compressed bytes may look like a message."""

_ROS1_HEAD_BYTES = 1024
_MOST_TRIES = 20_000

_Data = bytes | mmap.mmap
_Reader = Callable[[_Data, int, int], Iterator[Record]]


class Salvage:
    """Iterates over every whole message of a file whose kind is `.mcap`, `.bag` or `.db3`."""

    def __init__(self, path: Path, kind: str) -> None:
        self._path, self._kind = path, kind
        self._known: dict[object, Any] = {}
        self._packed = self.damaged = False
        """Whether the last pass met any damage."""

        self.skips = 0
        """How often this pass has had to go past damage so far."""

        self.complete = False
        """Whether the last pass is known to have reached the file's last message."""

    def __iter__(self) -> Iterator[Record]:
        self.damaged, self.skips, self.complete = True, 0, False
        if self._kind == ".db3":
            yield from self._sqlite()
        elif self._path.stat().st_size > len(_ROS1_MAGIC):
            with self._path.open("rb") as file:
                data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            read = self._mcap if self._kind == ".mcap" else self._ros1
            self._packed = bool(_PACKED.search(data, 0, 64 << 20))
            start, index, end = _layout(data, self._kind)
            if start < index < end:  # It repeats the topics, whose first mention may be damaged.
                list(read(data, index, end))
            closed = self._kind == ".mcap" and data[-8:] == _MCAP_MAGIC
            self.skips = before_last = 0
            for record in read(data, start, end):
                before_last = self.skips
                yield record
            self.damaged = not closed or self.skips > 0
            self.complete |= (closed or start < index < end) and self.skips == before_last

    def _mcap(self, data: _Data, at: int, end: int) -> Iterator[Record]:
        while at + 9 <= end:
            opcode, length = struct.unpack_from("<BQ", data, at)
            after = at + 9 + length
            joined = after <= end and (end - after < 9 or _MCAP_HEAD.match(data, after))
            try:
                if opcode == Opcode.CHUNK:
                    name, start = _mcap_chunk(data, at, length)
                    if name:
                        yield from self._unpacked(self._mcap, name, data[start : min(after, end)])
                        if not joined:
                            raise ValueError
                    at = after if name else start  # Plain records are read in place.
                    continue
                if not (joined and _MCAP_HEAD.match(data, at)):
                    raise ValueError
                self.complete |= (opcode, length, self.skips) == (Opcode.DATA_END, 4, 0)
                if opcode in (Opcode.SCHEMA, Opcode.CHANNEL, Opcode.MESSAGE):
                    yield from self._mcap_record(opcode, data[at + 9 : after])
                at = after
            except Exception:  # Damage can surface as any error of any parser.
                following = _MCAP_NEXT[self._packed and isinstance(data, mmap.mmap)]
                found, self.skips = following.search(data, at + 1, end), self.skips + 1
                at = found.start() if found else end

    def _mcap_record(self, opcode: int, body: bytes) -> Iterator[Record]:
        stream, known = ReadDataStream(io.BytesIO(body)), self._known
        if opcode == Opcode.SCHEMA:
            schema = mcap_records.Schema.read(stream)
            known.setdefault(("schema", schema.id), schema.name)
        elif opcode == Opcode.CHANNEL:
            channel = mcap_records.Channel.read(stream)
            name = known["schema", channel.schema_id] if channel.schema_id else ""
            if channel.topic:
                known.setdefault(channel.id, (channel.topic, mcap_type(name, channel)))
        else:
            message = mcap_records.Message.read(stream, len(body))
            topic, msgtype = known[message.channel_id]
            yield topic, msgtype, message.log_time, message.data

    def _ros1(self, data: _Data, at: int, end: int) -> Iterator[Record]:
        while at < end:
            try:
                header, start, after = _ros1_head(data, at)
                kind = header.get_uint8("op")
                joined = after <= end and (end - after < 64 or _is_ros1_head(data, after))
                if kind == RecordType.CHUNK:
                    if (name := header.get_string("compression")) != "none":
                        # A chunk that is still being written has length zero.
                        stop = after if after > start else start + MAX_RECORD_BYTES
                        yield from self._unpacked(self._ros1, name, data[start : min(stop, end)])
                        if not joined:
                            raise ValueError
                    at = after if name != "none" else start
                    continue
                if not joined:
                    raise ValueError
                if kind == RecordType.CONNECTION:
                    msgtype = Header.read(io.BytesIO(data[start - 4 : after])).get_string("type")
                    self._known.setdefault(header["conn"], (header.get_string("topic"), msgtype))
                elif kind == RecordType.MSGDATA:
                    topic, msgtype = self._known[header["conn"]]
                    yield topic, msgtype, header.get_time("time"), data[start:after]
                at = after
            except Exception:
                following = _ROS1_NEXT[self._packed and isinstance(data, mmap.mmap)]
                at, self.skips = _next_ros1_head(following, data, at + 1, end), self.skips + 1

    def _unpacked(self, read: _Reader, compression: str, packed: bytes) -> Iterator[Record]:
        """Read as much of a chunk as decompresses."""
        plain, failed = io.BytesIO(), False
        try:
            file = _UNPACKERS[compression](io.BytesIO(packed))
            while plain.tell() < MAX_RECORD_BYTES and plain.write(file.read1(1 << 14)):
                pass
        except Exception:
            failed = True
        yield from read(plain.getvalue(), 0, plain.tell())
        self.skips += failed

    def _sqlite(self) -> Iterator[Record]:
        """Rows are numbered in order, so a number that is left out is a message that is lost."""
        last = None
        for number, record in _sqlite_rows(self._path):
            self.skips += last is not None and number > last + 1
            last = number
            yield record


def mcap_type(schema: str, channel: mcap_records.Channel) -> str:
    """Name a channel's type, followed by its serialisation unless that is ROS 2's."""
    encoding = channel.message_encoding
    return schema if encoding in ("cdr", "") else f"{schema} ({encoding})"


def open_sqlite(path: Path) -> contextlib.closing[sqlite3.Connection]:
    """Open a database so that nothing is written, not even beside it."""
    uri = f"{path.absolute().as_uri()}?immutable=1"
    return contextlib.closing(sqlite3.connect(uri, uri=True, check_same_thread=False))


def _sqlite_rows(path: Path) -> Iterator[tuple[int, Record]]:
    """After a damaged page, ask for later and later rows until one is readable."""
    with open_sqlite(path) as database, contextlib.suppress(sqlite3.DatabaseError):
        database.execute("pragma writable_schema = on")  # Accepts a file that is too short.
        topics = {row[0]: row[1:] for row in database.execute("select id, name, type from topics")}
        # SQLite fills a page that is cut short with zeros, so the last message may not be whole.
        cut = path.stat().st_size % database.execute("pragma page_size").fetchone()[0]
        held, last, failures = list[tuple[int, Record]](), -1, 0
        while failures < _MOST_TRIES:
            try:
                # One row at a time, since Python reads ahead and would lose the row before a fault.
                query = "select id, topic_id, timestamp, data from messages where id > ? limit 1"
                if not (row := database.execute(query, [last]).fetchone()) or row[0] <= last:
                    break
                last, failures = row[0], 0
                if row[1] in topics and isinstance(row[2], int) and isinstance(row[3], bytes):
                    yield from held
                    held = [(last, (*topics[row[1]], *row[2:]))]
            except sqlite3.DatabaseError:
                last, failures = last + 1 + failures // 100, failures + 1
        yield from () if cut else held


def _layout(data: _Data, kind: str) -> tuple[int, int, int]:
    """Return where the records start, where the index starts if that is known, and their end."""
    if kind == ".mcap":
        if data[-8:] != _MCAP_MAGIC or len(data) < 45:
            return len(_MCAP_MAGIC), 0, len(data)
        return len(_MCAP_MAGIC), struct.unpack("<Q", data[-28:-20])[0], len(data) - 8
    index = 0
    with contextlib.suppress(Exception):
        index = _ros1_head(data, len(_ROS1_MAGIC))[0].get_uint64("index_pos")
    return len(_ROS1_MAGIC), index, len(data)


def _mcap_chunk(data: _Data, at: int, length: int) -> tuple[str, int]:
    """Return a chunk's compression and where its records start. Raise if it is no chunk."""
    (letters,) = struct.unpack_from("<I", data, at + 37)
    if letters > 4 or struct.unpack_from("<Q", data, at + 41 + letters)[0] != length - 40 - letters:
        raise ValueError
    return data[at + 41 : at + 41 + letters].decode(), at + 49 + letters


def _ros1_head(data: _Data, at: int) -> tuple[Header, int, int]:
    """Return a record's header, and where its body starts and ends."""
    header = Header.read(file := io.BytesIO(data[at : at + _ROS1_HEAD_BYTES]))
    start = at + file.tell() + 4
    return header, start, start + struct.unpack("<I", file.read(4))[0]


def _is_ros1_head(data: _Data, at: int) -> bool:
    try:
        return "op" in _ros1_head(data, at)[0]
    except Exception:
        return False


def _next_ros1_head(op: re.Pattern[bytes], data: _Data, at: int, end: int) -> int:
    """A header's fields come in any order, so it starts somewhere shortly before its `op`."""
    for found in op.finditer(data, at, end):
        for start in range(max(found.start() - 64, at), found.start() - 3):
            if _is_ros1_head(data, start):
                return start
    return end
