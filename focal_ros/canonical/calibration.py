"""Fits the energy's heads to good frames, without labels."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from focal_ros.canonical.fitted import FAMILIES, HARMONICS, FittedEnergy, Head, harmonics, read
from focal_ros.canonical.samples import VIEWS, spoil
from focal_ros.canonical.warps import disc
from focal_ros.errors import DataError
from focal_ros.progress import track
from focal_ros.runtime.network import Network
from focal_ros.runtime.training import one_cycle

MIN_FRAMES, MAX_FRAMES = 20, 2000
_UNITS = {"rotation": 256, "colour": 64, "contrast": 64}
_BATCH, _ROUNDS, _MOST_STEPS = 32, 10, 1000
_GOOD_SHARE = 0.95
_ANGLES = np.arange(0, 360, 5.0)


@dataclasses.dataclass(frozen=True)
class ViewGroups:
    """Encoded views. For each family, arrays of (groups, VIEWS, ...)."""

    inputs: dict[str, np.ndarray]
    repairs: dict[str, np.ndarray]
    held_out: np.ndarray
    """Marks the groups of the last fifth of the frames."""


def encode(network: Network, frames: Sequence[np.ndarray], groups: int) -> ViewGroups:
    """Spoil the frames in turn, and pass the views through the encoder."""
    if len(frames) < MIN_FRAMES:
        raise DataError(f"Calibrating needs {MIN_FRAMES} frames or more, but has {len(frames)}.")
    inputs, repairs = ({name: list[np.ndarray]() for name in FAMILIES} for _ in "ab")
    which = np.arange(groups) * len(frames) // groups
    for seed in track(range(groups), "Encoding spoilt views"):
        views, values = spoil(frames[which[seed]], seed, network.card.spec.height)
        features = read(network, [disc(view) for view in views])[1]
        for name, family in FAMILIES.items():
            cues = np.array([family.cues(view) for view in views], np.float32)
            inputs[name].append(np.hstack([features, cues]))
            repairs[name].append(values[name])
    stacked = ({name: np.array(rows) for name, rows in each.items()} for each in (inputs, repairs))
    return ViewGroups(next(stacked), next(stacked), which >= 0.8 * len(frames))


def fit(
    network: Network, groups: ViewGroups, base: FittedEnergy | None
) -> tuple[FittedEnergy, dict[str, dict[str, float]]]:
    """Return the energy, and each family's held-out error before and after.

    A trial on four fifths gives those errors and the tolerance; then all the frames are used.
    A head of `base` is the starting point, and stays as it is if the trial does no better.
    """
    heads, errors, held_out = {}, {}, groups.held_out
    for name in FAMILIES:
        inputs = groups.inputs[name]
        repairs = groups.repairs[name]
        start = base.heads.get(name) if base else None
        trial = _train(name, inputs[~held_out], repairs[~held_out], start)
        errors[name] = {"after": _error(name, trial, inputs[held_out], repairs[held_out])}
        if start:
            errors[name]["before"] = _error(name, start, inputs[held_out], repairs[held_out])
            if errors[name]["before"] <= errors[name]["after"]:
                heads[name], errors[name]["after"] = start, errors[name]["before"]
                continue
        good = inputs[held_out][~repairs[held_out].any(-1)]
        tolerance = np.quantile(abs(trial(good)).max(1), _GOOD_SHARE) if len(good) else 0.0
        head = _train(name, inputs, repairs, start)
        # A camera that saw one scene still needs some room for the next.
        least = start.tolerance / 2 if start else 0.05
        heads[name] = dataclasses.replace(head, tolerance=np.maximum(tolerance, least))
    return FittedEnergy(network.card.name, network.card.fingerprint, heads), errors


def _train(name: str, inputs: np.ndarray, repairs: np.ndarray, start: Head | None) -> Head:
    generator, width = torch.Generator().manual_seed(0), inputs.shape[-1]
    outputs = 2 * HARMONICS if name == "rotation" else repairs.shape[-1]
    head = start or Head(
        inputs.mean((0, 1)),
        inputs.std((0, 1)) + 1e-4,
        (torch.randn(width + 1, _UNITS[name], generator=generator) / (3 * width) ** 0.5).numpy(),
        np.zeros((_UNITS[name] + width + 1, outputs), np.float32),
        np.zeros(()),
    )
    scaled = torch.tensor((inputs - head.mean) / head.spread)
    targets = torch.tensor(repairs).float()
    hidden, output = (torch.tensor(each, requires_grad=True) for each in (head.hidden, head.output))
    steps = min(max(_ROUNDS * len(inputs) // _BATCH, 60), _MOST_STEPS)
    rate = 3e-4 if start else 1e-3
    # The encoder's many features would be learned by heart, unlike the few cues.
    encoded = torch.arange(width) < width - len(FAMILIES[name].cues(np.ones((2, 2, 3), np.uint8)))
    dropped, damping = 0.5 * encoded, torch.where(encoded, 0.1, 5.0)
    pace = torch.cat([torch.ones(_UNITS[name]), damping, torch.ones(1)])[:, None]
    loss_of: Callable[..., Tensor] = _turn_loss if name == "rotation" else _light_loss

    def losses() -> Iterator[Tensor]:
        for _ in range(steps):
            rows = torch.randint(len(inputs), (_BATCH,), generator=generator)
            kept = torch.rand(scaled[rows].shape, generator=generator) >= dropped
            batch = functional.pad(scaled[rows] * kept / (1 - dropped), (0, 1), value=1)
            predicted = torch.cat([(batch @ hidden).relu(), batch], -1) @ output
            before = hidden.detach().clone(), output.detach().clone()
            yield loss_of(predicted, targets[rows], generator)
            with torch.no_grad():
                hidden.copy_(before[0].lerp(hidden, pace[_UNITS[name] :].clamp(min=1)))
                output.copy_(before[1].lerp(output, pace))

    one_cycle([hidden, output], losses(), steps, rate, decay=0 if start else 0.3)
    return dataclasses.replace(head, hidden=hidden.detach().numpy(), output=output.detach().numpy())


def _light_loss(predicted: Tensor, repairs: Tensor, _: torch.Generator) -> Tensor:
    return functional.smooth_l1_loss(predicted, repairs, beta=0.05)


def _turn_loss(predicted: Tensor, repairs: Tensor, generator: torch.Generator) -> Tensor:
    """Ask that any number of a group's views, summed as the search sums them, name the angle."""
    odds = _log_odds(predicted, repairs)
    order = torch.rand(odds.shape[:2], generator=generator).argsort(1)
    totals = odds.gather(1, order[..., None].expand_as(odds)).cumsum(1)
    totals = totals / torch.arange(1, VIEWS + 1).sqrt()[:, None]
    near = torch.tensor(np.exp(-(np.minimum(_ANGLES, 360 - _ANGLES) ** 2) / (2 * 4**2))).float()
    return -(totals.log_softmax(-1) @ (near / near.sum())).mean()


def _log_odds(predicted: Tensor, repairs: Tensor) -> Tensor:
    """Return each view's log odds of the right turn plus each of `_ANGLES`."""
    basis = torch.tensor(harmonics(repairs.numpy() + _ANGLES)).float()
    return torch.einsum("gvh,gvah->gva", predicted, basis)


def _error(name: str, head: Head, inputs: np.ndarray, repairs: np.ndarray) -> float:
    """Return the share of wrong angles out of eight, or the mean error of a correction."""
    predicted = head(inputs.reshape(-1, inputs.shape[-1])).reshape(len(inputs), VIEWS, -1)
    if name != "rotation":
        return float(abs(predicted - repairs).mean())
    odds = _log_odds(torch.tensor(predicted), torch.tensor(repairs)).sum(1)
    return float(odds[:, :: len(_ANGLES) // VIEWS].argmax(1).bool().float().mean())
