"""Settings of the search."""

import dataclasses
from typing import Annotated

import msgspec

from focal_ros.recognition.settings import AnswerConfig
from focal_ros.settings import Fraction, NonNegative, Positive, Settings

USUAL_MOVES = 8


@dataclasses.dataclass(frozen=True)
class MemoryConfig(Settings):
    """Remembering things."""

    memory: str = ""
    """A file in which to remember every thing that is seen well. It is made if it is missing."""

    lasting_frame: bool = False
    """The world frame is the same after a restart, although it is not named like `map`."""


@dataclasses.dataclass(frozen=True)
class SearchConfig(AnswerConfig, MemoryConfig):
    """How hard to look."""

    max_moves: Annotated[int, msgspec.Meta(ge=-1, le=1000)] = -1
    """The most viewpoints to go to, the return to the best included.

    -1 allows a find any number, and the other goals 8.
    """

    max_travel_m: Positive = 200.0
    """The search stops once it has gone this far."""

    sure_confidence: Fraction = 0.9
    """The search stops as soon as it is this confident."""

    unsure_confidence: Fraction = 0.7
    """An answer below this confidence has the outcome `unsure`."""

    min_gain_per_m: NonNegative = 0.025
    """Stop when no move promises this share of new evidence in the time that a metre takes."""

    deadline_s: NonNegative = 0.0
    """The time allowed for a goal that sets none; 0 allows a find 1,200 s, and the others 120."""

    settle_s: NonNegative = 0.3
    """The pause after arrival before a frame counts as taken there."""

    target_range_m: Positive = 1.5
    """How far away the thing at the image centre is taken to be when there is no depth."""

    inventory_radius_m: Positive = 0.45
    """An inventory lists what lies this close to its target."""

    imagine: str = ""
    """Rank views before moving: `seen` renders the RGB-D frames so far, a path renders that map."""

    recogniser: str = ""
    """Your own model in place of CLIP, as `package.module:Class`."""

    level: bool = True
    """Find a camera roll of up to 50 degrees that TF does not know of, from the depth image."""

    burst_frames: Annotated[int, msgspec.Meta(ge=1, le=30)] = 3
    """Where FROST finds a stop's frame degraded, also score the mean of this many frames."""

    remedies: bool = True
    """Wait for a shaking camera to rest, and view things from a side that does not face glare."""

    distinct_views: bool = False
    """Count views that look alike once, and skip those that would, by the pose-aware embedding."""

    trajectory_head: str = ""
    """A file from `focal trajectory train` for that embedding; empty takes the shipped one."""

    frost: bool = True
    """Swap CLIP's normalisation set and discount degraded frames, if there is a codebook."""

    clip_codebook: str = ""
    """A codebook for CLIP from `focal frost fit`; empty takes the shipped one."""

    def allowed_s(self, kind: str) -> float:
        """Return the deadline for a kind of goal."""
        return self.deadline_s or (1200.0 if kind == "find" else 120.0)
