"""The diffusion energy: how badly a diffusion model predicts the noise added to a picture."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from focal_ros.canonical import pretrained
from focal_ros.errors import ModelError
from focal_ros.runtime.device import RuntimeConfig
from focal_ros.runtime.pixels import InputSpec

_LARGEST_PX = 256
_BATCH_CELLS = 64 * 32 * 32


class DiffusionEnergy:
    """Wraps a pipeline with a `unet` and a `scheduler`, and for latents a `vae` or a `vqvae`.

    Each timestep has one fixed noise for all pictures, and each picture is encoded once.
    """

    def __init__(self, pipeline: Any, steps: Sequence[int]) -> None:
        self._unet: Any = getattr(pipeline, "unet", None)
        scheduler = getattr(pipeline, "scheduler", None)
        if self._unet is None or scheduler is None or not hasattr(scheduler, "alphas_cumprod"):
            raise ModelError(
                f"{type(pipeline).__name__} is not a UNet pipeline with a noise schedule."
            )
        if max(steps) >= len(scheduler.alphas_cumprod):
            raise ModelError(f"The model's timesteps end at {len(scheduler.alphas_cumprod) - 1}.")
        self._vae = getattr(pipeline, "vae", None) or getattr(pipeline, "vqvae", None)
        self._predicts = scheduler.config.get("prediction_type", "epsilon")
        device = self._unet.device
        shrink = 2 ** (len(self._vae.config.block_out_channels) - 1) if self._vae else 1
        cells = min(int(np.max(self._unet.config.sample_size)), _LARGEST_PX // shrink)
        self._spec = InputSpec(cells * shrink, cells * shrink)
        self._steps = torch.tensor(steps, device=device)
        self._signal = scheduler.alphas_cumprod.to(device)[self._steps].view(-1, 1, 1, 1)
        shape = (len(steps), self._unet.config.in_channels, cells, cells)
        self._noise = torch.randn(shape, generator=torch.Generator().manual_seed(0)).to(device)
        self._batch = max(_BATCH_CELLS // cells**2 // (4 if self._vae else 1), 1)
        self._prompt = None
        if hasattr(pipeline, "text_encoder"):
            with pretrained.inference(self._unet.device):
                self._prompt = pipeline.encode_prompt("", device, 1, False)[0]

    @classmethod
    def load(cls, name: str, steps: Sequence[int], runtime: RuntimeConfig) -> "DiffusionEnergy":
        """Load a pipeline by its hub name or folder."""
        return cls(pretrained.load("DiffusionPipeline", name, runtime), steps)

    def __call__(self, images: Sequence[np.ndarray]) -> np.ndarray:
        """Return the mean squared error of each picture."""
        return self.by_step(images).mean(1)

    def by_step(self, images: Sequence[np.ndarray]) -> np.ndarray:
        """Return the errors, (pictures, timesteps)."""
        count = len(self._steps)
        with pretrained.inference(self._unet.device):
            pixels = pretrained.signed(images, self._spec, self._unet.device)
            clean = torch.cat([self._encode(part) for part in pixels.split(4)])
            pairs = torch.arange(len(clean) * count, device=clean.device).split(self._batch)
            errors = [self._error(clean[pair // count], pair % count) for pair in pairs]
        return np.asarray(torch.cat(errors).view(-1, count).cpu())

    def _encode(self, pixels: torch.Tensor) -> torch.Tensor:
        if self._vae is None:
            return pixels
        code = self._vae.encode(pixels)
        latents = code.latent_dist.mean if hasattr(code, "latent_dist") else code.latents
        return latents.float() * self._vae.config.scaling_factor

    def _error(self, clean: torch.Tensor, step: torch.Tensor) -> torch.Tensor:
        noise = self._noise[step]
        kept = self._signal[step].sqrt()
        added = (1 - self._signal[step]).sqrt()
        noisy = kept * clean + added * noise
        text = [] if self._prompt is None else [self._prompt.expand(len(clean), -1, -1)]
        # A model that learns its variance gives that in further channels.
        guess = self._unet(noisy, self._steps[step], *text).sample[:, : noise.shape[1]].float()
        if self._predicts == "v_prediction":
            guess = kept * guess + added * noisy
        elif self._predicts == "sample":
            guess = (noisy - kept * guess) / added
        return (guess - noise).square().mean((1, 2, 3))
