"""One storage file of a bag: by its index if it has one, and otherwise from its start."""

import collections
import contextlib
import itertools
import shutil
import sqlite3
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

import zstandard
from rosbags import rosbag1, rosbag2

from focal_ros.files import scratch
from focal_ros.recordings.salvage import Record, open_sqlite, salvage, sqlite_records
from focal_ros.runtime.cache import cache_dir

REMEDIES = {".bag": "rosbag reindex", ".mcap": "mcap recover", ".db3": "sqlite3 .recover"}
"""For each kind of file, the tool that repairs one."""


def kind_of(file: Path) -> str:
    """Return one of the keys of `REMEDIES`, if `file` is named like a storage file."""
    return Path(file.name.removesuffix(".zstd").removesuffix(".active")).suffix


class Storage(contextlib.ExitStack):
    """Open from construction until `close`. `lose` hears of whatever cannot be read."""

    def __init__(self, file: Path, lose: Callable[[str], None]) -> None:
        super().__init__()
        self.file, self.kind, self._lose = file, kind_of(file), lose
        self._reader: Any = None
        self.counts: collections.Counter[tuple[str, str]] = collections.Counter()
        """Messages by topic and type."""

        try:
            self._plain = self._unpacked()
        except BaseException:
            self.close()
            raise
        try:
            self._open_index()
        except PermissionError:
            raise
        except Exception:  # Each storage library has errors of its own.
            self._reader = None
            self.counts = collections.Counter(each[:2] for each in salvage(self._plain, self.kind))
            self._report_damage(self.counts.total())

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        """Yield the messages of some topics, in the order of time."""
        done: collections.Counter[str] = collections.Counter()
        if self._reader:
            try:
                for record in self._indexed(topics):
                    done[record[0]] += 1
                    yield record
                return
            except Exception:
                total = sum(1 for _ in salvage(self._plain, self.kind))
                self._report_damage(total)
        seen: dict[str, Iterator[int]] = collections.defaultdict(itertools.count)
        for record in salvage(self._plain, self.kind):
            if record[0] in topics and next(seen[record[0]]) >= done[record[0]]:
                yield record

    def _report_damage(self, readable: int) -> None:
        listed = f" of {self.counts.total()}" if self._reader else ""
        self._lose(
            f"{self.file.name} is damaged or cut short. {readable}{listed} messages are readable, "
            f"and any others are lost. `{REMEDIES[self.kind]}` may repair a copy."
        )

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
        else:
            reader = rosbag1.Reader if self.kind == ".bag" else rosbag2.Reader
            self._reader = self.enter_context(reader(self._plain))
            rows = ((each.topic, each.msgtype, each.msgcount) for each in self._reader.connections)
        for topic, msgtype, count in rows:
            self.counts[topic, msgtype] += count

    def _indexed(self, topics: Collection[str]) -> Iterator[Record]:
        if self.kind == ".db3":
            clause = f"where name in ({','.join('?' * len(topics))}) order by timestamp"
            yield from sqlite_records(self._reader, clause, *topics)
        elif connections := [each for each in self._reader.connections if each.topic in topics]:
            for connection, time_ns, raw in self._reader.messages(connections):
                yield connection.topic, connection.msgtype, time_ns, raw
