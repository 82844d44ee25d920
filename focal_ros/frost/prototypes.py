"""Fits the selector, and merges the corruptions that it cannot tell apart."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from focal_ros.frost.selector import Selector
from focal_ros.runtime.training import one_cycle

_HIDDEN, _EMBEDDED = 256, 24
_STEPS, _BATCH = 4000, 256
_PULL = 0.02
"""How strongly samples are drawn to their own prototype, which makes far frames stand out."""

_INSEPARABLE = 0.08
"""Two groups merge when this share of their severe held-out samples goes to the other."""


def fit_selector(features: np.ndarray, label: np.ndarray, held_out: np.ndarray) -> Selector:
    """Learn the embedding and the prototypes; held-out samples set each prototype's reach."""
    generator = torch.Generator().manual_seed(0)
    x, y = torch.from_numpy(features[~held_out]), torch.from_numpy(label[~held_out])
    mean, spread = x.mean(0), x.std(0) + 1e-3
    x = (x - mean) / spread
    classes = int(label.max()) + 1

    def parameter(*shape: int, scale: float) -> torch.Tensor:
        return nn.Parameter(scale * torch.randn(shape, generator=generator))

    weight, bias = parameter(_HIDDEN, x.shape[1], scale=0.05), parameter(_HIDDEN, scale=0)
    projection = parameter(_EMBEDDED, _HIDDEN, scale=0.05)
    prototypes = parameter(classes, _EMBEDDED, scale=0.5)

    def loss() -> torch.Tensor:
        rows = torch.randint(len(x), (_BATCH,), generator=generator)
        noisy = x[rows] + 0.1 * torch.randn((_BATCH, x.shape[1]), generator=generator)
        kept = torch.rand((_BATCH, _HIDDEN), generator=generator) > 0.1
        embedded = ((noisy @ weight.T + bias).relu() * kept / 0.9) @ projection.T
        distance = (embedded[:, None] - prototypes).square().sum(-1)
        pull = distance.gather(1, y[rows, None]).mean()
        return nn.functional.cross_entropy(-distance, y[rows]) + _PULL * pull

    losses = (loss() for _ in range(_STEPS))
    one_cycle([weight, bias, projection, prototypes], losses, _STEPS, 5e-3, decay=0.05)
    folded = weight / spread
    parts = (folded, bias - folded @ mean, projection, prototypes, torch.zeros(classes))
    selector = Selector(*(part.detach().numpy() for part in parts))
    nearest = selector.distances(features[held_out]).min(-1)
    selector.reach[:] = np.quantile(nearest, 0.995)
    return selector


def merge_groups(names: Sequence[str], label: np.ndarray, predicted: np.ndarray) -> list[list[str]]:
    """Join classes by their confusion on held-out samples. Class 0 is clean and stays alone."""
    groups = [[index] for index in range(1, len(names))]

    def confusion(a: list[int], b: list[int]) -> float:
        in_a, in_b = np.isin(label, a), np.isin(label, b)
        crossed = (in_a & np.isin(predicted, b)) | (in_b & np.isin(predicted, a))
        return float(crossed.sum() / (in_a | in_b).sum().clip(1))

    while len(groups) > 1:
        share, a, b = max((confusion(a, b), a, b) for a in groups for b in groups if a < b)
        if share < _INSEPARABLE:
            break
        groups = sorted([group for group in groups if group not in (a, b)] + [sorted(a + b)])
    return [[names[index] for index in group] for group in groups]
