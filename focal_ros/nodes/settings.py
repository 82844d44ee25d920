"""Every node's parameters. This imports no rclpy, so set-ups are checked before anything starts."""

import dataclasses
from typing import Literal

from focal_ros.frost.classifier import FrostConfig
from focal_ros.geometry.robot import RobotConfig
from focal_ros.recordings.cameras import CameraConfig
from focal_ros.scoring.scorer import ScorerConfig
from focal_ros.search.settings import SearchConfig
from focal_ros.settings import Positive, PositiveCount, Settings
from focal_ros.sim.settings import SensorConfig, ViewerConfig, WorldConfig


@dataclasses.dataclass(frozen=True)
class NodeConfig(Settings):
    """Common to all nodes."""

    autostart: bool = True
    """Configure and activate without a lifecycle manager."""

    stale_s: Positive = 0.4
    """Wall-clock silence after which an input counts as lost, and any motion stops."""


@dataclasses.dataclass(frozen=True)
class FramesConfig(Settings):
    """TF frames."""

    world_frame: str = "map"
    """A fixed frame with z up, in which poses are given."""

    base_frame: str = "base_link"
    """The robot's base."""


@dataclasses.dataclass(frozen=True)
class RateConfig(Settings):
    """For nodes that process every newest frame."""

    max_rate_hz: Positive = 30.0
    """The most frames to process per second of wall time."""


@dataclasses.dataclass(frozen=True)
class SimNodeConfig(Settings):
    """The `sim` node's own."""

    real_time_factor: Positive = 1.0
    """Simulated seconds per real second, as far as the machine keeps up."""

    camera_hz: Positive = 10.0
    """Frames per simulated second; the simulation steps at 20 Hz."""

    frame_prefix: str = "sim/"
    """Put before every TF frame, so that none is a real robot's."""

    publish_map: bool = True
    """Without the map, the robot knows only the obstacles that it has seen."""

    record: str = ""
    """A new `.mcap` file to record the run to."""


@dataclasses.dataclass(frozen=True)
class FocalNodeConfig(Settings):
    """The `focal` node's own."""

    top_labels: PositiveCount = 5
    """How many labels each score carries."""

    click_starts_goal: bool = False
    """A point clicked in RViz starts a search. Otherwise it is only the next goal's target."""


@dataclasses.dataclass(frozen=True)
class FrostNodeConfig(Settings):
    """The `frost` node's own."""

    hold_frames: PositiveCount = 3
    """How many frames in a row must ask for another set before it is swapped in."""


@dataclasses.dataclass(frozen=True)
class PlannerConfig(Settings):
    """The `planner` node's own."""

    output: Literal["none", "velocity"] = "none"
    """`velocity` publishes `cmd_vel` and head commands; `none` refuses every move."""

    pan_joint: str = "pan_joint"
    """The joint that turns the camera left as it grows."""

    tilt_joint: str = "tilt_joint"
    """The joint that turns the camera down as it grows."""

    costmap_period_s: Positive = 0.5
    """Wall time between updates of the obstacles that the search plans with."""


NODES: dict[str, tuple[type[Settings], ...]] = {
    "sim": (NodeConfig, SimNodeConfig, WorldConfig, SensorConfig, RobotConfig),
    "camera": (NodeConfig, CameraConfig),
    "focal": (
        NodeConfig,
        FocalNodeConfig,
        RateConfig,
        FramesConfig,
        ScorerConfig,
        SearchConfig,
        RobotConfig,
    ),
    "frost": (NodeConfig, FrostNodeConfig, RateConfig, FrostConfig),
    "planner": (NodeConfig, PlannerConfig, FramesConfig, RobotConfig),
    "viewer": (NodeConfig, ViewerConfig, FramesConfig, WorldConfig, RobotConfig),
}
