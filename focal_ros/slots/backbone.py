"""The frozen DINOv2 whose patch features the slots read and reconstruct."""

from typing import Any

from focal_ros.errors import ModelError
from focal_ros.runtime.cache import offline_first
from focal_ros.runtime.device import RuntimeConfig
from focal_ros.runtime.model import Source
from focal_ros.runtime.network import Network
from focal_ros.runtime.pixels import InputSpec

NAME = "facebook/dinov2-small"
SIDE_PX, GRID = 224, 16


def backbone(config: RuntimeConfig) -> Network:
    """Return a network that gives (frames, GRID * GRID, channels) for whole frames."""
    return Network(_source, config, ("dinov2", NAME, SIDE_PX))


def _source() -> Source:
    import torch
    import transformers
    from huggingface_hub import constants

    class Patches(torch.nn.Module):
        def __init__(self, model: Any) -> None:
            super().__init__()
            self.model = model

        def forward(self, images: torch.Tensor) -> torch.Tensor:
            return self.model(images)[0][:, 1:]

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        model = offline_first(
            lambda: transformers.Dinov2Model.from_pretrained(
                NAME, use_safetensors=True, local_files_only=constants.HF_HUB_OFFLINE
            )
        )
    except OSError as error:
        raise ModelError.unloadable(NAME, error) from error
    return Source(Patches(model).eval(), NAME, InputSpec(SIDE_PX, SIDE_PX, fit="squash"))
