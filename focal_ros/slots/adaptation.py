"""Adapts to one scene by reconstruction alone. The trained model itself never changes."""

import copy
import dataclasses
import itertools
import time
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from focal_ros.slots.model import EncodedTokens, Moments, SlotModel, Slots
from focal_ros.slots.settings import SlotsConfig
from focal_ros.slots.tokens import Tokens

_RATES = {
    "presence": 0.3,
    "centre": 0.01,
    "shape": 0.15,
    "code": 0.1,
    "paint": 0.01,
    "backdrop": 0.005,
}
_WEIGHTS_RATE = 5e-4
_SEEDS, _ROUNDS = 48, 2
_ABSENT, _EDGE_NATS = -30.0, 1.4


@dataclasses.dataclass(frozen=True)
class SceneFit:
    """A model's account of one scene."""

    model: SlotModel
    seen: EncodedTokens
    slots: Slots
    steps: int = 0

    @torch.no_grad()
    def chances(self) -> Tensor:
        """Return (1 + slots, tokens); the first row is the background's."""
        # On a patch that a thing only partly covers, it must still have a chance at some pixels.
        thing = (self.seen.thing + _EDGE_NATS).sigmoid()
        return torch.cat(
            [1 - thing, thing * self.model.decode(self.slots, self.seen).log_masks[0].exp()]
        )


def adapt(
    model: SlotModel,
    tokens: Tokens,
    views: int,
    price: float,
    config: SlotsConfig,
    cancelled: Callable[[], bool],
) -> SceneFit:
    """Take steps until they, the time or the caller's patience run out."""
    until_s, whole = time.monotonic() + config.adapt_budget_s, config.adapt == "weights"
    with torch.no_grad():
        fit = SceneFit(model, seen := model.see(tokens), model.gather(seen))
    if config.adapt == "off" or not (seen.thing > 0).any():
        return fit
    if whole:
        model = copy.deepcopy(model).requires_grad_()
        descend = _adam([(each, _WEIGHTS_RATE) for each in model.parameters()], 0.9, 0.999)
    else:
        slots = Slots(*(each.clone().requires_grad_() for each in vars(fit.slots).values()))
        descend = _adam([(getattr(slots, name), rate) for name, rate in _RATES.items()], 0.7, 0.9)
    steps = 0
    while steps < config.adapt_steps and time.monotonic() < until_s and not cancelled():
        if whole:  # Each view in turn is withheld, and synthesised from the others.
            view = torch.arange(seen.thing.shape[1]) * views // seen.thing.shape[1]
            seen = model.see(tokens)
            slots = model.gather(seen, view != steps % views if views > 1 else slice(None))
        elif steps in (0, config.adapt_steps // 2):
            _reassign(slots, seen, price * views)
        descend(model.decode(slots, seen).errors.sum())
        steps += 1
    with torch.no_grad():
        if whole:
            slots = model.gather(seen := model.see(tokens))
    return SceneFit(model, seen, slots, steps)


def _adam(rated: list[tuple[Tensor, float]], *betas: float) -> Callable[[Tensor], None]:
    """Return a step of Adam. torch's own imports its compiler, which takes a scene's whole time."""
    leaves, counts = [leaf for leaf, _ in rated], itertools.count(1)
    moments = [(torch.zeros_like(leaf), torch.zeros_like(leaf)) for leaf in leaves]

    def descend(loss: Tensor) -> None:
        count, gradients = next(counts), torch.autograd.grad(loss, leaves, materialize_grads=True)
        first, second = ((1 - beta) / (1 - beta**count) for beta in betas)
        for (leaf, rate), gradient, (mean, square) in zip(rated, gradients, moments, strict=True):
            mean.lerp_(gradient, first)
            leaf.data.addcdiv_(mean, square.lerp_(gradient**2, second).sqrt() + 1e-8, value=-rate)

    return descend


@torch.no_grad()
def _reassign(slots: Slots, seen: EncodedTokens, price: float) -> None:
    """Free the slots that are not worth their price, and give spare ones to what is ill explained.

    A gradient can do neither: an idle slot gets none, and a slot in use always helps a little.
    """
    thing = seen.thing[0].sigmoid()

    def explained(shapes: Tensor, fits: Tensor) -> Tensor:
        return ((fits - shapes) * thing).sum(-1)

    def terms(some: Slots) -> tuple[Tensor, Tensor]:
        shapes = some.log_shapes(seen.tokens)[0][0]
        return shapes, shapes - some.misfit(seen.code)[0]

    alone = ~torch.eye(slots.presence.shape[1], dtype=torch.bool, device=thing.device)
    spare = torch.zeros_like(alone[0])
    while (~spare).sum() > 1:
        shapes, fits = terms(slots)
        without = [each.where(alone[..., None], -1e4).logsumexp(1) for each in (shapes, fits)]
        worth = explained(shapes.logsumexp(0), fits.logsumexp(0)) - explained(*without)
        least, index = worth.masked_fill(spare, torch.inf).min(0)
        if least > price / 2:
            break
        spare[index], slots.presence[0, index] = True, _ABSENT
    shapes, fits = (each.logsumexp(0) for each in terms(slots))
    new = _proposals(slots, seen, (shapes - fits) * thing)
    new_shapes, new_fits = terms(new)
    for index in spare.nonzero()[:, 0]:
        joined = shapes.logaddexp(new_shapes), fits.logaddexp(new_fits)
        gain, best = (explained(*joined) - explained(shapes, fits)).max(0)
        if gain < price:
            break
        shapes, fits = joined[0][best], joined[1][best]
        for name in ("presence", "centre", "shape", "code", "paint"):
            getattr(slots, name)[0, index] = getattr(new, name)[0, best]


def _proposals(slots: Slots, seen: EncodedTokens, errors: Tensor) -> Slots:
    """Return a slot for the tokens that are like each of the worst ones."""
    thing, moments = seen.thing.sigmoid()[:, None], Moments(seen.tokens)
    code = seen.code[:, errors.topk(_SEEDS).indices]
    before = slots.misfit(seen.code).amin(1, keepdim=True)
    new = dataclasses.replace(slots, code=code)
    for _ in range(_ROUNDS):
        misfit = new.misfit(seen.code)
        weights = thing * (before - misfit).sigmoid() * (-misfit / 8).exp() + 1e-9
        weights /= weights.sum(-1, keepdim=True)
        new = dataclasses.replace(new, code=weights @ seen.code)
    centre, spread = moments(weights)
    paint = functional.pad((weights @ seen.tokens.colours)[:, :, None], (0, 0, 0, 3))
    presence = slots.presence.amax(1, keepdim=True).expand(-1, _SEEDS) - 1
    return Slots(
        presence,
        centre,
        torch.linalg.inv(torch.linalg.cholesky(spread)),
        new.code,
        paint,
        slots.backdrop,
    )
