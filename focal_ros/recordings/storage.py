"""One storage file of a bag: by its index if it has one, and otherwise from its start."""

import collections
import contextlib
import shutil
import sqlite3
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

import zstandard
from mcap.reader import SeekingReader
from rosbags import rosbag1

from focal_ros.files import scratch
from focal_ros.recordings.damage import Contents, Loss, Survey
from focal_ros.recordings.salvage import Record, Salvage, mcap_type, open_sqlite
from focal_ros.runtime.cache import cache_dir

REMEDIES = {".bag": "rosbag reindex", ".mcap": "mcap recover", ".db3": "sqlite3 .recover"}
"""For each kind of file, the tool that repairs one."""


def kind_of(file: Path) -> str:
    """Return one of the keys of `REMEDIES`, if `file` is named like a storage file."""
    return Path(file.name.removesuffix(".zstd").removesuffix(".active")).suffix


class Storage(contextlib.ExitStack):
    """Open from construction until `close`. `lose` hears of whatever cannot be read.

    `listed` is what the bag's metadata says of the file.
    """

    def __init__(self, file: Path, lose: Callable[[Loss], None], listed: Contents) -> None:
        super().__init__()
        self.file, self.kind, self._lose = file, kind_of(file), lose
        self._reader: Any = None
        self.counts: collections.Counter[tuple[str, str]] = collections.Counter()
        """Messages by topic and type."""

        self.start_s: float | None = None
        self.end_s: float | None = None
        """When its first and its last message were recorded."""

        try:
            self._plain = self._unpacked()
        except BaseException:
            self.close()
            raise
        self._salvage, self._reported = Salvage(self._plain, self.kind), False
        try:
            self._open_index()
        except PermissionError:
            raise
        except Exception:  # Each storage library has errors of its own.
            self._reader = None
        if not self._reader:
            survey = Survey(self._salvage)
            self.counts, self.start_s, self.end_s = survey.counts, survey.start_s, survey.end_s
            if self._salvage.damaged:
                self._report_damage(survey, listed)

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        """Yield the messages of some topics, in the order of time."""
        last_ns, done_then = -1, collections.Counter[str]()
        if self._reader:
            try:
                for record in self._indexed(topics):
                    if record[2] != last_ns:
                        last_ns, done_then = record[2], collections.Counter()
                    done_then[record[0]] += 1
                    yield record
                return
            except Exception:
                if not self._reported:
                    self._report_damage(Survey(self._salvage), self._indexed_contents())
        # It goes on by time, since the two readers may disagree on which messages were whole.
        for record in self._salvage:
            if record[2] == last_ns and done_then[record[0]]:
                done_then[record[0]] -= 1
            elif record[0] in topics and record[2] >= last_ns:
                yield record

    def _report_damage(self, survey: Survey, listed: Contents) -> None:
        total, self._reported = sum(listed.counts.values()), True
        readable = f"{survey.counts.total()} of {total}" if total else survey.counts.total()
        cause = (
            f"{self.file.name} is damaged or cut short. {readable} messages are readable. "
            f"`{REMEDIES[self.kind]}` may repair a copy."
        )
        self._lose(Loss(cause, survey.lost(listed)))

    def _indexed_contents(self) -> Contents:
        counts: collections.Counter[str] = collections.Counter()
        for (topic, _), count in self.counts.items():
            counts[topic] += count
        return Contents(counts, self.start_s, self.end_s)

    def _unpacked(self) -> Path:
        """Return the file itself, or a copy that is decompressed or has its journal applied."""
        journal = Path(f"{self.file}-wal")
        if self.file.suffix != ".zstd" and not (journal.is_file() and journal.stat().st_size):
            return self.file
        # The system's temporary folder may be held in memory.
        (folder := self.enter_context(scratch(cache_dir("unpacked")))).mkdir()
        copy = folder / f"bag{self.kind}"
        if self.file.suffix == ".zstd":
            damage = contextlib.suppress(zstandard.ZstdError)  # What came out before it is kept.
            with self.file.open("rb") as packed, copy.open("wb") as plain, damage:
                zstandard.ZstdDecompressor().copy_stream(packed, plain)
            return copy
        shutil.copyfile(self.file, copy)
        shutil.copyfile(journal, f"{copy}-wal")
        damaged = contextlib.suppress(sqlite3.DatabaseError)
        with damaged, contextlib.closing(sqlite3.connect(copy)) as database:
            database.execute("pragma wal_checkpoint(truncate)")
        return copy

    def _open_index(self) -> None:
        if self.kind == ".db3":
            self._reader = self.enter_context(open_sqlite(self._plain))
            if self._plain.stat().st_size % self._reader.execute("pragma page_size").fetchone()[0]:
                raise EOFError
            rows = self._reader.execute(
                "select name, type, count(messages.id) from topics "
                "left join messages on topics.id = topic_id group by topics.id"
            )
            span_ns = self._reader.execute(
                "select (select min(timestamp) from messages), "
                "(select max(timestamp) from messages)"
            ).fetchone()
        elif self.kind == ".mcap":
            reader = SeekingReader(self.enter_context(self._plain.open("rb")), validate_crcs=True)
            summary = reader.get_summary()
            if not (summary and summary.chunk_indexes and summary.statistics):
                return  # A whole file needs none of these.
            names = {0: "", **{key: schema.name for key, schema in summary.schemas.items()}}
            counts = summary.statistics.channel_message_counts
            span_ns = summary.statistics.message_start_time, summary.statistics.message_end_time
            self._reader = reader if counts else None
            rows = (
                (each.topic, mcap_type(names[each.schema_id], each), counts.get(key, 0))
                for key, each in summary.channels.items()
            )
        else:
            self._reader = self.enter_context(rosbag1.Reader(self._plain))
            rows = ((each.topic, each.msgtype, each.msgcount) for each in self._reader.connections)
            span_ns = self._reader.start_time, self._reader.end_time
        for topic, msgtype, count in rows:
            self.counts[topic, msgtype] += count
        if self.counts.total():
            self.start_s, self.end_s = (each * 1e-9 for each in span_ns)

    def _indexed(self, topics: Collection[str]) -> Iterator[Record]:
        if self.kind == ".db3":
            yield from self._reader.execute(
                "select name, type, timestamp, data from messages cross join topics on topics.id = "
                f"topic_id where name in ({','.join('?' * len(topics))}) order by timestamp",
                list(topics),
            )
        elif self.kind == ".mcap":
            for schema, channel, message in self._reader.iter_messages(list(topics)):
                msgtype = mcap_type(schema.name if schema else "", channel)
                yield channel.topic, msgtype, message.log_time, message.data
        elif connections := [each for each in self._reader.connections if each.topic in topics]:
            for connection, time_ns, raw in self._reader.messages(connections):
                yield connection.topic, connection.msgtype, time_ns, raw
