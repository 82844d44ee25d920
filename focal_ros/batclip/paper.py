"""BATCLIP as published, and TENT. Each takes one step on each batch, on any open_clip model."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from focal_ros.runtime.cuda_graphs import use_gpu
from focal_ros.runtime.device import resolve_device
from focal_ros.runtime.norms import FromPixels, norm_layers
from focal_ros.runtime.pixels import Images, to_pixels
from focal_ros.runtime.precision import lower_products, reduced_precision
from focal_ros.scoring.clip import encode_text, input_spec, load_clip, tokenizer
from focal_ros.scoring.encoder import EncoderConfig
from focal_ros.scoring.energy import LOGIT_SCALE


def entropy(logits: Tensor) -> Tensor:
    """Return the mean entropy of the predictions."""
    return -(logits.softmax(1) * logits.log_softmax(1)).sum(1).mean()


def batclip_loss(features: Tensor, texts: Tensor, logits: Tensor) -> Tensor:
    """Return entropy, less projection matching, less class separation.

    Args:
        features: Image features before normalisation, (images, width).
        texts: Unit text features, (classes, width).
        logits: (images, classes); their argmax is the pseudo-label.
    """
    classes, labels = logits.argmax(1).unique(return_inverse=True)
    members = functional.one_hot(labels).T.to(features.dtype)
    means = members @ features / members.sum(1, keepdim=True)
    matching = (means * texts[classes]).sum(1).mean()
    directions = functional.normalize(means)
    return entropy(logits) - matching - (1 - directions @ directions.T).sum()


class Batclip:
    """Adapts the normalisation layers of both encoders. It needs batches of several classes."""

    adapts_text = True

    def __init__(
        self, sentences: Sequence[str], config: EncoderConfig | None = None, rate: float = 1e-3
    ) -> None:
        config = config or EncoderConfig()
        self._device, self._rate = resolve_device(config.device), rate
        self._clip = load_clip(config.model, config.pretrained).requires_grad_(False)
        self._spec = input_spec(self._clip)
        self._visual = FromPixels(self._clip.visual, self._spec).to(self._device)
        lower_products(self._clip.to(self._device))
        self._tokens = tokenizer(config.model)(list(sentences)).to(self._device)
        layers = norm_layers(self._clip if self.adapts_text else self._visual)
        self._parameters = [
            each.requires_grad_() for layer in layers for each in layer.parameters()
        ]
        self._source = [each.detach().clone() for each in self._parameters]
        self.reset()

    def reset(self) -> None:
        """Restore the weights and the optimiser."""
        for parameter, source in zip(self._parameters, self._source, strict=True):
            parameter.data.copy_(source)
        self._optimiser = torch.optim.AdamW(self._parameters, self._rate, weight_decay=0.01)
        self._texts: Tensor | None = None

    def __call__(self, images: Images) -> np.ndarray:
        """Take a step, and return the logits from before it, (images, sentences)."""
        use_gpu()
        pixels = torch.from_numpy(to_pixels(images, self._spec)).to(self._device)
        with reduced_precision(self._device):
            features = self._visual(pixels)[0].float()
            if self.adapts_text or self._texts is None:
                self._texts = functional.normalize(encode_text(self._clip, self._tokens).float())
        logits = LOGIT_SCALE * functional.normalize(features) @ self._texts.T
        self._optimiser.zero_grad()
        self._loss(features, self._texts, logits).backward()
        self._optimiser.step()
        return np.asarray(logits.detach().cpu())

    def _loss(self, features: Tensor, texts: Tensor, logits: Tensor) -> Tensor:
        return batclip_loss(features, texts, logits)


class Tent(Batclip):
    """Minimises entropy alone, in the image encoder alone."""

    adapts_text = False

    def _loss(self, features: Tensor, texts: Tensor, logits: Tensor) -> Tensor:
        return entropy(logits)
