"""A Gaussian-process belief about the log weight of views that have not been taken."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit, logsumexp

_SPREAD = 1.1
"""The standard deviation of the log weight among the views of one thing."""


def likeness(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Compare places, (N, D) and (M, D), that are scaled so that 1 apart is a different view."""
    return np.asarray(np.exp(-cdist(a, b, "sqeuclidean") / 2))


def predict(
    among_known: np.ndarray,
    to_known: np.ndarray,
    known: np.ndarray,
    noise: np.ndarray | float = 0.1,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and variance at new places, from correlations with known ones."""
    weights = np.linalg.solve(among_known + np.eye(len(known)) * noise, to_known.T)
    level = np.average(known, weights=np.broadcast_to(1 / (1 + noise), len(known)))
    mean = level + np.einsum("kn,k->n", weights, known - level)
    return mean, _SPREAD**2 * (1 - np.einsum("kn,nk->n", weights, to_known)).clip(0)


def expected_share(mean: np.ndarray, variance: np.ndarray, log_weights: np.ndarray) -> np.ndarray:
    """Return the share of all evidence that a new view is expected to hold."""
    return np.asarray(expit((mean - logsumexp(log_weights)) / np.sqrt(1 + np.pi * variance / 8)))
