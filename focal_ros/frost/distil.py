"""Trains normalisation sets so that damaged pictures give the clean ones' outputs."""

import copy
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from focal_ros.frost.codebook import Blend
from focal_ros.runtime.network import Network
from focal_ros.runtime.norms import (
    FromPixels,
    editable_copy,
    fold,
    has_statistics,
    norm_layers,
    unfold,
)
from focal_ros.runtime.precision import lower_products, reduced_precision
from focal_ros.runtime.training import train

Batch = tuple[np.ndarray, np.ndarray]
"""Damaged `uint8` pixels, and the network's outputs for the clean views behind them."""

_STATISTICS_SHARE = 0.3
"""How far running statistics move. Replacing them outright makes a modern ResNet worse."""

_DIRECTION_WEIGHT = 40.0
_RATE = 1.6e-3


class Objective:
    """Compares outputs with clean outputs, by class probabilities and by direction.

    Args:
        class_vectors: For an embedding model, (classes, width), already scaled to give logits.
    """

    def __init__(self, class_vectors: np.ndarray | None = None) -> None:
        self._classes = None if class_vectors is None else torch.tensor(class_vectors)

    def logits(self, outputs: Tensor) -> Tensor:
        """Read outputs as class scores, which lie on axis 1."""
        if self._classes is None:
            return outputs
        return nn.functional.normalize(outputs, dim=1) @ self._classes.to(outputs.device).T

    def loss(self, outputs: Tensor, clean: Tensor) -> Tensor:
        """Return one loss per picture."""
        student, teacher = self.logits(outputs).log_softmax(1), self.logits(clean).log_softmax(1)
        divergence = (teacher.exp() * (teacher - student)).sum(1)
        centred = [part - part.mean(1, keepdim=True) for part in (outputs, clean)]
        turn = 1 - nn.functional.cosine_similarity(centred[0], centred[1], dim=1)
        return (divergence + _DIRECTION_WEIGHT * turn).reshape(len(outputs), -1).mean(1)

    def judge(self, outputs: np.ndarray, clean: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the losses, and the share of predictions that equal the clean ones."""
        pair = torch.from_numpy(outputs), torch.from_numpy(clean)
        same = self.logits(pair[0]).argmax(1) == self.logits(pair[1]).argmax(1)
        return self.loss(*pair).numpy(), float(same.float().mean())

    def gap(self, outputs: np.ndarray, clean: np.ndarray) -> float:
        """Measure how far apart two unpaired batches of outputs lie, by their mean directions."""
        batches = (torch.from_numpy(batch) for batch in (outputs, clean))
        a, b = (
            nn.functional.normalize(x - x.mean(1, keepdim=True), dim=1).mean(0) for x in batches
        )
        return float((a - b).norm())


class Distiller:
    """Holds a trainable copy of a network."""

    def __init__(self, network: Network, objective: Objective) -> None:
        source = network.load()
        self._objective = objective
        self._device = network.device
        self._model = FromPixels(editable_copy(source.module), source.spec).to(self._device)
        self._layers = norm_layers(self._model)
        for layer in self._model.modules():
            if isinstance(layer, nn.Conv2d):
                layer.to(memory_format=torch.channels_last)
        lower_products(self._model)
        self._own = network.own_norms
        self._shapes = {
            f"{name}.{kind}": layer.weight.shape
            for name, layer in self._model.named_modules()
            if layer in self._layers
            for kind in ("weight", "bias")
        }

    @torch.no_grad()
    def with_statistics_of(self, batches: Sequence[Batch]) -> np.ndarray:
        """Return the model's set with running statistics moved towards these, if that helps."""
        layers = [layer for layer in self._layers if has_statistics(layer)]
        if not layers:
            return self._own
        self._hold(self._own)
        state = copy.deepcopy([layer.state_dict() for layer in self._layers])
        before = sum(map(self._loss, batches))
        for layer in layers:
            layer.training, layer.momentum = True, 1 - (1 - _STATISTICS_SHARE) ** (1 / len(batches))
        for batch in batches:
            self._loss(batch)
        self._model.eval()
        moved = fold(self._model).numpy() if sum(map(self._loss, batches)) < before else self._own
        for each, values in zip(self._layers, state, strict=True):
            each.load_state_dict(values)
        return moved

    def fit(
        self,
        sets: Mapping[str, np.ndarray],
        trained: Sequence[str],
        draw: Callable[[np.random.Generator], tuple[Batch, Blend]],
        steps: int,
        key: object,
    ) -> dict[str, np.ndarray]:
        """Return the `trained` ones among `sets`. Each batch runs under the blend that it gets.

        Every step also moves a part that they all share, so that a rare set learns from the rest.
        """
        own, starts = self._hold(self._own), {name: self._hold(sets[name]) for name in sets}
        changes = nn.ParameterList(torch.zeros_like(own) for _ in range(len(trained) + 1))

        def current(name: str) -> Tensor:
            if name not in trained:
                return starts[name]
            return starts[name] + changes[trained.index(name)] + changes[-1]

        def loss_of(random: np.random.Generator) -> Tensor:
            batch, blend = draw(random)
            mixed = sum((weight * (current(name) - own) for name, weight in blend), own)
            return self._loss(batch, self._named(mixed))

        train(changes, loss_of, steps, _RATE, ("the sets", key), decay=0)
        fitted = {}
        with torch.no_grad():
            for name in trained:
                self._model.load_state_dict(self._named(current(name)), strict=False)
                fitted[name] = fold(self._model).numpy()
        return fitted

    def _loss(self, batch: Batch, norms: Mapping[str, Tensor] | None = None) -> Tensor:
        pixels, clean = (torch.from_numpy(part).to(self._device) for part in batch)
        with reduced_precision(self._device):
            outputs = torch.func.functional_call(
                self._model, dict(norms or {}), (pixels,), tie_weights=False
            )
        return self._objective.loss(outputs[0].float(), clean).mean()

    def _hold(self, norms: np.ndarray) -> Tensor:
        """Give the model a set. Return its layers' weights, which suit one learning rate."""
        unfold(self._model, torch.tensor(norms, device=self._device))
        return torch.cat([self._model.get_parameter(name).flatten() for name in self._shapes])

    def _named(self, values: Tensor) -> dict[str, Tensor]:
        parts = values.split([shape.numel() for shape in self._shapes.values()])
        pairs = zip(self._shapes.items(), parts, strict=True)
        return {name: part.view(shape) for (name, shape), part in pairs}
