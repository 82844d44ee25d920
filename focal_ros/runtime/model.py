"""What `Network` and its backends say to each other about a model."""

import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from focal_ros.runtime.int8.layout import Transformer
from focal_ros.runtime.pixels import InputSpec

if TYPE_CHECKING:
    from torch import nn

Run = Callable[[np.ndarray, np.ndarray], list[np.ndarray]]
"""A backend: `uint8` pixels and a normalisation set in, the model's outputs back."""

MAX_BATCH = 16
"""The most frames that a backend is given at once."""


@dataclasses.dataclass(frozen=True)
class Source:
    """A torch model that takes normalised (N, 3, H, W), and what is known about it."""

    module: "nn.Module"
    name: str
    spec: InputSpec = dataclasses.field(default_factory=InputSpec)
    labels: tuple[str, ...] = ()
    transformer: Transformer | None = None
    """The same model, if the int8 path can run it."""


@dataclasses.dataclass(frozen=True)
class ModelCard:
    """What is kept beside a converted model, so that a warm start needs no torch."""

    name: str
    fingerprint: str
    spec: InputSpec
    labels: tuple[str, ...]
