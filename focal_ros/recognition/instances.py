"""Weighs taught things against each other, and against all that was never taught."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from focal_ros.recognition.looks import Looker
from focal_ros.recognition.namer import Chances, Reader
from focal_ros.recognition.steering import Score

_TRUST = 0.3
"""How far a view's weight follows the steering's."""

_TWINS = 0.85
"""Two things are look-alikes if their views match each other this well."""

_NOISE, _WITHIN_NOISE, _BEYOND_NOISE = 0.08, 2.0, 60.0
"""A view favours one look-alike by a margin. These logits go to each unit, either side of this."""

_TELLS = -6.0
"""Only views this near the best log weight may tell look-alikes apart."""

_TURNS = np.radians(np.arange(0, 360, 10))
_SIDE, _POSE_LOGIT = np.radians(20), 30.0

WEIGHTS = np.array([-16, 25, 0.0])
"""Logits for each of `Gallery.cues`. `focal bench teach --only fit` fits them."""


class Lesson(NamedTuple):
    """Some looks of one thing."""

    label: str
    looks: np.ndarray
    azimuths: np.ndarray | None = None
    """The sides that they are from. Only their differences mean anything."""


@dataclasses.dataclass(frozen=True, eq=False)
class Gallery:
    """All lessons. A label may have several."""

    lessons: tuple[Lesson, ...] = ()

    @functools.cached_property
    def looks(self) -> dict[str, np.ndarray]:
        """Each label's looks."""
        parts: dict[str, list[np.ndarray]] = {}
        for lesson in self.lessons:
            parts.setdefault(lesson.label, []).append(lesson.looks)
        return {label: np.vstack(each) for label, each in parts.items()}

    @property
    def labels(self) -> tuple[str, ...]:
        """What is taught."""
        return tuple(self.looks)

    def match(self, looks: np.ndarray) -> np.ndarray:
        """Return the cosine of each look to each label's nearest, (looks, labels)."""
        return np.column_stack([(looks @ own.T).max(1) for own in self.looks.values()])

    def cues(self, looks: np.ndarray, log_weights: np.ndarray) -> np.ndarray:
        """Return what speaks for each label in some views of one thing, (labels, cues)."""
        matches, weights = self.match(looks), softmax(_TRUST * log_weights)
        return np.column_stack([np.ones(len(self.looks)), weights @ matches, matches.max(0)])

    def chances(self, looks: np.ndarray, log_weights: np.ndarray) -> np.ndarray:
        """Return each label's chance. The rest is that of a thing that was never taught."""
        return np.asarray(softmax(np.append(self.cues(looks, log_weights) @ WEIGHTS, 0))[:-1])

    def among_twins(
        self, chances: np.ndarray, looks: np.ndarray, log_weights: np.ndarray
    ) -> np.ndarray:
        """Share the chances of the likeliest label and its look-alikes by the sides that differ.

        A slight lead comes from which angles happened to be taught, however many views show it.
        """
        first = self.looks[self.labels[chances.argmax()]]
        twins = np.median(self.match(first), 0) > _TWINS
        matches = self.match(looks)[log_weights >= log_weights.max() + _TELLS][:, twins]
        behind = matches.max(1, keepdims=True) - matches
        against = _WITHIN_NOISE * behind.mean(0) + _BEYOND_NOISE * (behind.max(0) - _NOISE).clip(0)
        shared = chances.copy()
        shared[twins] = chances[twins].sum() * softmax(-against)
        return shared

    def telling_sides(
        self, pair: tuple[str, str], looks: np.ndarray, seen: np.ndarray, sides: np.ndarray
    ) -> np.ndarray | None:
        """Return how well each of `sides` tells two labels apart, up to 1; None if it is unknown.

        The thing may have been turned since it was taught. `looks`, from `seen`, show how far.
        """
        found = []
        for label, other in (pair, pair[::-1]):
            for lesson in self.lessons:
                if lesson.label == label and lesson.azimuths is not None and other in self.looks:
                    differs = 1 - (lesson.looks @ self.looks[other].T).max(1)
                    near = _nearest(seen - _TURNS[:, None], lesson.azimuths)
                    fit = np.einsum("tvn,vn->t", near, looks @ lesson.looks.T)
                    turned = _nearest(sides - _TURNS[:, None], lesson.azimuths) @ differs
                    found.append(softmax(_POSE_LOGIT * fit) @ turned)
        if not found:
            return None
        return np.asarray(np.mean(found, 0) / max(np.mean(found, 0).max(initial=0), 2 * _NOISE))


class TaughtReader:
    """A `Reader` of taught things. What they leave over goes to the reader of the other labels."""

    slow = True

    def __init__(self, gallery: Gallery, looker: Looker, inner: Reader) -> None:
        self._gallery, self._looker, self._inner = gallery, looker, inner
        self.labels = tuple(dict.fromkeys([*gallery.labels, *inner.labels]))
        index = {label: at for at, label in enumerate(self.labels)}
        self._columns = np.array([index[label] for label in inner.labels], int)

    def read(self, scores: Sequence[Score], solid: float = 0.0) -> Chances:
        """See `Reader`."""
        views = self._looker.at_scores(scores), np.array([score.log_weight for score in scores])
        taught = self._gallery.among_twins(self._gallery.chances(*views), *views)
        rest = self._inner.read(scores, solid).scaled(max(1 - float(taught.sum()), 0))
        labels = np.pad(taught, (0, len(self.labels) - len(taught)))
        np.add.at(labels, self._columns, rest.labels)
        return dataclasses.replace(rest, labels=labels)

    def telling_sides(
        self, pair: tuple[str, str], scores: Sequence[Score], seen: np.ndarray, sides: np.ndarray
    ) -> np.ndarray | None:
        """See `Gallery.telling_sides`."""
        return self._gallery.telling_sides(pair, self._looker.at_scores(scores), seen, sides)


def _nearest(sides: np.ndarray, taught: np.ndarray) -> np.ndarray:
    """Return weights, (..., taught), that interpolate between the taught sides."""
    return np.asarray(softmax(np.cos(sides[..., None] - taught) / _SIDE**2, -1))
