"""What the report shows of a replay, gathered in bounded memory."""

import collections
import dataclasses
import io
from collections.abc import Callable

import numpy as np
from PIL import Image

from focal_ros.replay.reading import BagFrame, Position
from focal_ros.replay.scoring import ScoredFrame
from focal_ros.search.types import Verdict

_SPANS, _CHAPTERS, _SHOWN = 600, 24, 6
_ALIKE = 4.0
_MOST_LISTED = 200
_THUMBNAIL_PX = (360, 270)


@dataclasses.dataclass
class Span:
    """Neighbouring frames that share a point on the charts."""

    start_s: float
    end_s: float = 0.0
    frames: int = 0
    total: float = 0.0
    low: float = np.inf
    high: float = -np.inf
    position: Position | None = None
    corruptions: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)

    @property
    def energy(self) -> float:
        """The mean."""
        return self.total / self.frames


@dataclasses.dataclass(frozen=True, eq=False)
class Still:
    """One frame to show."""

    time_s: float
    energy: float
    label: str
    probability: float
    corruption: str
    jpeg: bytes
    look: np.ndarray
    """The picture at 8 x 8 pixels, to tell it from its like."""

    answer: Verdict | None


class Summary:
    """Times count from the first frame."""

    def __init__(self, decode: Callable[[BagFrame], np.ndarray]) -> None:
        self._decode, self._last_s, self.duration_s, self.frames = decode, np.nan, 0.0, 0
        self.spans: list[Span] = []
        self.labels: collections.Counter[str] = collections.Counter()
        self.corruptions: collections.Counter[str] = collections.Counter()
        self.keyframes, self._key_stills, self._key_chapter = 0, list[Still](), -1
        self.answers: list[tuple[float, Verdict]] = []
        """The first of them, each with its time."""

        self._stills: list[Still] = []
        self._chapter, self._span = -1, -1
        self._extremes: list[tuple[float, ScoredFrame]] = []

    def add(self, scored: ScoredFrame, progress: float) -> None:
        """Take the next frame, which lies at a share of the bag from 0 to 1."""
        frame, energy = scored.frame, scored.score["energy"]
        self.duration_s += max(frame.time_s - self._last_s, 0) if self.frames else 0
        self._last_s, self.frames = frame.time_s, self.frames + 1
        if self._span < int(progress * _SPANS):
            self._span = int(progress * _SPANS)
            self.spans.append(Span(self.duration_s))
        span = self.spans[-1]
        span.end_s, span.frames, span.total = self.duration_s, span.frames + 1, span.total + energy
        span.low, span.high = min(span.low, energy), max(span.high, energy)
        span.position = span.position or frame.position
        self.labels[scored.score["labels"][0]] += 1
        if scored.diagnosis:
            span.corruptions[scored.diagnosis.corruption] += 1
            self.corruptions[scored.diagnosis.corruption] += 1
        if self._chapter < int(progress * _CHAPTERS):
            self._chapter = int(progress * _CHAPTERS)
            self._close_chapter()
        self.keyframes += bool(scored.keyframe)
        if scored.answer and len(self.answers) < _MOST_LISTED:
            self.answers.append((self.duration_s, scored.answer))
        if scored.keyframe and self._key_chapter < self._chapter:
            self._key_chapter = self._chapter
            self._key_stills.append(self._still(self.duration_s, scored))
        self._extremes.append((self.duration_s, scored))
        ranked = sorted(self._extremes, key=lambda each: each[1].score["energy"])
        self._extremes = ranked[:1] + ranked[1:][-1:]

    def best_and_worst(self) -> tuple[list[Still], list[Still]]:
        """Return the stills of lowest and of highest energy; no frame is in both."""
        self._close_chapter()
        ranked = sorted(self._stills, key=lambda still: still.energy)
        half = (len(ranked) + 1) // 2
        return _distinct(ranked[:half]), _distinct(ranked[half:][::-1])

    def some_keyframes(self) -> list[Still]:
        """Return a few, from all through the bag."""
        return self._key_stills[:: -(-len(self._key_stills) // _SHOWN) or 1]

    def _close_chapter(self) -> None:
        self._stills += [self._still(*each) for each in self._extremes]
        self._extremes = []

    def _still(self, time_s: float, scored: ScoredFrame) -> Still:
        picture, score = Image.fromarray(self._decode(scored.frame)), scored.score
        picture.thumbnail(_THUMBNAIL_PX)
        picture.save(file := io.BytesIO(), "JPEG", quality=85)
        corruption = scored.diagnosis.corruption if scored.diagnosis else ""
        label = score["labels"][0], score["probabilities"][0]
        look = np.asarray(picture.resize((8, 8), Image.Resampling.BOX), float)
        jpeg = file.getvalue()
        return Still(time_s, score["energy"], *label, corruption, jpeg, look, scored.answer)


def _distinct(stills: list[Still]) -> list[Still]:
    kept: list[Still] = []
    for still in stills:
        if all(abs(still.look - other.look).mean() > _ALIKE for other in kept):
            kept.append(still)
    return kept[:_SHOWN]
