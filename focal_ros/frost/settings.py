"""Settings of FROST and of its fitting."""

import dataclasses
from typing import Annotated

import msgspec

from focal_ros.corruption_names import CLEAN, CORRUPTIONS, check_corruption
from focal_ros.runtime.device import RuntimeConfig
from focal_ros.settings import Settings

MIN_FRAMES, MAX_FRAMES = 30, 1000
"""Longer recordings are thinned evenly to `MAX_FRAMES`."""


@dataclasses.dataclass(frozen=True)
class FrostConfig(RuntimeConfig):
    """Which classifier and codebook to use."""

    model: str = "resnet50.a1_in1k"
    """A pretrained timm model."""

    codebook: str = ""
    """A file from `focal frost fit`; empty takes the one that ships for the model."""


@dataclasses.dataclass(frozen=True)
class FitConfig(Settings):
    """How much work a fit does, and where."""

    views: Annotated[int, msgspec.Meta(ge=96, le=20_000)] | None = None
    """Random crops of the frames; by default 2,000, or 600 with a base."""

    steps: Annotated[int, msgspec.Meta(ge=1, le=100_000)] | None = None
    """Batches of 8 to train the sets on; by default half the views, or a sixth with a base."""

    corruptions: tuple[str, ...] = CORRUPTIONS
    """The ImageNet-C corruptions to generate, besides a physical camera's effects."""

    work_dir: str = ""
    """A folder that keeps the work for other models; by default it is cached, then deleted."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in self.corruptions:
            check_corruption(name)
        distinct = tuple(name for name in dict.fromkeys(self.corruptions) if name != CLEAN)
        object.__setattr__(self, "corruptions", distinct)
