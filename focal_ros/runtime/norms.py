"""A torch model's normalisation parameters as one flat vector, and as an input of the model.

The vector holds, layer after layer, all scales and then all shifts of that layer. BatchNorm's
running statistics are folded into them, so one vector is a whole normalisation set.
"""

import copy
import hashlib
import math
from typing import Protocol, TypeGuard

import numpy as np
import torch
from torch import Tensor, nn

from focal_ros.runtime.model import ModelCard, Source
from focal_ros.runtime.pixels import InputSpec

Norm = nn.modules.batchnorm._BatchNorm | nn.LayerNorm | nn.GroupNorm


class _Tracking(Protocol):
    weight: Tensor
    bias: Tensor
    running_mean: Tensor
    running_var: Tensor
    eps: float
    momentum: float
    training: bool


def norm_layers(model: nn.Module) -> list[Norm]:
    """List the BatchNorm, LayerNorm and GroupNorm layers, subclasses included."""
    return [module for module in model.modules() if isinstance(module, Norm)]


def has_statistics(layer: Norm) -> TypeGuard[_Tracking]:
    """Tell whether `layer` normalises by running statistics."""
    return getattr(layer, "running_var", None) is not None


def editable_copy(model: nn.Module) -> nn.Module:
    """Copy `model` to the CPU, frozen and in eval mode, with a scale and shift in every norm."""
    model = copy.deepcopy(model).float().cpu().eval()
    for layer in norm_layers(model):
        if isinstance(layer, nn.LayerNorm):
            shape = layer.normalized_shape
        else:
            shape = (layer.num_channels if isinstance(layer, nn.GroupNorm) else layer.num_features,)
        if layer.weight is None:
            layer.weight = nn.Parameter(torch.ones(shape))
        if layer.bias is None:
            layer.bias = nn.Parameter(torch.zeros(shape))
    return model.requires_grad_(False)


def fold(model: nn.Module) -> Tensor:
    """Return the normalisation set that an `editable_copy` holds now."""
    parts = [torch.empty(0)]
    for layer in norm_layers(model):
        scale, shift = layer.weight.detach(), layer.bias.detach()
        if has_statistics(layer):
            scale = scale / (layer.running_var + layer.eps).sqrt()
            shift = shift - layer.running_mean * scale
        parts += [scale.flatten().cpu(), shift.flatten().cpu()]
    return torch.cat(parts)


@torch.no_grad()
def unfold(model: nn.Module, norms: Tensor) -> None:
    """Give an `editable_copy` a normalisation set. Its running statistics stay as they are."""
    layers = norm_layers(model)
    for layer, part in zip(
        layers, norms.split([2 * each.weight.numel() for each in layers]), strict=True
    ):
        scale, shift = part.view(2, *layer.weight.shape)
        if has_statistics(layer):
            shift = shift + layer.running_mean * scale
            scale = scale * (layer.running_var + layer.eps).sqrt()
        layer.weight.copy_(scale)
        layer.bias.copy_(shift)


def fingerprint(model: nn.Module) -> str:
    """Hash the weights, so that a fitted file can tell its own model from any other."""
    hasher = hashlib.sha256()
    # Sorted hashes of the values survive a library renaming or reordering its layers.
    for part in sorted(
        hashlib.sha256(tensor.detach().cpu().float().contiguous().numpy()).digest()
        for tensor in model.state_dict().values()
        if tensor.is_floating_point()
    ):
        hasher.update(part)
    return hasher.hexdigest()[:16]


def describe(source: Source) -> tuple[ModelCard, np.ndarray]:
    """Return a loaded model's card, and its own normalisation set."""
    card = ModelCard(source.name, fingerprint(source.module), source.spec, source.labels)
    return card, fold(editable_copy(source.module)).numpy()


class FromPixels(nn.Module):
    """Takes `uint8` (N, H, W, 3) and always returns a tuple."""

    mean: Tensor
    std: Tensor

    def __init__(self, model: nn.Module, spec: InputSpec) -> None:
        super().__init__()
        self.model = model
        self.register_buffer("mean", 255 * torch.tensor(spec.mean).view(3, 1, 1))
        self.register_buffer("std", 255 * torch.tensor(spec.std).view(3, 1, 1))

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        """Normalise the pixels and run the model. TensorRT takes `uint8` only into a cast."""
        outputs = self.model(
            (pixels.to(self.mean.dtype).permute(0, 3, 1, 2) - self.mean) / self.std
        )
        return tuple(outputs) if isinstance(outputs, (tuple, list)) else (outputs,)


class SwappableNorms(nn.Module):
    """`forward(pixels, norms)`: the model with its normalisation set as a second input."""

    def __init__(self, model: nn.Module, spec: InputSpec) -> None:
        super().__init__()
        self.network = FromPixels(editable_copy(model), spec)
        self.own_norms = fold(self.network)
        layers = norm_layers(self.network)
        self._shapes = {
            f"{name}.{kind}": tuple(layer.weight.shape)
            for name, layer in self.network.named_modules()
            if layer in layers
            for kind in ("weight", "bias")
        }
        for layer in filter(has_statistics, layers):
            layer.running_mean.zero_()
            layer.running_var.fill_(1 - layer.eps)

    def forward(self, pixels: Tensor, norms: Tensor) -> tuple[Tensor, ...]:
        """Run with each layer's part of `norms` in place of its own. Callers must take turns."""
        parts = norms.split([math.prod(shape) for shape in self._shapes.values()] or [0])
        pairs = zip(self._shapes.items(), parts, strict=False)
        swapped = {name: part.view(shape) for (name, shape), part in pairs}
        return torch.func.functional_call(self.network, swapped, (pixels,), tie_weights=False)
