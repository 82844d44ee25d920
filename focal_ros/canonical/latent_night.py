"""The paper's night family: a blend with a daytime picture, in a VAE's latent space."""

from typing import Any

import cv2
import numpy as np
from torch import Tensor

from focal_ros.canonical import pretrained
from focal_ros.canonical.family import Family
from focal_ros.runtime.device import RuntimeConfig
from focal_ros.runtime.pixels import InputSpec

_SPEC = InputSpec(256, 256, fit="squash")


class LatentNight(Family):
    """At a `day_share` of 1 the result is the reference, and shows nothing of the frame."""

    names = ("day_share",)
    limits = ((0.0, 1.0),)
    refinements = 0

    def __init__(self, vae: Any, day: np.ndarray) -> None:
        self._vae = vae
        self._day = self._encode(day)
        self._last = (day, self._day)

    @classmethod
    def load(cls, name: str, day: np.ndarray, runtime: RuntimeConfig) -> "LatentNight":
        """Load an `AutoencoderKL` by its hub name or folder."""
        return cls(pretrained.load("AutoencoderKL", name, runtime), day)

    def apply(self, rgb: np.ndarray, values: np.ndarray) -> np.ndarray:
        """See `Family`."""
        if not values.any():
            return rgb
        if not np.array_equal(rgb, self._last[0]):
            self._last = (rgb.copy(), self._encode(rgb))
        with pretrained.inference(self._vae.device):
            signed = self._vae.decode(self._last[1].lerp(self._day, float(values[0]))).sample[0]
        pixels = (127.5 * (signed.float() + 1)).round().clamp(0, 255).byte().permute(1, 2, 0)
        return cv2.resize(pixels.cpu().numpy(), rgb.shape[1::-1], interpolation=cv2.INTER_CUBIC)

    def seeds(self, rgb: np.ndarray) -> np.ndarray:
        """Return four even shares."""
        return self.grid(5)[1:]

    def published_seeds(self, rgb: np.ndarray) -> np.ndarray:
        """Return the paper's sweep."""
        return self.grid(80)

    def _encode(self, rgb: np.ndarray) -> Tensor:
        with pretrained.inference(self._vae.device):
            pixels = pretrained.signed([rgb], _SPEC, self._vae.device)
            return self._vae.encode(pixels).latent_dist.mean.float()
