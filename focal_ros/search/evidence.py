"""Keeps the views of one thing that its answer rests on."""

import dataclasses
import itertools

import numpy as np
from scipy.special import softmax

from focal_ros.recognition.namer import Namer, Naming
from focal_ros.search.types import View
from focal_ros.trajectory.head import PoseHead

_SAME_PLACE = 0.4
_MOST_VIEWS = 64
_READ_AT_ONCE, _WORTH_READING = 2, 8.0
"""A slow model gets this many new crops at a stop, of those this near the best log weight."""

_VIEW_ANGLE = np.radians(28)
_VIEW_RANGE = 0.7
_SAME_LOOK, _FAR = _SAME_PLACE * _VIEW_ANGLE, np.radians(60)


def places(eyes: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Describe views of a target by direction and log distance, scaled for `belief.likeness`."""
    offsets = np.reshape(eyes, (-1, 3)) - target
    distance = np.linalg.norm(offsets, axis=1, keepdims=True) + 1e-9
    return np.hstack([offsets / distance / _VIEW_ANGLE, np.log(distance) / _VIEW_RANGE])


class Evidence:
    """Holds the better of any two views from one place, so standing still adds no certainty."""

    def __init__(self, namer: Namer, head: PoseHead | None = None) -> None:
        """With `head`, two views that look alike count as one too."""
        self.views: list[View] = []
        self._namer, self._head = namer, head
        self.alone: dict[View, float] = {}
        """The confidence that each view that was read gives the label by itself."""

        self.naming = Naming()
        """As of the last `read`."""

    def add(self, view: View) -> None:
        """Take one more view into account."""
        here = places(view.stance.eye, view.gaze)
        near = np.linalg.norm(places(self.eyes, view.gaze) - here, axis=1) < _SAME_PLACE
        pairs = zip(self.views, near, strict=True)
        same = [old for old, close in pairs if close or self._looks_apart(old, view) < _SAME_LOOK]
        if all(view.log_weight > old.log_weight for old in same):
            kept = [view, *(old for old in self.views if old not in same)]
            self.views = sorted(kept, key=lambda each: -each.log_weight)[:_MOST_VIEWS]

    def replace(self, old: View, new: View) -> None:
        """Correct a view, if it is still held."""
        if old in self.views:
            self.views.remove(old)
            if self.alone.pop(old, None) is not None:
                self.naming = Naming()
            self.add(new)

    @property
    def eyes(self) -> np.ndarray:
        """Where the views were taken, (views, 3)."""
        return np.reshape([view.stance.eye for view in self.views], (-1, 3))

    @property
    def log_weights(self) -> np.ndarray:
        """The log weight of each view."""
        return np.array([view.log_weight for view in self.views])

    def changeability(self) -> float:
        """Return how much the thing's look has changed for each degree round it, at most 1."""
        looked = moved = 0.0
        for a, b in itertools.combinations(self.views[:8], 2):
            if np.isfinite(angle := self._looks_apart(a, b)):
                apart = np.linalg.norm(places(a.stance.eye, a.gaze) - places(b.stance.eye, a.gaze))
                looked, moved = looked + min(angle, _FAR), moved + min(apart * _VIEW_ANGLE, _FAR)
        return float(min((looked + _VIEW_ANGLE) / (moved + _VIEW_ANGLE), 1))

    def _looks_apart(self, a: View, b: View) -> float:
        if not self._head or a.pose_embedding is None or b.pose_embedding is None:
            return np.inf
        return float(np.radians(self._head.rotation_deg(a.pose_embedding, b.pose_embedding)))

    def hunch(self) -> np.ndarray:
        """Return the steering model's own fused probabilities, which cost nothing."""
        rows = np.array([view.probabilities for view in self.views])
        return np.asarray(np.einsum("v,vn->n", softmax(self.log_weights), rows))

    def read(self, solid: float = 0.0) -> None:
        """Have the namer read the best views. See `Reader` for `solid`."""
        views, least = self.views, self.views[0].log_weight - _WORTH_READING
        if self._namer.slow:
            new = [each for each in views if each not in self.alone and each.log_weight > least]
            views = [each for each in views if each in self.alone or each in new[:_READ_AT_ONCE]]
        self.naming = self._namer.name(views, solid)
        checker = dataclasses.replace(self._namer, sought=self.naming.label)
        self.alone = {view: checker.name([view], solid).confidence for view in views}

    @property
    def read_views(self) -> list[View]:
        """The views that the naming rests on."""
        return list(self.alone)

    @property
    def views_read(self) -> int:
        """How many places the naming rests on."""
        return len(self.alone)

    def support(self, view: View) -> float:
        """Return the log of what a view gives to the answer."""
        return view.log_weight + (np.log(self.alone[view] + 0.01) if view in self.alone else -1)

    def best(self) -> View:
        """Return the view that gives most to the answer."""
        return max(self.alone or self.views, key=self.support)
