"""Steers the search with a classifier of your own: `--recogniser own_recogniser:ResNet`."""

import numpy as np
from scipy.special import softmax

from focal_ros import Frost


class ResNet:
    """Any class with `labels` that, called on RGB crops, gives a score from 0 to 1 for each."""

    def __init__(self) -> None:
        self.model = Frost()
        self.labels = self.model.network.card.labels

    def __call__(self, crops: list[np.ndarray]) -> np.ndarray:
        """Return (crops, labels). A detector would give its best box's score for each label."""
        return softmax(self.model.outputs(crops)[0], axis=1)
