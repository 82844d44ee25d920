"""Settings of an offline replay."""

import dataclasses

from focal_ros.frost.settings import FrostConfig
from focal_ros.recordings.images import check_encoding
from focal_ros.settings import NonNegative, Positive, Settings


@dataclasses.dataclass(frozen=True)
class ReplayConfig(Settings):
    """What to read, and what to run besides CLIP."""

    topic: str = ""
    """The camera; by default the colour one, if there is just one."""

    encoding: str = ""
    """The true encoding of its images, for a driver that names the wrong one."""

    max_rate_hz: NonNegative = 0.0
    """The most frames to score per recorded second; 0 scores all."""

    frost: bool = True
    """Name each frame's corruption, adapt to it, and run the classifier."""

    classifier: str = FrostConfig.model
    """A pretrained timm model."""

    codebook: str = ""
    """The classifier's codebook; empty takes the shipped one."""

    clip_codebook: str = ""
    """CLIP's codebook; empty takes the shipped one."""

    keyframe_deg: Positive = 25.0
    """A keyframe looks this far turned from the others, by the pose-aware embedding."""

    trajectory_head: str = ""
    """A file from `focal trajectory train` for that; empty takes the shipped one."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_encoding(self.encoding)
