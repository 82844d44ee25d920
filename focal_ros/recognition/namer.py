"""Says what one thing is, from the crops of it that the search has kept."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit, softmax

from focal_ros.recognition.steering import Score

CALIBRATION = (0.05, 1.04, 0.27)
"""Offset, and weights of the fused log-odds and of the log number of views, in a logistic model."""


def confidence_terms(probability: float, views: int) -> np.ndarray:
    """Return what `CALIBRATION` weighs."""
    return np.array([1, logit(np.clip(probability, 1e-4, 1 - 1e-4)), np.log(views)])


@dataclasses.dataclass(frozen=True)
class Naming:
    """A label, with its place among all labels."""

    label: str
    index: int
    probability: float
    confidence: float
    """How often namings like this one are right."""


@dataclasses.dataclass(frozen=True)
class Namer:
    """Every label and confidence that a search reports comes from here."""

    labels: Sequence[str]
    sought: bool = False
    """If so, the label is always the first, and only its confidence is in question."""

    def name(self, scores: Sequence[Score]) -> Naming:
        """Fuse views from different places, best first, by their weighted mean probabilities."""
        weights = softmax([score.log_weight for score in scores])
        fused = np.einsum("v,vc->c", weights, np.array([score.probabilities for score in scores]))
        index = 0 if self.sought else int(fused.argmax())
        confidence = expit(confidence_terms(fused[index], len(scores)) @ CALIBRATION)
        return Naming(self.labels[index], index, float(fused[index]), float(confidence))
