"""Weighs taught things against each other, and against all that was never taught."""

import dataclasses
import functools
import itertools
import math
import weakref
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from focal_ros.recognition.looks import Look, Looker
from focal_ros.recognition.namer import Chances, Reader
from focal_ros.recognition.steering import Score

_TRUST = 0.3
"""How far a view's weight follows the steering's."""

WEIGHTS = np.array([-4.9, 9.6, 9.9, 1.4, -7.8, -0.9])
"""Logits for each of `Gallery.cues`. `focal bench teach --only fit` fits them."""

_TWINS = 0.78
"""Two things are look-alikes if the looks of one are found this well in the other's."""

_MOST_TWINS = 16

_TELLING_PATCHES, _SIDES, _NOISE = 24, (3, 4, 6, 8), (0.35, 0.25, 0.1, 0.06)
"""A view tells look-alikes apart if this many patches favour one by more than the noise.

That depends on the number of sides taught: with few, one may just lack a face that they share.
"""

_TELLING_LOGIT, _SLIGHT = 70.0, 0.3
"""For each unit beyond that; and the most for any other lead, which then only sets the order."""

_TELLS = -6.0
"""Only views this near the best log weight may tell look-alikes apart."""

_TURNS = np.radians(np.arange(0, 360, 10))
_SIDE, _POSE_LOGIT = np.radians(20), 30.0


class Lesson(NamedTuple):
    """Some looks of one thing."""

    label: str
    looks: Sequence[Look]
    azimuths: np.ndarray | None = None
    """The sides that they are from. Only their differences mean anything."""

    @property
    def sides(self) -> int:
        """How many eighths of the way round it covers. Each plain photo is taken to add one."""
        if self.azimuths is None:
            return len(self.looks)
        return len(np.unique(np.round(self.azimuths / (np.pi / 4)) % 8))


class Instance:
    """All looks of one taught thing."""

    def __init__(self, lessons: Sequence[Lesson]) -> None:
        looks = [look for lesson in lessons for look in lesson.looks]
        self.sides = sum(lesson.sides for lesson in lessons)
        self.looks, self._few = looks, looks[:: math.ceil(len(looks) / 6)]
        self._whole = np.array([look.whole for look in looks])
        self._setting = np.mean([look.setting for look in looks], 0)
        self._palette = np.sqrt(np.mean([look.palette**2 for look in looks], 0))
        self._found: weakref.WeakKeyDictionary[Look, np.ndarray] = weakref.WeakKeyDictionary()

    def found(self, look: Look) -> np.ndarray:
        """Return each patch's match in the two looks of this thing that have it best, in order."""
        if look not in self._found:
            matches = np.sort([look.found_in(own) for own in self.looks], 0)
            self._found[look] = matches[::-1][:2].copy()
        return self._found[look]

    def likeness(self, other: "Instance") -> float:
        """Return how well a typical look of this thing is found in another."""
        return float(np.median([look.weights @ other.found(look)[0] for look in self._few]))

    def match(self, look: Look) -> list[float]:
        """Compare by patches, as a whole, by colours and by background. Each is at most 1.

        Anything matches better where the thing was taught, so the background counts against.
        """
        patches, whole = look.weights @ self.found(look)[0], (self._whole @ look.whole).max()
        return [patches, whole, self._palette @ look.palette, self._setting @ look.setting]


@dataclasses.dataclass(frozen=True, eq=False)
class Gallery:
    """All lessons. A label may have several."""

    lessons: tuple[Lesson, ...] = ()

    @functools.cached_property
    def instances(self) -> dict[str, Instance]:
        """The thing behind each label."""
        lessons: dict[str, list[Lesson]] = {}
        for lesson in self.lessons:
            lessons.setdefault(lesson.label, []).append(lesson)
        return {label: Instance(each) for label, each in lessons.items()}

    @property
    def labels(self) -> tuple[str, ...]:
        """What is taught."""
        return tuple(self.instances)

    def cues(self, looks: Sequence[Look], log_weights: np.ndarray) -> np.ndarray:
        """Return what speaks for each label in some views of one thing, (labels, cues)."""
        weights, rivals = softmax(_TRUST * log_weights), np.log(len(self.instances))
        return np.array(
            [
                [1, *weights @ np.array([*map(each.match, looks)]), rivals]
                for each in self.instances.values()
            ]
        )

    def chances(
        self, looks: Sequence[Look], log_weights: np.ndarray, log_prior: float = 0.0
    ) -> np.ndarray:
        """Return each label's chance. The rest is that of a thing that was never taught."""
        return np.asarray(
            softmax(np.append(self.cues(looks, log_weights) @ WEIGHTS, -log_prior))[:-1]
        )

    def among_twins(
        self, chances: np.ndarray, looks: Sequence[Look], log_weights: np.ndarray
    ) -> np.ndarray:
        """Share the chances of the likeliest label and its look-alikes by the sides that differ.

        A slight lead comes from which angles happened to be taught, however many views show it.
        """
        instances, order = list(self.instances.values()), np.argsort(-chances)[:_MOST_TWINS]
        likeness = np.array([1, *(instances[order[0]].likeness(instances[at]) for at in order[1:])])
        twins = order[likeness > _TWINS]
        noise = np.interp(min(instances[at].sides for at in twins), _SIDES, _NOISE)
        clear = itertools.compress(looks, log_weights >= log_weights.max() + _TELLS)
        behind = np.array([_behind(look, [instances[at] for at in twins]) for look in clear])
        slight = _SLIGHT * np.tanh(np.log(chances[order[0]] / chances[twins]) / 4)
        against = slight + _TELLING_LOGIT * (behind.max(0) - noise).clip(0)
        shared = chances.copy()
        shared[twins] = chances[twins].sum() * softmax(-against)
        return shared

    def telling_sides(
        self, pair: tuple[str, str], looks: Sequence[Look], seen: np.ndarray, sides: np.ndarray
    ) -> np.ndarray | None:
        """Return how well each of `sides` tells two labels apart, up to 1; None if it is unknown.

        The thing may have been turned since it was taught. `looks`, from `seen`, show how far.
        """
        found = []
        for label, other in (pair, pair[::-1]):
            for lesson in self.lessons:
                if lesson.label != label or lesson.azimuths is None or other not in self.instances:
                    continue
                differs = [_lead(-self.instances[other].found(own)[0]) for own in lesson.looks]
                alike = [[a.weights @ a.found_in(b) for b in lesson.looks] for a in looks]
                fit = np.einsum("tvn,vn->t", _nearest(seen, lesson.azimuths), alike)
                found.append(
                    softmax(_POSE_LOGIT * fit) @ (_nearest(sides, lesson.azimuths) @ differs)
                )
        if not found:
            return None
        return np.asarray(np.mean(found, 0) / max(np.mean(found, 0).max(initial=0), _NOISE[-1]))


class TaughtReader:
    """A `Reader` of taught things. What they leave over goes to the reader of the other labels."""

    slow = True

    def __init__(
        self, gallery: Gallery, looker: Looker, inner: Reader, log_prior: float = 0.0
    ) -> None:
        self._log_prior = log_prior
        self._gallery, self._looker, self._inner = gallery, looker, inner
        self.labels = tuple(dict.fromkeys([*gallery.labels, *inner.labels]))
        index = {label: at for at, label in enumerate(self.labels)}
        self._columns = np.array([index[label] for label in inner.labels], int)

    def read(self, scores: Sequence[Score], solid: float = 0.0) -> Chances:
        """See `Reader`."""
        views = self._looker.at_scores(scores), np.array([score.log_weight for score in scores])
        taught = self._gallery.among_twins(self._gallery.chances(*views, self._log_prior), *views)
        rest = self._inner.read(scores, solid).scaled(max(1 - float(taught.sum()), 0))
        labels = np.pad(taught, (0, len(self.labels) - len(taught)))
        np.add.at(labels, self._columns, rest.labels)
        return dataclasses.replace(rest, labels=labels)

    def telling_sides(
        self, pair: tuple[str, str], scores: Sequence[Score], seen: np.ndarray, sides: np.ndarray
    ) -> np.ndarray | None:
        """See `Gallery.telling_sides`."""
        return self._gallery.telling_sides(pair, self._looker.at_scores(scores), seen, sides)


def _behind(look: Look, twins: list[Instance]) -> np.ndarray:
    """Return how far each is behind the best, on the part of a view that favours one most."""
    # One taught look alone may happen to have the very same angle.
    found = [each.found(look).mean(0) for each in twins]
    leads = np.array([[_lead(a - b) for b in found] for a in found])
    return np.asarray((leads - leads.T).max(0))


def _lead(margins: np.ndarray) -> float:
    """Return how far the largest margins stand out, since other light would shift them all."""
    return float(np.sort(margins)[-_TELLING_PATCHES:].mean() - np.median(margins))


def _nearest(sides: np.ndarray, taught: np.ndarray) -> np.ndarray:
    """Interpolate between the taught sides, for each turn of the thing: (turns, sides, taught)."""
    apart = sides[:, None] - _TURNS[:, None, None] - taught
    return np.asarray(softmax(np.cos(apart) / _SIDE**2, -1))
