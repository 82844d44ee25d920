"""Settings of an offline replay."""

import dataclasses

from focal_ros.errors import SettingError
from focal_ros.frost.settings import FrostConfig
from focal_ros.recognition.settings import AnswerConfig
from focal_ros.recordings.images import check_encoding
from focal_ros.settings import NonNegative, Positive, Triple


@dataclasses.dataclass(frozen=True)
class ReplayConfig(AnswerConfig):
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

    answers: bool = True
    """Say what the thing at the centre of each keyframe is and, given depth and poses, where."""

    target: Triple | None = None
    """Answer for this point instead, once, from the frames that show it. It needs poses."""

    world_frame: str = ""
    """The frame of the target and of things' positions; by default the root of the camera's TF."""

    depth_topic: str = ""
    """Depth; by default any that is registered to the camera, or else the only one."""

    info_topic: str = ""
    """The camera's calibration; by default the one beside its images."""

    pose_topic: str = ""
    """Locate things by the poses on this topic, instead of by TF."""

    pose_of: str = ""
    """What those are poses of: a TF frame, or the camera in `optical` or `body` axes."""

    tf_topic: str = ""
    """The robot's TF, if the bag has several; by default that in the camera's namespace."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_encoding(self.encoding)
        if not self.answers and (self.wants_positions or self.examples):
            raise SettingError("--no-answers leaves no use for a target, examples, depth or poses.")

    @property
    def wants_positions(self) -> bool:
        """Whether a setting shows that a bag in which nothing can be located is a mistake."""
        topics = (self.depth_topic, self.info_topic, self.pose_topic)
        return any((self.target, self.world_frame, self.pose_of, *topics))
