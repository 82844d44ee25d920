"""Fills a memory from frames: new things, better pictures, and what has moved or gone."""

import collections
import dataclasses
import threading
import time

import numpy as np

from focal_ros.frost.health import CameraHealth
from focal_ros.geometry.robot import Frame
from focal_ros.memory.recall import Memory
from focal_ros.memory.records import Embeddings, Place, Record
from focal_ros.search.finding.sizes import LARGE_M, size_of
from focal_ros.search.finding.windows import where_it_should_be
from focal_ros.search.pieces import Piece, Surfaces, apart, is_new_view, match
from focal_ros.search.sighting import upright_crop

_WELL_PX, _CLEAR_PX, _SHARPEST_PX, _SHARPER = 20, 60, 160, 1.35
_REACH_M, _STILL_S = 5.0, 3.0
"""Records this near are looked at. A camera that stands still is heeded this often."""

_HITS, _MISSES, _MOST_UNSURE = 2, 3, 300
_NO_THING, _FURNITURE_M = 0.4, 0.6
_PARTS_M = 0.4
"""What lies within a thing that is smaller is a part of it. A larger one may hold other things."""

_RECHECK_S, _ABOVE_SUPPORT_M = 120.0, 0.025
_OTHER, _STILL_THERE, _SAME = 0.72, 0.8, 0.84
"""The answering model's cosines. Under the first, another thing has taken a place; over the
second, one that was not singled out is there all the same; over the third, it is the same one."""

_MOST_COMPARED = 200
_SIMULATED_S = 3e8
"""Stamps before 1979 count from some start, and are taken to begin at the present."""


@dataclasses.dataclass(eq=False)
class _Unsure:
    """A piece that has no record as yet."""

    piece: Piece
    range_m: float
    hits: int = 0
    refused_px: float = 0.0


class Mapper:
    """Follows one stream of posed frames with depth."""

    def __init__(self, memory: Memory, place: Place) -> None:
        memory.check()
        self.memory, self.place, self._store = memory, place, memory.store
        self.in_sight: list[int] = []
        """The ids of the records that the last frame showed."""

        self._unsure: collections.deque[_Unsure] = collections.deque(maxlen=_MOST_UNSURE)
        self._misses: collections.Counter[int] = collections.Counter()
        self._tried_px: dict[int, float] = {}
        self._last: Frame | None = None
        self._health = CameraHealth()
        self._epoch_s: float | None = None
        self._lock = threading.Lock()

    def time_of(self, frame: Frame) -> float:
        """Return a frame's time in seconds since 1970."""
        if self._epoch_s is None:
            self._epoch_s = 0.0
            if frame.stamp_s < _SIMULATED_S:  # A simulation may have run ahead of the clock.
                newest = self._store.records(
                    "1 order by max(last_seen, ifnull(gone, 0)) desc limit 1"
                )
                times = [time.time(), *(max(it.last_seen, it.gone or 0) + 1 for it in newest)]
                self._epoch_s = max(times) - frame.stamp_s
        return self._epoch_s + frame.stamp_s

    def observe(self, frame: Frame) -> None:
        """Take in a frame, unless it is much like the last one."""
        last, self.in_sight = self._last, []
        if last and not is_new_view(frame, last) and 0 <= frame.stamp_s - last.stamp_s < _STILL_S:
            return
        fault = self._health.check(frame.rgb, frame.stance.T_world_optical, frame.depth_m)
        if not fault and (surfaces := Surfaces.of(frame)):
            with self._lock:
                self._last = frame
                self._compare(surfaces, self.time_of(frame))

    def went(self, number: int, frame: Frame) -> None:
        """Mark a thing as gone or, if it has since been seen elsewhere, as moved."""
        self._store.went(number, self.time_of(frame))
        for old in self._store.records("id = ? and gone is not null", number):
            where = "gone is null and first_seen > ? order by first_seen desc"
            look = self._store.embeddings(number)
            if look and (new := self._twin(old, look, where, old.last_seen)):
                embeddings, crop = self._store.embeddings(new.id), self._store.picture(new.id)
                if embeddings:
                    self._store.put(_moved(old, new), self.memory.encoder, embeddings, crop, new.id)

    def _compare(self, surfaces: Surfaces, now_s: float) -> None:
        frame, eye = surfaces.frame, surfaces.frame.stance.eye
        pieces, records = surfaces.pieces(), self._store.near(self.place, eye[:2], _REACH_M)
        present = [each for each in records if each.gone is None]
        taken = apart([*map(_piece, records)], [*map(_piece, present)], 1.0) < 1
        records = [
            it for it, near in zip(records, taken, strict=True) if it.gone is None or not near.any()
        ]
        known = [
            (_piece(it), float(np.linalg.norm(np.subtract(it.position, it.eye)))) for it in records
        ]
        whole = [each for each in pieces if each.whole]
        pairs, seen, new = match(whole, eye, known), [], []
        for index, piece in enumerate(whole):
            same = index in pairs and self._is_still(records[pairs[index]], piece, frame, now_s)
            if same:
                seen.append(records[pairs[index]].id)
            elif same is not None:
                new.append(piece)
        if seen:
            self._store.seen(seen, now_s)
            self.in_sight += seen
        shown = apart([piece for piece, _ in known], pieces, 2.0).min(1, initial=np.inf) < 1
        for record, there in zip(records, shown, strict=True):
            if not there and record.gone is None and record.last_seen < now_s:
                self._miss(record, surfaces)
        self._admit(new, frame, now_s)

    def _is_still(self, record: Record, piece: Piece, frame: Frame, now_s: float) -> bool | None:
        """Tell whether a piece in a record's place is that thing; None if it cannot be told yet."""
        if record.gone is not None or now_s - record.last_seen > _RECHECK_S:
            if piece.box[2] < 0.75 * min(record.side_px, _CLEAR_PX):
                return None
            old, now = (
                self._store.embeddings(record.id),
                self.memory.embed(upright_crop(frame, piece.box)),
            )
            if not old or old.answering @ now[1] < (_STILL_THERE if record.gone else _OTHER):
                return False if record.gone or self._missed(record, frame) else None
        del self._misses[record.id]
        self._improve(record, piece, frame, now_s)
        return True

    def _improve(self, record: Record, piece: Piece, frame: Frame, now_s: float) -> None:
        """Take a sharper sight in place of a record's, unless it looks less like a thing."""
        side_px = max(record.side_px, self._tried_px.get(record.id, 0))
        if side_px > _SHARPEST_PX or piece.box[2] < _SHARPER * side_px or now_s < record.last_seen:
            return
        if piece.size_m > max(1.5 * max(record.size), _PARTS_M):
            return
        self._tried_px[record.id], crop = piece.box[2], upright_crop(frame, piece.box)
        first_two, old = self.memory.embed(crop), self._store.embeddings(record.id)
        label, nothing = self.memory.describe(*first_two)
        if old and nothing < self.memory.describe(*old[:2])[1] + 0.1:
            history = {name: getattr(record, name) for name in ("first_seen", "moved", "was", "id")}
            better = dataclasses.replace(self._record(piece, frame, label, now_s), **history)
            self._store.put(
                better, self.memory.encoder, self.memory.complete(crop, first_two), crop
            )

    def _missed(self, record: Record, frame: Frame) -> bool:
        """Count a view that speaks against a record. Return whether that makes it gone."""
        self._misses[record.id] += 1
        if gone := self._misses[record.id] >= _MISSES:
            del self._misses[record.id]
            self.went(record.id, frame)
        return gone

    def _miss(self, record: Record, surfaces: Surfaces) -> None:
        """Count a good view of a record's place in which the thing does not show."""
        frame, camera, known = surfaces.frame, surfaces.frame.camera, _piece(record)
        upper = np.add(record.position, (0, 0, 0.35 * record.size[2] + 0.01))
        piece = where_it_should_be(frame, known, surfaces)
        if not (piece and surfaces.shows(upper[None], 0.01)[0]):
            return
        column, row, side = piece.box
        room = min(column, row, camera.width - column, camera.height - row)
        if not 2 * room > side > 1.3 * min(record.side_px, 2 * _WELL_PX):
            return
        low, high = record.bounds + np.array([(0, 0, _ABOVE_SUPPORT_M), (0, 0, 0)])
        points = surfaces.points[::2, ::2]
        filled = ((points > low) & (points < high)).all(-1).sum() / (side / surfaces.step / 2) ** 2
        if filled > 0.03 and known.size_m > _FURNITURE_M:
            return
        # Where depth shows the place to be empty, one more such view is enough.
        self._misses[record.id] += not filled and record.size[2] > 3 * _ABOVE_SUPPORT_M
        if self._misses[record.id] > 0:  # A first miss is too common to be worth the models.
            old, now = (
                self._store.embeddings(record.id),
                self.memory.embed(upright_crop(frame, piece.box)),
            )
            bare = self.memory.describe(*now)[1] > _NO_THING and known.size_m < _FURNITURE_M
            if not old or old.answering @ now[1] > (_STILL_THERE if bare else _OTHER):
                self._misses[record.id] = -_MISSES
        self._missed(record, frame)

    def _admit(self, pieces: list[Piece], frame: Frame, now_s: float) -> None:
        """Give a record to each piece that is seen well or twice, and looks like a thing."""
        eye, unsure = frame.stance.eye, list(self._unsure)
        pairs = match(pieces, eye, [(each.piece, each.range_m) for each in unsure])
        for index, piece in enumerate(pieces):
            range_m = float(np.linalg.norm(piece.centre - eye))
            if index not in pairs:
                self._unsure.append(_Unsure(piece, range_m))
            own = unsure[pairs[index]] if index in pairs else self._unsure[-1]
            own.piece, own.range_m, own.hits = piece, range_m, own.hits + 1
            steady = own.hits >= _HITS
            least_px = max(_WELL_PX if steady else _CLEAR_PX, _SHARPER * own.refused_px)
            if piece.box[2] < least_px or (piece.size_m > _PARTS_M and not steady):
                continue
            if known := self._overlapping(piece, range_m):
                self._improve(known, piece, frame, now_s)
                continue
            own.refused_px, crop = piece.box[2] * steady, upright_crop(frame, piece.box)
            first_two = self.memory.embed(crop)
            label, nothing = self.memory.describe(*first_two)
            doubted = not steady or piece.size_m > _PARTS_M
            is_thing = nothing < _NO_THING / (1 + 1.5 * doubted)
            if size_of(label) >= LARGE_M if piece.size_m > _FURNITURE_M else is_thing:
                own.refused_px = own.hits = 0
                record, look = (
                    self._record(piece, frame, label, now_s),
                    self.memory.complete(crop, first_two),
                )
                old = self._twin(
                    record, look, "gone is not null and last_seen < ? order by gone desc", now_s
                )
                record = _moved(old, record) if old else record
                self.in_sight.append(self._store.put(record, self.memory.encoder, look, crop).id)

    def _overlapping(self, piece: Piece, range_m: float) -> Record | None:
        """Return any record of which a piece is a part, the whole, or another cut."""
        for record in self._store.near(self.place, piece.centre[:2], 2.0):
            other, slack_m = _piece(record), 0.02 + 0.02 * range_m
            small, large = sorted((other.size_m, piece.size_m))
            if record.gone is None and (large < _PARTS_M or small > 0.4 * min(large, 1)):
                for a, b in ((piece, other), (other, piece)):
                    if np.linalg.norm(a.centre - a.centre.clip(*b.bounds)) < slack_m:
                        return record
        return None

    def _twin(self, record: Record, look: Embeddings, where: str, time_s: float) -> Record | None:
        """Return the record that looks most like this one, if it is likely to be the same thing."""
        where = f"frame = ? and run = ? and {where} limit {_MOST_COMPARED}"
        alike = {
            other: float(theirs.answering @ look.answering)
            for other in self._store.records(where, *self.place, time_s)
            if 0.6 < max(other.size) / max(record.size) < 1.7
            and (theirs := self._store.embeddings(other.id))
        }
        return max((it for it in alike if alike[it] > _SAME), key=alike.__getitem__, default=None)

    def _record(self, piece: Piece, frame: Frame, label: str, now_s: float) -> Record:
        places = (piece.centre, np.ptp(piece.bounds, axis=0), frame.stance.eye)
        position, size, eye = (tuple(each.round(3).tolist()) for each in places)
        return Record(self.place, position, size, eye, piece.box[2], label, now_s, now_s)


def _piece(record: Record) -> Piece:
    return Piece((0, 0, record.side_px), record.bounds)


def _moved(old: Record, new: Record) -> Record:
    history = {
        "id": old.id,
        "first_seen": old.first_seen,
        "moved": new.first_seen,
        "was": old.position,
    }
    return dataclasses.replace(new, **history)  # type: ignore[arg-type]
