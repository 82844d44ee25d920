"""What has been learned under one condition, such as fog, and how it learns."""

import collections
import dataclasses

import numpy as np

from focal_ros.batclip.memory import ClassMeans, FrameBuffer, NoveltyFilter

STEP_FRAMES = 12
_RATE, _ANCHOR, _MOMENTUM = 6e-3, 0.1, 0.5
"""Each step also goes `_ANCHOR` of the way back to the source, which bounds the drift."""

_MATCHING, _TOWARDS_MEANS = 0.5, 0.3
_LEAST_CLASSES = 2.5
_WARM_FRAMES = 64
_COLLAPSED, _SUSPICIOUS_RUN = 0.4, 16


@dataclasses.dataclass(eq=False)
class ConditionState:
    """Adapts on top of whichever normalisation set FROST gives the condition."""

    change: np.ndarray
    """Added to that set."""

    classes: ClassMeans
    steps: int = 0

    def __post_init__(self) -> None:
        self.frames, self.novelty, self.waiting = FrameBuffer(), NoveltyFilter(), 0
        self._mean, self._square, self._taken = 0 * self.change, 0 * self.change, 0
        self._kept_variety, self._checked = 1.0, True
        self._labels: collections.deque[int] = collections.deque(maxlen=_SUSPICIOUS_RUN)

    def add(self, pixels: np.ndarray, embedding: np.ndarray, label: int) -> None:
        """Remember a new frame."""
        self.frames.add(pixels, label)
        self.classes.add(embedding, label)
        self._labels.append(label)
        self.waiting += 1

    @property
    def suspect(self) -> bool:
        """Whether the last step is unchecked, and different frames keep getting one label."""
        return not self._checked and self.waiting >= _SUSPICIOUS_RUN and len(set(self._labels)) == 1

    @property
    def can_learn(self) -> bool:
        """With one thing in view, separating the classes would only split that thing."""
        return len(self.frames) >= STEP_FRAMES and self.classes.variety >= _LEAST_CLASSES

    @property
    def collapsed(self) -> bool:
        """Whether frames that were once given different labels now get the same few."""
        return self._kept_variety < _COLLAPSED or not np.isfinite(self.change).all()

    def texts(self, source: np.ndarray) -> np.ndarray:
        """Adapt the prompts' embeddings, with no gradient.

        Each moves towards its class's mean, and loses what it gains from the shift that all frames
        share. That shift can be told from the things in view only if most of the prompts come up.
        """
        classes, centre = self.classes, self.classes.centre
        strength = (
            min(classes.counts.sum() / _WARM_FRAMES, 1)
            * min(2 * classes.variety / len(source), 1) ** 2
        )
        strength *= classes.variety >= _LEAST_CLASSES
        texts = source + strength * _TOWARDS_MEANS * classes.trust[:, None] * (
            classes.means - centre
        )
        bias = np.einsum("cw,w->c", texts, centre)
        return np.asarray(
            texts - strength * np.outer(bias - bias.mean(), centre) / (centre @ centre + 1e-9),
            np.float32,
        )

    def pull(
        self, embeddings: np.ndarray, filed: np.ndarray, texts: np.ndarray, source: np.ndarray
    ) -> np.ndarray:
        """Return the way that each embedding should move, by BATCLIP's separation and matching.

        Running class means stand in for those of a batch.
        """
        labels = np.einsum("nw,cw->nc", embeddings, texts).argmax(1)
        self._kept_variety, self._checked = len(np.unique(labels)) / len(np.unique(filed)), True
        apart = self.classes.trust[labels, None] * (
            self.classes.means[labels] - self.classes.centre
        )
        wanted = apart + _MATCHING * source[labels]
        weights = 1 / np.bincount(labels)[labels, None]
        return np.asarray(weights * (wanted - (weights * wanted).sum(0) / weights.sum()))

    def learn(self, gradient: np.ndarray) -> None:
        """Take one step of Adam."""
        self.steps, self._taken = self.steps + 1, self._taken + 1
        self.waiting, self._checked = 0, False
        self._mean += max(1 - _MOMENTUM, 1 / self._taken) * (gradient - self._mean)
        self._square += max(0.02, 1 / self._taken) * (gradient**2 - self._square)
        self.change = (1 - _ANCHOR) * self.change + _RATE * self._mean / (
            np.sqrt(self._square) + 1e-12
        )
