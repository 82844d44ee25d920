"""The paper's ResNet-18 for 32 px pictures, at any width."""

from pathlib import Path

import torch
from timm.models.resnet import BasicBlock, downsample_conv
from torch import Tensor, nn

from focal_ros.runtime.stored import FileFormat

FORMAT = FileFormat(
    "trajectory_resnet", 1, "trajectory ResNet", "Make one with `focal trajectory train`."
)
SIDE = 32


class SmallResNet(nn.Module):
    """Takes `uint8` (N, 32, 32, 3) to (N, 8 * width). It has a 3x3 stem and no max-pool."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.stem = nn.Sequential(
            nn.Conv2d(3, width, 3, 1, 1, bias=False), nn.BatchNorm2d(width), nn.ReLU()
        )
        self.stages = nn.Sequential(
            nn.Sequential(BasicBlock(width, width), BasicBlock(width, width))
        )
        for channels in (width, 2 * width, 4 * width):
            first = BasicBlock(
                channels, 2 * channels, 2, downsample_conv(channels, 2 * channels, 1, 2)
            )
            self.stages.append(nn.Sequential(first, BasicBlock(2 * channels, 2 * channels)))

    def forward(self, pixels: Tensor, stages: int = 4) -> Tensor:
        """Return pooled features or, with fewer `stages`, that stage's whole map."""
        planes = pixels.permute(0, 3, 1, 2) / 64 - 2
        if self.width < 16:
            # With so few channels last, torch's backward pass of a strided 1x1 convolution crashes.
            planes = planes.contiguous()
        maps = self.stages[:stages](self.stem(planes))
        return maps.mean((2, 3)) if stages == 4 else maps.flatten(1)

    def save(self, path: Path) -> None:
        """Write one safetensors file."""
        weights = {name: each.numpy() for name, each in self.state_dict().items()}
        FORMAT.save(path, {"width": self.width}, {"weights": weights})

    @classmethod
    def load(cls, path: Path) -> "SmallResNet":
        """Read a file that `save` wrote."""
        with FORMAT.open(path) as (description, sections):
            model = cls(description["width"])
            model.load_state_dict({k: torch.tensor(v) for k, v in sections["weights"].items()})
        return model.eval()
