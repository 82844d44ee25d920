"""VICReg, and the loss that straightens three adjacent views."""

import torch
from torch import Tensor
from torch.nn import functional


def vicreg_loss(a: Tensor, b: Tensor) -> Tensor:
    """Weigh invariance, variance and covariance by 25, 25 and 1, for two (N, width) projections."""
    loss = 25 * functional.mse_loss(a, b)
    for each in (a, b):
        covariance = torch.cov(each.T)
        variance = covariance.diagonal()
        loss = loss + 12.5 * (1 - (variance + 1e-4).sqrt()).relu().mean()
        loss = loss + (covariance.square().sum() - variance.square().sum()) / len(variance)
    return loss


def trajectory_loss(left: Tensor, centre: Tensor, right: Tensor) -> Tensor:
    """Return minus the mean cosine of the two steps, in the tangent plane at the centre.

    A step of no length adds nothing.
    """
    left, centre, right = (functional.normalize(each) for each in (left, centre, right))
    steps = torch.stack([centre - left, right - centre])
    first, second = steps - (steps * centre).sum(-1, keepdim=True) * centre
    return -functional.cosine_similarity(first, second, eps=1e-4).mean()
