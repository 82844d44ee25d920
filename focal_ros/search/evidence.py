"""Fuses views of one thing into an answer with a calibrated confidence."""

import itertools

import numpy as np
from scipy.special import expit, logit, softmax

from focal_ros.search.types import View
from focal_ros.trajectory.head import PoseHead

CALIBRATION = (0.05, 1.04, 0.27)
"""Offset, and weights of the fused log-odds and of the log number of views, in a logistic model."""

_SAME_PLACE = 0.4
_MOST_VIEWS = 64
_VIEW_ANGLE = np.radians(28)
_VIEW_RANGE = 0.7
_SAME_LOOK, _FAR = _SAME_PLACE * _VIEW_ANGLE, np.radians(60)


def places(eyes: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Describe views of a target by direction and log distance, scaled for `belief.likeness`."""
    offsets = np.reshape(eyes, (-1, 3)) - target
    distance = np.linalg.norm(offsets, axis=1, keepdims=True) + 1e-9
    return np.hstack([offsets / distance / _VIEW_ANGLE, np.log(distance) / _VIEW_RANGE])


def confidence_terms(probability: float, views: int) -> np.ndarray:
    """Return what `CALIBRATION` weighs."""
    return np.array([1, logit(np.clip(probability, 1e-4, 1 - 1e-4)), np.log(views)])


class Evidence:
    """Holds the better of any two views from one place, so standing still adds no certainty."""

    def __init__(self, sought: bool = False, head: PoseHead | None = None) -> None:
        """With `sought`, the answer is always the first label. With `head`, looks count too."""
        self.views: list[View] = []
        self._sought, self._head = sought, head

    def add(self, view: View) -> None:
        """Take one more view into account."""
        apart = np.linalg.norm(
            places(self.eyes, view.gaze) - places(view.stance.eye, view.gaze), axis=1
        )
        same = [
            old
            for old, distance in zip(self.views, apart, strict=True)
            if distance < _SAME_PLACE or self._looks_apart(old, view) < _SAME_LOOK
        ]
        if all(view.merit > old.merit for old in same):
            kept = [view, *(old for old in self.views if old not in same)]
            self.views = sorted(kept, key=lambda each: -each.merit)[:_MOST_VIEWS]

    @property
    def eyes(self) -> np.ndarray:
        """Where the views were taken, (views, 3)."""
        return np.reshape([view.stance.eye for view in self.views], (-1, 3))

    @property
    def merits(self) -> np.ndarray:
        """The log weight of each view."""
        return np.array([view.merit for view in self.views])

    def changeability(self) -> float:
        """Return how much the thing's look has changed for each degree round it, at most 1."""
        pairs = [
            pair
            for pair in itertools.combinations(self.views[:8], 2)
            if np.isfinite(self._looks_apart(*pair))
        ]
        looked = sum(min(self._looks_apart(*pair), _FAR) for pair in pairs)
        moved = sum(
            min(
                np.linalg.norm(places(a.stance.eye, a.gaze) - places(b.stance.eye, a.gaze))
                * _VIEW_ANGLE,
                _FAR,
            )
            for a, b in pairs
        )
        return float(min((looked + _VIEW_ANGLE) / (moved + _VIEW_ANGLE), 1))

    def _looks_apart(self, a: View, b: View) -> float:
        if not self._head or a.embedding is None or b.embedding is None:
            return np.inf
        return float(np.radians(self._head.rotation_deg(a.embedding, b.embedding)))

    def fused(self) -> tuple[int, float]:
        """Return the answer's index and its weighted mean probability."""
        fused = np.einsum(
            "v,vc->c", softmax(self.merits), np.array([view.probabilities for view in self.views])
        )
        index = 0 if self._sought else int(fused.argmax())
        return index, float(fused[index])

    def answer(self) -> tuple[int, float]:
        """Return the answer's index, and how often answers like it are right."""
        index, probability = self.fused()
        return index, float(expit(confidence_terms(probability, len(self.views)) @ CALIBRATION))

    def support(self, view: View) -> float:
        """Return the log of what a view gives to the answer."""
        return view.merit + float(np.log(view.probabilities[self.fused()[0]] + 1e-9))

    def best(self) -> View:
        """Return the view that gives most to the answer."""
        index = self.fused()[0]
        return max(
            self.views, key=lambda view: view.merit + np.log(view.probabilities[index] + 1e-9)
        )
