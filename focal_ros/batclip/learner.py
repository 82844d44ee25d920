"""The gradient of the adaptation's loss. This is the only part of it that needs torch."""

from collections.abc import Callable

import numpy as np
import torch
from torch.nn import functional

from focal_ros.runtime.cuda_graphs import use_gpu
from focal_ros.runtime.model import Source
from focal_ros.runtime.norms import SwappableNorms
from focal_ros.runtime.precision import lower_products, reduced_precision


class Learner:
    """A second copy of the image encoder, so that scoring never waits for it."""

    def __init__(self, source: Source, device: str) -> None:
        use_gpu()
        self._model, self._device = SwappableNorms(source.module, source.spec).to(device), device
        lower_products(self._model)

    def gradient(
        self, pixels: np.ndarray, norms: np.ndarray, pull: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """Return how to change `norms` so that the unit embeddings move as `pull` asks of them."""
        use_gpu()
        leaf = torch.tensor(norms, device=self._device, requires_grad=True)
        with reduced_precision(self._device):
            features = self._model(torch.from_numpy(pixels).to(self._device), leaf)[0]
        embeddings = functional.normalize(features.float())
        wanted = pull(embeddings.detach().cpu().numpy())
        (gradient,) = torch.autograd.grad(embeddings, leaf, torch.tensor(wanted).to(embeddings))
        return np.asarray(gradient.cpu())
