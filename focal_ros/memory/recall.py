"""A memory together with the models that fill and query it."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from focal_ros.errors import DataError
from focal_ros.memory.index import Index
from focal_ros.memory.records import Embeddings, Place, Record
from focal_ros.memory.store import Store
from focal_ros.recognition.instances import Gallery
from focal_ros.recognition.taught import Taught
from focal_ros.recognition.zero_shot import ZeroShot
from focal_ros.scoring.encoder import Encoder
from focal_ros.scoring.scorer import ViewScorer

LEAST_CONFIDENCE = 0.3
"""A query returns no record that is less likely than this, unless it is asked to."""

_SHORTLIST, _SHORTLIST_TAUGHT = 64, 12


@dataclasses.dataclass(frozen=True)
class Match:
    """A record that may be what was asked for."""

    record: Record
    label: str
    confidence: float
    """The chance that its picture shows that. It says nothing of whether it is still there."""

    def summary(self) -> dict[str, Any]:
        """Return its fields in JSON."""
        return {**self.record.summary(), "label": self.label, "confidence": self.confidence}

    def __str__(self) -> str:
        return f"{self.label} ({self.confidence:.0%}) {self.record}"


class Memory:
    """Threads may share it."""

    def __init__(
        self, store: Store, scorer: ViewScorer, answering: Encoder | None, taught: Taught
    ) -> None:
        self.store, self._scorer, self._answering, self._taught = store, scorer, answering, taught
        networks = [scorer.encoder.network, (answering or scorer.encoder).network]
        names, prints = zip(*((it.card.name, it.card.fingerprint) for it in networks), strict=True)
        self.encoder = (" and ".join(dict.fromkeys(names)), " ".join(prints))
        self._indices = {kind: Index(store, kind) for kind in ("answering", "instance")}

    def check(self) -> None:
        """Refuse a file that other models have filled."""
        if (theirs := self.store.encoder()) and theirs[1] != self.encoder[1]:
            raise DataError(
                f"{self.store.path} was filled by {theirs[0]}, not by this {self.encoder[0]}. "
                "Use those models, or run `focal memory rebuild` with these."
            )

    def embed(self, crop: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return a picture's first two `Embeddings`."""
        steering = self._scorer.encoder.embed_images([crop])[0]
        return steering, self._answering.embed_images([crop])[0] if self._answering else steering

    def complete(self, crop: np.ndarray, first_two: tuple[np.ndarray, np.ndarray]) -> Embeddings:
        """Add the third."""
        return Embeddings(*first_two, self._taught.looker.tokens([crop])[1][0])

    def describe(self, steering: np.ndarray, answering: np.ndarray) -> tuple[str, float]:
        """Return a picture's likeliest everyday name, and the chance that it shows no thing."""
        return self._everyday.everyday_name(steering, answering)

    def rebuild(self, track: Callable[[Sequence[Record]], Iterable[Record]] = iter) -> None:
        """Embed every stored picture again, with these models."""
        pictures = ((it.id, self.store.picture(it.id)) for it in track(self.store.records()))
        made = {number: self.complete(crop, self.embed(crop)) for number, crop in pictures}
        self.store.rebuilt(self.encoder, made)

    def by_text(
        self, reader: ZeroShot, place: Place | None = None, least: float = LEAST_CONFIDENCE
    ) -> list[Match]:
        """Return the records that may show the reader's one label, best first."""
        self.check()
        names = reader.candidates.strong
        records = self._shortlist("answering", names[0] - names.mean(0), _SHORTLIST, place)
        looks = self.store.looks([each.id for each in records])
        known = {each: looks[each.id] for each in records if each.id in looks}
        if not known:
            return []
        steering, answering, _ = map(np.array, zip(*known.values(), strict=True))
        chances = reader.each_alone(steering, answering)[:, 0]
        return _ranked(list(known), reader.labels[0], chances, least)

    def by_looks(
        self,
        gallery: Gallery,
        label: str,
        log_prior: float,
        place: Place | None = None,
        least: float = LEAST_CONFIDENCE,
    ) -> list[Match]:
        """Return the records that may show a taught thing, best first."""
        whole = np.mean([look.whole for look in gallery.instances[label].looks], 0)
        records = self._shortlist("instance", whole, _SHORTLIST_TAUGHT, place)
        looks = self._taught.looker.at_crops([self.store.picture(each.id) for each in records])
        column = gallery.labels.index(label)
        chances = [gallery.chances([look], np.zeros(1), log_prior)[column] for look in looks]
        return _ranked(records, label, chances, least)

    @functools.cached_property
    def _everyday(self) -> ZeroShot:
        return ZeroShot((), self._scorer, self._answering)

    def _shortlist(
        self, kind: str, vector: np.ndarray, most: int, place: Place | None
    ) -> list[Record]:
        index, among = self._indices[kind], None
        while True:
            records = self.store.by_id(ids := index.nearest(vector, most, among))
            if len(records) < len(ids):
                index.drop(list(set(ids) - {each.id for each in records}))
            elif place and any(each.place != place for each in records):
                among = self.store.ids_in(place)
            else:
                return records


def _holds(match: Match, other: Match) -> bool:
    """Tell a table that matches only because the thing stands on it, and so is in its picture."""
    outer, inner = match.record, other.record
    gap_m = np.linalg.norm(inner.position - np.clip(inner.position, *outer.bounds))
    smaller = max(inner.size) < max(outer.size) / 2 and inner.place == outer.place
    return bool(smaller and gap_m < 0.3 and other.confidence > match.confidence)


def _ranked(
    records: list[Record], label: str, chances: Iterable[float], least: float
) -> list[Match]:
    """What is known to have gone comes last. Of two that are as likely, the newer comes first."""
    pairs = zip(records, chances, strict=True)
    matches = [Match(it, label, float(chance)) for it, chance in pairs if chance >= least]
    return sorted(
        (each for each in matches if not any(_holds(each, other) for other in matches)),
        key=lambda it: (it.record.gone is not None, -round(it.confidence, 2), -it.record.last_seen),
    )
