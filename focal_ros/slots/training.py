"""Trains a slot model on segmentation and reconstruction together."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torch.nn import functional

from focal_ros.runtime.cache import file_stamps
from focal_ros.runtime.device import RuntimeConfig, resolve_device
from focal_ros.runtime.training import train
from focal_ros.slots.examples import VIEWS, examples
from focal_ros.slots.model import Decoded, EncodedTokens, SlotModel

_BATCH, _RATE = {"image": 16, "multiview": 8, "points": 16}, 3e-3
_MASK_WEIGHT = 3.0


def train_slots(
    form: str,
    scenes: int,
    steps: int,
    runtime: RuntimeConfig,
    meshes: Sequence[Path] = (),
    masks: bool = True,
) -> SlotModel:
    """Return a trained model, on the CPU. Without `masks` it learns from reconstruction alone."""
    tokens, shares = examples(form, scenes, meshes, runtime)
    device = resolve_device(runtime.device)
    torch.manual_seed(0)
    model = SlotModel(tokens.features.shape[-1], masks)
    some = tokens.features[:200].astype(np.float32)
    model.mean[:], model.spread[:] = torch.tensor(some.mean((0, 1))), float(some.std((0, 1)).mean())
    model.to(device)

    def loss_of(random: np.random.Generator) -> Tensor:
        rows = random.integers(len(shares), size=_BATCH[form])

        def take(array: np.ndarray) -> Tensor:
            return torch.from_numpy(array[rows]).to(device).float()

        seen = model.see(tokens.map(take))
        # Half the time one view is withheld, and must be synthesised from the others.
        withheld = form == "multiview" and random.random() < 0.5
        slots = model.gather(seen, slice(shares.shape[1] // VIEWS * withheld, None))
        decoded = model.decode(slots, seen)
        loss = decoded.errors.mean()
        return loss + _MASK_WEIGHT * mask_loss(seen, decoded, take(shares)) if masks else loss

    key = (f"{form} slots", scenes, masks, [file_stamps(str(each)) for each in meshes])
    train(model, loss_of, steps, _RATE, key)
    return model.cpu()


def mask_loss(seen: EncodedTokens, decoded: Decoded, shares: Tensor) -> Tensor:
    """Match things to slots one to one. `shares` is (scenes, tokens, things)."""
    costs = -(decoded.log_masks.detach().exp() @ shares).cpu().numpy()
    wanted = torch.zeros_like(decoded.log_masks)
    for scene, cost in enumerate(costs):
        slots, things = linear_sum_assignment(np.nan_to_num(cost))
        wanted[scene, slots] = shares[scene].T[things]
    entropy = functional.binary_cross_entropy_with_logits
    shapes = entropy(decoded.log_shapes, wanted, reduction="sum")
    which = (0.3 * shapes - (wanted * decoded.log_masks).sum()) / shares.sum().clamp(min=1)
    return which + 2 * entropy(seen.thing, shares.sum(-1).clamp(max=1))
