"""The one training loop, and the schedules that drive it."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import safetensors.torch
import torch

from focal_ros.files import atomic
from focal_ros.progress import say, track
from focal_ros.runtime.cache import cache_dir, digest

_SAVE_EVERY_S = 20.0


def descend(
    optimiser: torch.optim.Optimizer, losses: Iterable[torch.Tensor], most_norm: float = math.inf
) -> None:
    """Take a step on each loss, unless its gradient is not finite.

    What a generator of losses does after a `yield` happens after that step.
    """
    parameters = [each for group in optimiser.param_groups for each in group["params"]]
    for loss in losses:
        optimiser.zero_grad()
        loss.backward()
        if torch.nn.utils.clip_grad_norm_(parameters, most_norm).isfinite():
            optimiser.step()


def one_cycle(
    parameters: Sequence[torch.Tensor],
    losses: Iterable[torch.Tensor],
    steps: int,
    rate: float,
    decay: float,
) -> None:
    """Fit a small model in seconds, by AdamW on the one-cycle schedule."""
    optimiser = torch.optim.AdamW(parameters, weight_decay=decay, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, steps)

    def scheduled() -> Iterator[torch.Tensor]:
        for loss in losses:
            yield loss
            schedule.step()

    descend(optimiser, scheduled())


def train(
    model: torch.nn.Module,
    loss_of: Callable[[np.random.Generator], torch.Tensor],
    steps: int,
    rate: float,
    key: tuple[object, ...],
    decay: float = 0.05,
) -> None:
    """Run AdamW with a warm-up and a cosine decay; show progress, and resume if interrupted.

    Args:
        model: Trained in place, and left in eval mode.
        loss_of: Draws a batch with the generator, which depends only on the step.
        steps: How many to take.
        rate: The greatest learning rate.
        key: Everything that the run depends on. Its first item names the progress bar.
        decay: Of the weight matrices.
    """
    parameters = [each for each in model.parameters() if each.requires_grad]
    groups = [
        {
            "params": [each for each in parameters if (each.ndim > 1) == matrix],
            "weight_decay": matrix * decay,
        }
        for matrix in (True, False)
    ]
    optimiser = torch.optim.AdamW(groups, rate, (0.9, 0.98), fused=True)
    path, start = cache_dir("training") / f"{digest(key, steps, rate, decay)}.safetensors", 0
    if path.exists():
        try:
            start = _restore(safetensors.torch.load_file(path), model, optimiser)
            say(f"Going on from step {start} of {steps}.")
        except safetensors.SafetensorError:
            say(f"The checkpoint {path} is damaged, so training starts again.")

    def losses() -> Iterator[torch.Tensor]:
        saved_s = time.monotonic()
        for step in track(range(start, steps), f"Training {key[0]}"):
            for group in optimiser.param_groups:
                group["lr"] = (
                    rate
                    * min(25 * (step + 1) / steps, 1)
                    * (1 + math.cos(math.pi * step / steps))
                    / 2
                )
            torch.manual_seed(step)
            yield loss_of(np.random.default_rng(step))
            if time.monotonic() > saved_s + _SAVE_EVERY_S:
                with atomic(path) as draft:
                    safetensors.torch.save_file(_state(step + 1, model, optimiser), draft)
                saved_s = time.monotonic()

    model.train()
    descend(optimiser, losses(), most_norm=1.0)
    model.eval()
    path.unlink(missing_ok=True)


def _state(
    step: int, model: torch.nn.Module, optimiser: torch.optim.Optimizer
) -> dict[str, torch.Tensor]:
    state = {f"model/{name}": each for name, each in model.state_dict().items()}
    for index, moments in optimiser.state_dict()["state"].items():
        state.update({f"{index}/{name}": each for name, each in moments.items()})
    return {
        "step/": torch.tensor(step),
        **{name: each.contiguous() for name, each in state.items()},
    }


def _restore(
    state: dict[str, torch.Tensor], model: torch.nn.Module, optimiser: torch.optim.Optimizer
) -> int:
    sections: dict[str, dict[str, torch.Tensor]] = {}
    for key, value in state.items():
        section, name = key.split("/")
        sections.setdefault(section, {})[name] = value
    model.load_state_dict(sections.pop("model"))
    step = int(sections.pop("step")[""])
    moments = {int(index): each for index, each in sections.items()}
    optimiser.load_state_dict({**optimiser.state_dict(), "state": moments})
    return step
