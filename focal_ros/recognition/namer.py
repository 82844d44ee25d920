"""Says what one thing is, or that it is none of the labels, from the crops that steering kept."""

import dataclasses
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from focal_ros.recognition.steering import Score

_RUNNERS_UP = 3
_LEAST_MENTIONED = 0.005


@dataclasses.dataclass(frozen=True)
class Chances:
    """What a thing may be. They add up to at most 1."""

    labels: np.ndarray
    other: float = 0.0
    """That it is something, but none of the labels."""

    nothing: float = 0.0

    def scaled(self, share: float) -> "Chances":
        """Leave room for other possibilities."""
        return Chances(share * self.labels, share * self.other, share * self.nothing)


class Reader(Protocol):
    """A model that weighs its labels against several crops of one thing."""

    @property
    def labels(self) -> Sequence[str]:
        """The names behind `Chances.labels`."""

    @property
    def slow(self) -> bool:
        """Whether a new crop takes so long that it must not be read while the robot drives."""

    def read(self, scores: Sequence[Score], solid: float = 0.0) -> Chances:
        """Fuse views from different places.

        `solid` is 1 if depth shows a thing there, -1 if it shows none, and 0 if it cannot tell.
        """


@dataclasses.dataclass(frozen=True)
class Naming:
    """The likeliest label, and what speaks against it."""

    label: str = ""
    confidence: float = 0.0
    """The chance that the label is right."""

    other: float = 0.0
    nothing: float = 0.0
    runners_up: tuple[tuple[str, float], ...] = ()


@dataclasses.dataclass(frozen=True)
class Namer:
    """Every label and confidence that a search reports comes from here."""

    reader: Reader
    sought: str = ""
    """A goal's text. The label is then always this one, and only its confidence is in question."""

    @property
    def slow(self) -> bool:
        """See `Reader`."""
        return self.reader.slow

    def name(self, scores: Sequence[Score], solid: float = 0.0) -> Naming:
        """See `Reader.read`."""
        chances, labels = self.reader.read(scores, solid), self.reader.labels
        if not labels:
            return Naming(other=chances.other, nothing=chances.nothing)
        order = np.argsort(-chances.labels, kind="stable")[: _RUNNERS_UP + 1].tolist()
        first = labels.index(self.sought) if self.sought else order[0]
        rest = [(labels[i], float(chances.labels[i])) for i in order if i != first]
        rest = [each for each in rest if each[1] >= _LEAST_MENTIONED][:_RUNNERS_UP]
        confidence, other = float(chances.labels[first]), chances.other
        if self.sought:
            other += float(chances.labels.sum()) - confidence
        return Naming(labels[first], confidence, other, chances.nothing, tuple(rest))
