"""Settings of the segmentation."""

import dataclasses
from typing import Annotated, Literal

import msgspec

from focal_ros.settings import Positive, Settings

FORMS = ("image", "multiview", "points")
SCENES, STEPS = 1200, 2500
"""Of a training run."""


@dataclasses.dataclass(frozen=True)
class SlotsConfig(Settings):
    """Splitting a scene into objects."""

    adapt: Literal["slots", "weights", "off"] = "slots"
    """What is fitted to each scene. `weights` is the paper's way, which takes about 150 steps."""

    adapt_steps: Annotated[int, msgspec.Meta(ge=0, le=10_000)] = 10
    """The most steps for one scene."""

    adapt_budget_s: Positive = 2.0
    """The most time for one scene's steps."""

    slot_models: tuple[str, ...] = ()
    """Files from `focal slots train`. Each replaces the shipped model of its form."""
