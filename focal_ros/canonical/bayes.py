"""FoCal's Bayesian optimisation: a Gaussian process, and expected improvement."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.spatial.distance import cdist
from scipy.special import ndtr

_NOISE = 0.01


def most_promising(
    points: np.ndarray, energy: np.ndarray, candidates: np.ndarray, length: float
) -> np.ndarray:
    """Return the candidate that is expected to lower the least energy so far most."""
    values = (energy - energy.mean()) / (energy.std() + 1e-12)
    among, across = (
        np.exp(-cdist(points, others, "sqeuclidean") / (2 * length**2))
        for others in (points, candidates)
    )
    weights = cho_solve(cho_factor(among + _NOISE * np.eye(len(points))), across)
    gain = values.min() - values @ weights
    spread = np.sqrt((1 - (across * weights).sum(0)).clip(1e-12))
    density = np.exp(-((gain / spread) ** 2) / 2) / np.sqrt(2 * np.pi)
    return np.asarray(candidates[np.argmax(gain * ndtr(gain / spread) + spread * density)])
