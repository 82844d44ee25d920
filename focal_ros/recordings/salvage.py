"""Reads a storage file from its start, for when a power cut has taken its index.

The libraries refuse such files, or give up the whole chunk that was being written.
"""

import bz2
import contextlib
import io
import itertools
import sqlite3
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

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

_Known = dict[object, Any]
"""The schemas and channels so far, by their ids."""


def salvage(path: Path, kind: str) -> Iterator[Record]:
    """Yield every whole message of a file whose kind is `.mcap`, `.bag` or `.db3`."""
    if kind == ".db3":
        # SQLite fills a page that is cut short with zeros, so the last message may not be whole.
        yield from (record for record, _ in itertools.pairwise(_until_damage(_sqlite(path))))
        return
    magic, read = (_MCAP_MAGIC, _mcap) if kind == ".mcap" else (_ROS1_MAGIC, _ros1)
    with path.open("rb") as file:
        if file.read(len(magic)) == magic:
            yield from _until_damage(read(file, {}))


def open_sqlite(path: Path) -> contextlib.closing[sqlite3.Connection]:
    """Open a database so that nothing is written, not even beside it."""
    uri = f"{path.absolute().as_uri()}?immutable=1"
    return contextlib.closing(sqlite3.connect(uri, uri=True, check_same_thread=False))


def sqlite_records(database: sqlite3.Connection, clause: str, *values: str) -> Iterator[Record]:
    """Select messages from a rosbag2 database."""
    joined = "messages cross join topics on topics.id = topic_id"
    return database.execute(f"select name, type, timestamp, data from {joined} {clause}", values)


def _until_damage(records: Iterator[Record]) -> Iterator[Record]:
    with contextlib.suppress(Exception):  # Damage can surface as any error of any parser.
        yield from records


def _sqlite(path: Path) -> Iterator[Record]:
    with open_sqlite(path) as database:
        database.execute("pragma writable_schema = on")  # Accepts a file that is too short.
        yield from sqlite_records(database, "order by messages.id")


def _mcap(file: IO[bytes], known: _Known) -> Iterator[Record]:
    while True:
        opcode, length = struct.unpack("<BQ", file.read(9))
        body = _read(file, length, whole=opcode != Opcode.CHUNK)
        stream = ReadDataStream(io.BytesIO(body))
        if opcode == Opcode.SCHEMA:
            schema = mcap_records.Schema.read(stream)
            known["schema", schema.id] = schema.name
        elif opcode == Opcode.CHANNEL:
            channel = mcap_records.Channel.read(stream)
            known[channel.id] = channel.topic, known.get(("schema", channel.schema_id), "")
        elif opcode == Opcode.MESSAGE:
            message = mcap_records.Message.read(stream, length)
            topic, msgtype = known[message.channel_id]
            yield topic, msgtype, message.log_time, message.data
        elif opcode == Opcode.CHUNK:
            stream.read(28)  # Times, size and checksum.
            compression = stream.read_prefixed_string()
            yield from _chunk(_mcap, compression, body[stream.count + 8 :], known)
        elif opcode in (0, Opcode.DATA_END):
            return


def _ros1(file: IO[bytes], known: _Known) -> Iterator[Record]:
    while True:
        header = Header.read(file)  # type: ignore[arg-type]
        kind, size = header.get_uint8("op"), file.read(4)
        body = _read(file, struct.unpack("<I", size)[0], whole=kind != RecordType.CHUNK)
        if kind == RecordType.CONNECTION:
            msgtype = Header.read(io.BytesIO(size + body)).get_string("type")
            known[header["conn"]] = header.get_string("topic"), msgtype
        elif kind == RecordType.MSGDATA:
            topic, msgtype = known[header["conn"]]
            yield topic, msgtype, header.get_time("time"), body
        elif kind == RecordType.CHUNK:
            # A chunk that is still being written has length zero, and runs to the file's end.
            body = body or file.read(MAX_RECORD_BYTES)
            yield from _chunk(_ros1, header.get_string("compression"), body, known)


def _chunk(
    read: Callable[[IO[bytes], _Known], Iterator[Record]],
    compression: str,
    packed: bytes,
    known: _Known,
) -> Iterator[Record]:
    """Read as much of a chunk as decompresses. Damage in it spares the chunks that follow."""
    file = io.BytesIO(packed)
    unpack = _UNPACKERS.get(compression)
    return _until_damage(read(unpack(file) if unpack else file, known))


def _read(file: IO[bytes], length: int, whole: bool) -> bytes:
    body = file.read(min(length, MAX_RECORD_BYTES))
    if whole and len(body) < length:
        raise EOFError
    return body
