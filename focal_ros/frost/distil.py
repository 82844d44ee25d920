"""Trains one normalisation set so that damaged pictures give the clean ones' outputs."""

import copy
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn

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
from focal_ros.runtime.training import descend

Batch = tuple[np.ndarray, np.ndarray]
"""Damaged `uint8` pixels, and the network's outputs for the clean views behind them."""

_STATISTICS_SHARE = 0.3
"""How far running statistics move. Replacing them outright makes a modern ResNet worse."""

_DIRECTION_WEIGHT = 40.0
_RATE = 2e-3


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
        self._own = self._state()

    def fit(
        self, first: Sequence[Batch], batches: Iterable[Batch], steps: int, start: np.ndarray | None
    ) -> np.ndarray:
        """Return a trained set.

        Args:
            first: Batches that running statistics are measured on.
            batches: One for each step.
            steps: How many batches there are.
            start: A set to continue from, instead of the model's own.
        """
        self._restore(self._own)
        if start is not None:
            unfold(self._model, torch.tensor(start, device=self._device))
        self._move_statistics(first)
        parameters = [
            p.requires_grad_() for layer in self._layers for p in (layer.weight, layer.bias)
        ]
        optimiser = torch.optim.Adam(parameters, betas=(0.8, 0.99), fused=True)

        def losses() -> Iterator[Tensor]:
            for step, batch in enumerate(batches):
                optimiser.param_groups[0]["lr"] = (
                    _RATE * min((step + 1) / 5, 1) * (1 - step / steps)
                )
                yield self._loss(batch)

        descend(optimiser, losses())
        return fold(self._model).numpy()

    def _loss(self, batch: Batch) -> Tensor:
        pixels, clean = (torch.from_numpy(part).to(self._device) for part in batch)
        with reduced_precision(self._device):
            outputs = self._model(pixels)[0]
        return self._objective.loss(outputs.float(), clean).mean()

    @torch.no_grad()
    def _move_statistics(self, batches: Sequence[Batch]) -> None:
        """Move running statistics towards those of `batches`, if that lowers the loss."""
        layers = [layer for layer in self._layers if has_statistics(layer)]
        if not layers:
            return
        before, state = sum(map(self._loss, batches)), self._state()
        for layer in layers:
            layer.training, layer.momentum = True, 1 - (1 - _STATISTICS_SHARE) ** (1 / len(batches))
        for batch in batches:
            self._loss(batch)
        self._model.eval()
        if sum(map(self._loss, batches)) >= before:
            self._restore(state)

    def _state(self) -> list[dict[str, Tensor]]:
        return [copy.deepcopy(layer.state_dict()) for layer in self._layers]

    def _restore(self, state: list[dict[str, Tensor]]) -> None:
        for layer, values in zip(self._layers, state, strict=True):
            layer.load_state_dict(values)
