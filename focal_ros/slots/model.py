"""The slot core, which is the same for pictures, posed views and point clouds."""

import dataclasses
import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional

from focal_ros.slots.tokens import Tokens

SLOTS = 12
_WIDTH, _CODE, _ROUNDS, _BINS = 64, 24, 4, 8
_TAIL = 6.0
"""A slot's shape falls off like a Student distribution with this many degrees of freedom."""


@dataclasses.dataclass(frozen=True)
class EncodedTokens:
    """The encoded tokens, (scenes, tokens, ...)."""

    tokens: Tokens
    hidden: Tensor
    code: Tensor
    """The projection of the features that the slots reconstruct."""

    thing: Tensor
    """The log odds that a token belongs to a thing, not to the background."""


@dataclasses.dataclass(frozen=True)
class Slots:
    """What each slot says of its thing, (scenes, slots, ...)."""

    presence: Tensor
    centre: Tensor
    shape: Tensor
    """The 3x3 matrix from an offset to the thing's own unit ball."""

    code: Tensor
    paint: Tensor
    """Its colour, and how that changes across the ball, (4, 3)."""

    backdrop: Tensor
    """Some colours for the background, (scenes, bins, 3)."""

    def log_shapes(self, tokens: Tokens) -> tuple[Tensor, Tensor]:
        """Return each slot's log odds of covering each token, and the nearest place in its ball."""
        turned = self.shape.mT
        local = (tokens.origins[:, None] - self.centre[:, :, None]) @ turned
        if tokens.colours.shape[-1]:  # Only rays have colours.
            along = tokens.directions[:, None] @ turned
            local = local - along * ((local * along).sum(-1) / along.square().sum(-1))[..., None]
        return self.presence[..., None] - _TAIL * (local.square().sum(-1) / _TAIL).log1p(), local

    def misfit(self, code: Tensor) -> Tensor:
        """Return half the squared error of each slot's code at each token."""
        lengths = self.code.square().sum(-1, keepdim=True) + code.square().sum(-1)[:, None]
        return lengths / 2 - self.code @ code.mT


@dataclasses.dataclass(frozen=True)
class Decoded:
    """(scenes, slots, tokens), unless noted."""

    log_shapes: Tensor
    log_masks: Tensor
    """Which slot best explains each token, if the token is a thing's."""

    errors: Tensor
    """Of the reconstruction, (scenes, tokens)."""


def _mlp(*widths: int) -> nn.Sequential:
    layers = [each for pair in itertools.pairwise(widths) for each in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


class SlotModel(nn.Module):
    """Slot attention, in which each slot also has a place, an extent and a code."""

    mean: Tensor
    spread: Tensor

    def __init__(self, features: int, masks: bool = True) -> None:
        """Without `masks` in training, nothing can tell things from the background."""
        super().__init__()
        self.masks = masks
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("spread", torch.ones(features))
        self.dropout = nn.Dropout(0.15 if features > 100 else 0)
        self.embed, self.thing = _mlp(features, _WIDTH, _WIDTH), _mlp(_WIDTH, 1)
        self.project = nn.Linear(features, _CODE, bias=False)
        self.first = nn.Parameter(torch.randn(SLOTS, _WIDTH))
        self.first_centre = nn.Parameter(torch.randn(SLOTS, 3))
        self.query = nn.Sequential(nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, _WIDTH))
        self.update, self.refine = nn.GRUCell(_WIDTH + 6, _WIDTH), _mlp(_WIDTH, _WIDTH, _WIDTH)
        self.describe, self.bins = _mlp(_WIDTH, _WIDTH, 11), _mlp(9, 32, _BINS)
        self.nearness = nn.Parameter(torch.ones(()))

    def see(self, tokens: Tokens) -> EncodedTokens:
        """Encode each token by itself."""
        kept = self.dropout(torch.ones_like(tokens.features[:, :1]))
        features = (tokens.features - self.mean) * (kept / self.spread)
        hidden = functional.layer_norm(self.embed(features), (_WIDTH,))
        thing = self.thing(hidden)[..., 0]
        return EncodedTokens(
            tokens, hidden, self.project(features), thing if self.masks else 0 * thing + 9
        )

    def gather(self, seen: EncodedTokens, shown: slice | Tensor = slice(None)) -> Slots:
        """Let the slots compete for the `shown` tokens."""
        tokens = seen.tokens.map(lambda each: each[:, shown])
        hidden, code, thing = seen.hidden[:, shown], seen.code[:, shown], seen.thing[:, shown]
        weight = thing.detach().sigmoid()[:, None] + 1e-6
        moments = Moments(tokens)
        middle, spread = moments(weight / weight.sum(-1, keepdim=True))
        state = self.first.expand(len(code), -1, -1)
        centre = middle + self.first_centre * spread.diagonal(0, -2, -1).sqrt()
        codes = (weight @ code / weight.sum(-1, keepdim=True)).expand(-1, SLOTS, -1)
        bins = self._bins(tokens).mT * (1.001 - weight)
        backdrop = bins @ tokens.colours / bins.sum(-1, keepdim=True)
        colours = tokens.colours[:, :1].expand(-1, SLOTS, -1)
        slots = self._slots(state, centre, spread / 2, codes, colours, backdrop)
        for _ in range(_ROUNDS):
            likeness = self.query(state) @ hidden.mT / _WIDTH
            shares = (self._log_prior(slots, tokens)[1] - slots.misfit(code) + likeness).softmax(1)
            mass = (shares * weight).sum(-1, keepdim=True)
            attention = (shares * weight + 1e-6 * weight) / (mass + 1e-6 * weight.sum(-1, True))
            (centre, spread), codes = moments(attention), attention @ code
            facts = [
                (mass / 8).log1p(),
                mass / weight.sum(-1, True),
                (attention * shares).sum(-1, keepdim=True),
                (attention @ code.square().sum(-1, True) - codes.square().sum(-1, True)).log1p(),
                spread.diagonal(0, -2, -1).sum(-1, keepdim=True).log() / 2 + 2,
                spread.logdet()[..., None] / 6 + 2,
            ]
            inputs = torch.cat([attention @ hidden, *facts], -1)
            state = self.update(inputs.flatten(0, 1), state.flatten(0, 1)).view_as(state)
            state = state + self.refine(state)
            slots = self._slots(state, centre, spread, codes, attention @ tokens.colours, backdrop)
        return slots

    def decode(self, slots: Slots, seen: EncodedTokens) -> Decoded:
        """Reconstruct each token's code, colour and being covered, from where it lies."""
        tokens, thing = seen.tokens, seen.thing.detach().sigmoid()
        log_shapes, log_prior, local = self._log_prior(slots, tokens)
        misfit = slots.misfit(seen.code)
        # Reconstruction must not shrink its own target, so only masks train the projection.
        errors = -thing * (
            log_prior - _held(slots, self.training).misfit(seen.code.detach())
        ).logsumexp(1)
        covered = log_shapes.logsumexp(1)
        errors = errors + functional.binary_cross_entropy_with_logits(
            covered, thing, reduction="none"
        )
        if tokens.colours.shape[-1]:
            painted = self._paint(slots, tokens, covered, log_prior, local)
            errors = errors + 5 * (painted - tokens.colours).square().sum(-1)
        return Decoded(log_shapes, (log_prior - misfit).log_softmax(1), errors)

    def render(self, slots: Slots, rays: Tokens) -> Tensor:
        """Return the colour of any rays."""
        log_shapes, log_prior, local = self._log_prior(slots, rays)
        return self._paint(slots, rays, log_shapes.logsumexp(1), log_prior, local)

    def _log_prior(self, slots: Slots, tokens: Tokens) -> tuple[Tensor, Tensor, Tensor]:
        """Of two things on one ray, the nearer is the likelier."""
        log_shapes, local = slots.log_shapes(tokens)
        behind = slots.centre @ tokens.directions.mT
        return log_shapes, (log_shapes - 4 * self.nearness * behind).log_softmax(1), local

    def _paint(
        self, slots: Slots, tokens: Tokens, covered: Tensor, log_prior: Tensor, local: Tensor
    ) -> Tensor:
        own = slots.paint[:, :, :1] + local.clamp(-2, 2) @ slots.paint[:, :, 1:]
        things = (log_prior.exp()[..., None] * own).sum(1)
        return torch.lerp(self._bins(tokens) @ slots.backdrop, things, covered.sigmoid()[..., None])

    def _bins(self, tokens: Tokens) -> Tensor:
        """Sort rays by where they meet the level of the things."""
        origins, directions = tokens.origins, tokens.directions
        level = (origins - directions * origins[..., 2:] / directions[..., 2:].clamp(max=-0.1))[
            ..., :2
        ]
        where = torch.cat([origins, directions, level / 2, level.norm(dim=-1, keepdim=True)], -1)
        return (3 * self.bins(where)).softmax(-1)

    def _slots(
        self,
        state: Tensor,
        centre: Tensor,
        spread: Tensor,
        code: Tensor,
        colour: Tensor,
        backdrop: Tensor,
    ) -> Slots:
        said = self.describe(state)
        shape = (
            torch.linalg.inv(torch.linalg.cholesky(spread)) * said[..., 1, None, None].tanh().exp()
        )
        shading = 0.1 * said[..., 2:].unflatten(-1, (3, 3))[..., : colour.shape[-1]]
        paint = torch.cat([colour[:, :, None], shading], 2)
        return Slots(4 * said[..., 0] + 2, centre, shape, code, paint, backdrop)


def _held(slots: Slots, training: bool) -> Slots:
    return dataclasses.replace(slots, code=slots.code.detach()) if training else slots


class Moments:
    """The weighted centre and spread of points or, for rays, of where they pass nearest."""

    def __init__(self, tokens: Tokens) -> None:
        self._origins, self._directions = tokens.origins, tokens.directions
        self._eye = torch.eye(3, device=tokens.origins.device)
        self._along = (self._directions[..., None] * self._directions[..., None, :]).flatten(-2)

    def __call__(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Take (scenes, slots, tokens), which sum to 1 over the tokens."""
        along = (weights @ self._along).unflatten(-1, (3, 3))
        # A thing that only one view shows has no depth of its own, so it stays near the middle.
        centre = torch.linalg.solve(self._eye - 0.98 * along, weights @ self._origins)
        depth = centre @ self._directions.mT
        offsets = (
            self._origins[:, None]
            - centre[:, :, None]
            + depth[..., None] * self._directions[:, None]
        )
        spread = (weights[..., None] * offsets).mT @ offsets
        size = spread.diagonal(0, -2, -1).sum(-1)[..., None, None]
        return centre, spread + size / 2 * along + 8e-4 * self._eye
