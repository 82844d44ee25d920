"""Loads diffusers' models, which are an extra."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from focal_ros.errors import ModelError
from focal_ros.runtime.cache import offline_first
from focal_ros.runtime.cuda_graphs import use_gpu
from focal_ros.runtime.device import KEEP_TORCH, RuntimeConfig, resolve_device
from focal_ros.runtime.pixels import InputSpec, to_pixels
from focal_ros.runtime.precision import reduced_precision


def load(kind: str, name: str, runtime: RuntimeConfig) -> Any:
    """Return a diffusers pipeline or model, on the device. Only safetensors weights are read."""
    try:
        import diffusers
    except ImportError:
        raise ModelError(
            f"{name} needs diffusers. Install the extra: focal_ros[diffusion]. {KEEP_TORCH}"
        ) from None
    diffusers.utils.logging.set_verbosity_error()
    diffusers.utils.logging.disable_progress_bar()
    loader = getattr(diffusers, kind).from_pretrained

    def attempt() -> Any:
        from huggingface_hub import constants

        return loader(name, use_safetensors=True, local_files_only=constants.HF_HUB_OFFLINE)

    try:
        return offline_first(attempt).to(resolve_device(runtime.device))
    except (OSError, ValueError) as error:
        raise ModelError(f"Cannot load {name}: {error!s:.200}") from None


@contextlib.contextmanager
def inference(device: torch.device) -> Iterator[None]:
    """Run without gradients, in the device's fastest precision."""
    use_gpu()
    with torch.inference_mode(), reduced_precision(device):
        yield


def signed(images: Sequence[np.ndarray], spec: InputSpec, device: torch.device) -> torch.Tensor:
    """Return (N, 3, H, W) from -1 to 1."""
    use_gpu()
    pixels = torch.from_numpy(to_pixels(images, spec)).to(device)
    return pixels.permute(0, 3, 1, 2) / 127.5 - 1
