"""Fits the selector, which says how much of each corruption a frame has."""

import numpy as np
import torch
from torch import nn

from focal_ros.frost.codebook import CLEAN_ENOUGH
from focal_ros.frost.selector import Selector
from focal_ros.runtime.training import one_cycle

_HIDDEN, _EMBEDDED = 384, 24
_MOST_STEPS, _BATCH, _PASSES = 8000, 256, 100
_PULL = 0.01
"""How strongly samples are drawn to their own prototypes, which makes far frames stand out."""

_FALSE_ALARMS = 0.04


def fit_selector(
    features: np.ndarray, shares: np.ndarray, held_out: np.ndarray, start: Selector | None
) -> Selector:
    """Learn the embedding and the prototypes; held-out samples set how far those reach.

    Args:
        features: (samples, F).
        shares: (samples, classes), each row adding up to 1. Class 0 is clean.
        held_out: Which samples not to learn from.
        start: Training goes on from this one, whose classes come first, if it reads all features.
    """
    generator = torch.Generator().manual_seed(0)
    x, y = (torch.from_numpy(each[~held_out]).float() for each in (features, shares))
    mean, spread = x.mean(0), x.std(0) + 1e-3
    x = (x - mean) / spread
    classes, steps = shares.shape[1], min(_MOST_STEPS, _PASSES * len(x) // _BATCH + 100)

    def parameter(*shape: int, scale: float) -> torch.Tensor:
        return nn.Parameter(scale * torch.randn(shape, generator=generator))

    weight, bias = parameter(_HIDDEN, x.shape[1], scale=0.05), parameter(_HIDDEN, scale=0)
    projection = parameter(_EMBEDDED, _HIDDEN, scale=0.04)
    prototypes = parameter(classes, _EMBEDDED, scale=0.5)
    rate = 5e-3
    if start and start.hidden_weight.shape == weight.shape:
        rate, old = 1e-3, {name: torch.tensor(each) for name, each in vars(start).items()}
        weight.data, projection.data = old["hidden_weight"] * spread, old["projection"]
        bias.data = old["hidden_bias"] + old["hidden_weight"] @ mean
        centres = y.T @ ((x @ weight.T + bias).relu() @ projection.T) / y.sum(0)[:, None]
        prototypes.data = torch.cat([old["prototypes"], centres[len(start.prototypes) :].detach()])

    def loss() -> torch.Tensor:
        rows = torch.randint(len(x), (_BATCH,), generator=generator)
        noisy = x[rows] + 0.15 * torch.randn((_BATCH, x.shape[1]), generator=generator)
        kept = torch.rand((_BATCH, _HIDDEN), generator=generator) > 0.15
        embedded = ((noisy @ weight.T + bias).relu() * kept / 0.85) @ projection.T
        distance = (embedded[:, None] - prototypes).square().sum(-1)
        pull = (distance * y[rows]).sum(1).mean()
        return nn.functional.cross_entropy(-distance, y[rows]) + _PULL * pull

    losses = (loss() for _ in range(steps))
    one_cycle([weight, bias, projection, prototypes], losses, steps, rate, decay=0.1)
    folded = weight / spread
    parts = (folded, bias - folded @ mean, projection, prototypes, torch.zeros(classes))
    selector = Selector(*(part.detach().numpy() for part in parts))
    selector.reach[:] = np.quantile(selector.distances(features[held_out]).min(-1), 0.998)
    return selector


def clean_odds(selector: Selector, clean_features: np.ndarray) -> float:
    """Return how far to favour clean, so that few of these unseen clean frames are altered."""
    logits = torch.from_numpy(-selector.distances(clean_features))
    against = np.quantile(logits[:, 1:].logsumexp(1) - logits[:, 0], 1 - _FALSE_ALARMS)
    return max(float(np.exp(against)) * CLEAN_ENOUGH / (1 - CLEAN_ENOUGH), 1.0)
