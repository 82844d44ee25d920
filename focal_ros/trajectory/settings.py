"""Settings of the pose-aware embedding."""

import dataclasses
from typing import Annotated

import msgspec

from focal_ros.settings import Count, NonNegative, Settings


@dataclasses.dataclass(frozen=True)
class TrainingConfig(Settings):
    """How it is trained."""

    steps: Annotated[int, msgspec.Meta(ge=1, le=10**7)] = 250
    """Of training. This suits the head; the ResNet needs thousands."""

    trajectory_weight: NonNegative = 0.4
    """Of the trajectory loss; 0 leaves VICReg alone."""

    resnet_width: Annotated[int, msgspec.Meta(ge=4, le=256)] = 16
    """The channels of the ResNet's first stage. The paper has 64."""

    seed: Count = 0
    """Of the first weights and the batches."""
