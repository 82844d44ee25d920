"""The frozen DINOv2. The slots read and reconstruct its patches, and taught things match by it."""

from types import ModuleType

from focal_ros.errors import ModelError
from focal_ros.runtime.cache import offline_first
from focal_ros.runtime.device import KEEP_TORCH, RuntimeConfig
from focal_ros.runtime.model import Source
from focal_ros.runtime.network import Network
from focal_ros.runtime.pixels import InputSpec

NAME = "facebook/dinov2-small"
SIDE_PX, GRID = 224, 16


def backbone(config: RuntimeConfig) -> Network:
    """Return a network that gives (frames, GRID * GRID, channels) for whole frames.

    Its second output is the class token, (frames, channels).
    """
    return Network(_source, config, ("dinov2", NAME, SIDE_PX, "class token"))


def require_transformers() -> ModuleType:
    """Import transformers, which would only disable its models under a torch that is too old."""
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if not transformers.is_torch_available():
        raise ModelError(
            f"transformers {transformers.__version__} refuses torch {torch.__version__}, so "
            f"DINOv2 cannot load. Install an older transformers. {KEEP_TORCH}"
        )
    return transformers


def _source() -> Source:
    import torch
    from huggingface_hub import constants

    class Patches(torch.nn.Module):
        def __init__(self, model: torch.nn.Module) -> None:
            super().__init__()
            self.model = model

        def forward(self, images: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
            tokens = self.model(images)[0]
            return tokens[:, 1:], tokens[:, 0]

    load = require_transformers().Dinov2Model.from_pretrained
    try:
        model = offline_first(
            lambda: load(NAME, use_safetensors=True, local_files_only=constants.HF_HUB_OFFLINE)
        )
    except OSError as error:
        raise ModelError.unloadable(NAME, error) from error
    return Source(Patches(model).eval(), NAME, InputSpec(SIDE_PX, SIDE_PX, fit="squash"))
