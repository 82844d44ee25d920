"""The memory's SQLite file. Threads and processes may share it. Each change is atomic."""

import contextlib
import dataclasses
import io
import json
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from focal_ros.errors import DataError
from focal_ros.files import MARK
from focal_ros.memory.records import Embeddings, Place, Record

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"FoCl", "big")
_PICTURE_PX, _WAIT_S = 224, 30.0
_AMONG = "id in (select value from json_each(?))"

# A look's number is never used again, so that readers can tell which ones are new to them.
_SCHEMA = (
    "create table encoder (name text, fingerprint text)",
    """create table records (id integer primary key autoincrement, frame text, run text,
    x real, y real, z real, size text, eye text, side_px real, label text,
    first_seen real, last_seen real, moved real, was text, gone real)""",
    "create index by_place on records (frame, run, x, y)",
    """create table looks (number integer primary key autoincrement,
    id integer unique references records on delete cascade,
    steering blob, answering blob, instance blob)""",
    """create table pictures (id integer primary key references records on delete cascade,
    jpeg blob)""",
    f"pragma application_id = {_APPLICATION_ID}",
    f"pragma user_version = {FORMAT_VERSION}",
)


class Store:
    """Raises `DataError` for a file that is no memory, a full disk or any other failure."""

    def __init__(self, path: Path, create: bool = False) -> None:
        self.path = path = path.expanduser().absolute()
        if not path.is_file() and (path.exists() or not create):
            raise DataError(f"{path} is no memory. Give the file that --memory named.")
        header = b""
        if path.exists():
            with path.open("rb") as file:  # SQLite itself might tidy another program's file.
                header = file.read(72)
        if header[68:] != b"FoCl" and (header or not create):
            raise DataError(f"{path} is not a memory of focal_ros, so it is left as it is.")
        path.parent.mkdir(parents=True, exist_ok=True)
        with self._open(write=not header, mode="rwc") as database:
            (version,) = database.execute("pragma user_version").fetchone()
            for statement in () if version else _SCHEMA:
                database.execute(statement)
        if version > FORMAT_VERSION:
            raise DataError(f"{path} has format version {version}. Upgrade focal_ros to open it.")

    def encoder(self) -> tuple[str, str] | None:
        """Return the name and fingerprint of the models that made the embeddings, if any have."""
        with self._open() as database:
            query = "select * from encoder where exists (select 1 from records)"
            return database.execute(query).fetchone()

    def records(self, where: str = "1", *values: object) -> list[Record]:
        """Return the records that meet an SQL condition, whose `?` stand for `values`."""
        with self._open() as database:
            return list(
                map(_record, database.execute(f"select * from records where {where}", values))
            )

    def by_id(self, ids: Sequence[int]) -> list[Record]:
        """Return those of some records that exist."""
        return self.records(_AMONG, json.dumps(list(ids)))

    def near(self, place: Place, xy: np.ndarray, reach_m: float) -> list[Record]:
        """Return the records in a square."""
        square = np.add.outer(xy, (-reach_m, reach_m)).ravel().tolist()
        where = "frame = ? and run = ? and x between ? and ? and y between ? and ?"
        return self.records(where, *place, *square)

    def ids_in(self, place: Place) -> list[int]:
        """Return the ids of a frame's records."""
        with self._open() as database:
            query = "select id from records where frame = ? and run = ?"
            return [row[0] for row in database.execute(query, place)]

    def looks(self, ids: Sequence[int]) -> dict[int, Embeddings]:
        """Return the embeddings of those of some records that exist."""
        with self._open() as database:
            rows = database.execute(f"select * from looks where {_AMONG}", [json.dumps(list(ids))])
            return {
                number: Embeddings(
                    *(np.frombuffer(it, np.float16).astype(np.float32) for it in blobs)
                )
                for _, number, *blobs in rows
            }

    def embeddings(self, number: int) -> Embeddings | None:
        """Return one record's; None if it has been forgotten."""
        return self.looks([number]).get(number)

    def looks_after(self, number: int, kind: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield batches of looks: each one's number and record, and its embedding of one `kind`."""
        assert kind in Embeddings._fields
        while True:  # A writer gets its turn between batches.
            with self._open() as database:
                query = (
                    f"select number, id, {kind} from looks where number > ? order by 1 limit 4096"
                )
                rows = database.execute(query, [number]).fetchall()
            if not rows:
                return
            vectors = np.frombuffer(b"".join(row[2] for row in rows), np.float16)
            yield np.array([row[:2] for row in rows]), vectors.reshape(len(rows), -1)
            number = rows[-1][0]

    def jpeg(self, number: int) -> bytes:
        """Return a record's picture as it is stored."""
        with self._open() as database:
            row = database.execute("select jpeg from pictures where id = ?", [number]).fetchone()
        if not row:
            raise DataError(f"{self.path} has no record {number}.")
        return bytes(row[0])

    def picture(self, number: int) -> np.ndarray:
        """Return a record's picture."""
        return np.asarray(Image.open(io.BytesIO(self.jpeg(number)), formats=["JPEG"]))

    def put(
        self,
        record: Record,
        encoder: tuple[str, str],
        embeddings: Embeddings,
        crop: np.ndarray,
        replaces: int = 0,
    ) -> Record:
        """Add a record, or replace the one with its id, and delete any that it `replaces`."""
        picture, jpeg = Image.fromarray(crop), io.BytesIO()
        picture.thumbnail((_PICTURE_PX, _PICTURE_PX))
        picture.save(jpeg, "JPEG", quality=92, subsampling=0, comment=MARK)
        with self._open(write=True) as database:
            query = "select fingerprint from encoder where exists (select 1 from records)"
            if database.execute(query).fetchone() not in (None, encoder[1:]):
                raise DataError(f"{self.path} is now filled by other models than {encoder[0]}.")
            database.execute("delete from records where id in (?, ?)", [record.id, replaces])
            added = database.execute(
                f"insert into records values ({', '.join('?' * 15)})", _row(record)
            )
            record = dataclasses.replace(record, id=added.lastrowid or 0)
            database.execute("insert into pictures values (?, ?)", [record.id, jpeg.getvalue()])
            _put_looks(database, encoder, {record.id: embeddings})
        return record

    def rebuilt(self, encoder: tuple[str, str], embeddings: dict[int, Embeddings]) -> None:
        """Replace all embeddings by those of other models."""
        with self._open(write=True) as database:
            if {row[0] for row in database.execute("select id from records")} != embeddings.keys():
                raise DataError(
                    f"{self.path} changed meanwhile. Stop what fills it, and try again."
                )
            _put_looks(database, encoder, embeddings)

    def seen(self, ids: Sequence[int], time_s: float) -> None:
        """Note that some things are in their places."""
        with self._open(write=True) as database:
            database.executemany(
                """update records set first_seen = min(first_seen, :now),
                last_seen = max(last_seen, :now), gone = iif(gone > :now, gone, null)
                where id = :id""",
                [{"now": time_s, "id": each} for each in ids],
            )

    def went(self, number: int, time_s: float) -> None:
        """Note that a thing is not in its place, unless it has been seen there since."""
        with self._open(write=True) as database:
            query = """update records set gone = :now
            where id = :id and gone is null and last_seen < :now"""
            database.execute(query, {"now": time_s, "id": number})

    def forget(self, ids: Sequence[int]) -> None:
        """Delete records, and overwrite their pictures."""
        with self._open(write=True) as database:
            database.executemany("delete from records where id = ?", [(each,) for each in ids])

    @contextlib.contextmanager
    def _open(self, write: bool = False, mode: str = "rw") -> Iterator[sqlite3.Connection]:
        try:
            uri = f"{self.path.as_uri()}?mode={mode}"
            database = sqlite3.connect(uri, timeout=_WAIT_S, isolation_level=None, uri=True)
            with contextlib.closing(database), database:
                if write:
                    database.executescript(
                        "pragma foreign_keys = 1; pragma secure_delete = 1; begin immediate"
                    )
                yield database
        except sqlite3.Error as error:
            raise DataError(f"The memory {self.path} cannot be used: {error}.") from None


def _put_looks(
    database: sqlite3.Connection, encoder: tuple[str, str], embeddings: dict[int, Embeddings]
) -> None:
    database.execute("delete from encoder")
    database.execute("insert into encoder values (?, ?)", encoder)
    rows = (
        (number, *(vector.astype(np.float16).tobytes() for vector in each))
        for number, each in embeddings.items()
    )
    database.executemany("insert or replace into looks values (null, ?, ?, ?, ?)", rows)


def _row(it: Record) -> tuple[object, ...]:
    shape = (json.dumps(it.size), json.dumps(it.eye), it.side_px, it.label)
    times = (it.first_seen, it.last_seen, it.moved, json.dumps(it.was), it.gone)
    return it.id or None, *it.place, *it.position, *shape, *times


def _record(row: sqlite3.Row) -> Record:
    number, frame, run, x, y, z, size, eye, side_px, label, first, last, moved, was, gone = row
    size, eye, was = (value and tuple(value) for value in map(json.loads, (size, eye, was)))
    times = (first, last, moved, was, gone)
    return Record(Place(frame, run), (x, y, z), size, eye, side_px, label, *times, number)
