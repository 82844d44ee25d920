"""Places a frame among the corruptions, by its FFT features."""

import dataclasses

import numpy as np


@dataclasses.dataclass(frozen=True)
class Selector:
    """Prototypes, one per corruption, in a small learned embedding of the features."""

    hidden_weight: np.ndarray
    hidden_bias: np.ndarray
    projection: np.ndarray
    prototypes: np.ndarray
    reach: np.ndarray
    """The squared distance from each prototype beyond which a frame is something else."""

    def distances(self, features: np.ndarray) -> np.ndarray:
        """Return squared distances, (..., prototypes), for features (..., F)."""
        known = features[..., : self.hidden_weight.shape[1]]
        hidden = np.einsum("...f,hf->...h", known, self.hidden_weight) + self.hidden_bias
        embedded = np.einsum("...h,eh->...e", np.maximum(hidden, 0), self.projection)
        return np.square(embedded[..., None, :] - self.prototypes).sum(-1)
