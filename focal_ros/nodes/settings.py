"""Every node's parameters. This imports no rclpy, so set-ups are checked before anything starts."""

import dataclasses
from typing import Annotated, Literal

import msgspec

from focal_ros.batclip.settings import BatclipConfig
from focal_ros.canonical.settings import CanonicalConfig
from focal_ros.frost.hysteresis import HOLD_FRAMES
from focal_ros.frost.settings import FrostConfig
from focal_ros.geometry.robot import RobotConfig
from focal_ros.page.settings import ViewerConfig
from focal_ros.recordings.cameras import CameraConfig
from focal_ros.recordings.images import check_encoding
from focal_ros.recordings.topics import info_topics
from focal_ros.scoring.scorer import ScorerConfig
from focal_ros.search.settings import MemoryConfig, SearchConfig
from focal_ros.settings import Count, Fraction, NonNegative, Positive, PositiveCount, Settings
from focal_ros.sim.settings import SensorConfig, WorldConfig
from focal_ros.slots.settings import SlotsConfig


@dataclasses.dataclass(frozen=True)
class NodeConfig(Settings):
    """Common to all nodes."""

    autostart: bool = True
    """Configure and activate without a lifecycle manager."""

    enabled: bool = True
    """Whether a set-up starts this node."""

    stale_s: Positive = 0.4
    """Wall-clock silence after which an input counts as lost, and any motion stops."""


@dataclasses.dataclass(frozen=True)
class FramesConfig(Settings):
    """TF frames."""

    world_frame: str = "map"
    """A fixed frame with z up, in which poses are given."""

    base_frame: str = "base_link"
    """The robot's base."""

    tf_topic: str = "/tf"
    """Write `tf` for a robot that keeps TF in its namespace. `_static` is added for the other."""


@dataclasses.dataclass(frozen=True)
class ImageTopics(Settings):
    """Where the camera publishes."""

    image_topic: str = "camera/image_raw"
    """An `Image` or a `CompressedImage`."""

    info_topic: str = ""
    """Its `CameraInfo`; empty takes `camera_info` beside the image."""

    @property
    def info(self) -> str:
        """The topic of the camera info."""
        return self.info_topic or info_topics(self.image_topic)[-1]


@dataclasses.dataclass(frozen=True)
class InputConfig(Settings):
    """How to read the camera."""

    depth_topic: str = "camera/depth"
    """`16UC1`, `32FC1` or `compressedDepth`. It is optional, and empty turns it off."""

    camera_frame: str = ""
    """The colour image's optical frame in TF, for a driver that stamps it with another."""

    encoding: str = ""
    """The true encoding of the colour image, for a driver that names the wrong one."""

    transport: Literal["raw", "compressed"] = "raw"
    """Which to take when a camera publishes both. If it publishes one, that is taken."""

    reliability: Literal["auto", "reliable", "best_effort"] = "auto"
    """Of the image subscriptions; `auto` matches the publishers."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_encoding(self.encoding)


@dataclasses.dataclass(frozen=True)
class CameraNodeConfig(Settings):
    """The `camera` node's own."""

    best_effort: bool = False
    """Publish frames without resending lost ones."""


@dataclasses.dataclass(frozen=True)
class PlayerConfig(Settings):
    """The `player` node's own."""

    bag: str = ""
    """A bag file or folder."""

    topic: str = ""
    """The camera's topic in the bag; empty takes the colour camera, if there is just one."""

    rate: Annotated[float, msgspec.Meta(ge=0.01, le=100)] = 1.0
    """Recorded seconds per real second."""

    loop: bool = False
    """Start again at the end, instead of ending."""

    listeners: Count = 1
    """How many subscribers of the image to wait for. A set-up counts its own nodes."""


@dataclasses.dataclass(frozen=True)
class RangeConfig(Settings):
    """How far a search may take the robot."""

    max_distance_m: Positive = 3.0
    """The base stays this close to where the goal began, unless the goal's region needs more."""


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

    may_move: bool = True
    """Ask the planner for moves. Otherwise goals only advise, whatever the planner's output."""

    assumed_fov_deg: Annotated[float, msgspec.Meta(ge=5, le=170)] = 65.0
    """The horizontal field of view that a search assumes for want of calibrated camera info."""


@dataclasses.dataclass(frozen=True)
class FrostNodeConfig(Settings):
    """The `frost` node's own."""

    hold_frames: PositiveCount = HOLD_FRAMES
    """How many frames in a row must ask for another set before it is swapped in."""


@dataclasses.dataclass(frozen=True)
class SlotsNodeConfig(Settings):
    """The `slots` node's own."""

    form: Literal["image", "points"] = "image"
    """Split the colour image, or the depth image as a point cloud."""

    cloud_topic: str = ""
    """A `PointCloud2` in its sensor's frame, to split instead of either."""


@dataclasses.dataclass(frozen=True)
class PlannerConfig(Settings):
    """The `planner` node's own."""

    output: Literal["none", "velocity", "nav2", "head"] = "none"
    """What moves the base, or `head` for a pan-tilt head alone. `none` only advises."""

    cmd_vel_topic: str = "cmd_vel"
    """Where velocity goes: an input of a mux or of the collision monitor, if there is one."""

    cmd_vel_stamped: bool = False
    """Prefer `TwistStamped` to `Twist`. If all subscribers take one of them, that is sent."""

    scan_topic: str = "scan"
    """A `LaserScan`. If it is empty, or nothing publishes it, depth guards direct velocity."""

    min_returns: Fraction = 0.03
    """A scan or depth image in which a smaller share meets anything counts as blinded."""

    odom_topic: str = "odom"
    """If it is published, its silence stops the robot. The pose itself comes from TF."""

    map_topic: str = "map"
    """An optional `OccupancyGrid`, in any frame that TF knows. Empty turns it off."""

    emergency_stop_topic: str = "emergency_stop"
    """A `Bool`; commas join several. After true, nothing moves until its sender says false."""

    base_height_m: NonNegative = 0.0
    """How far `base_frame` lies above the floor; 0 measures it from any `base_footprint` in TF."""

    robot_height_m: Positive = 1.0
    """Surfaces higher than this do not block the robot."""

    joint_states_topic: str = "joint_states"
    """The head's measured angles."""

    trajectory_topic: str = "joint_trajectory"
    """The head controller's `JointTrajectory` input."""

    pan_joint: str = "pan_joint"
    """The joint that turns the camera left as it grows."""

    tilt_joint: str = "tilt_joint"
    """The joint that turns the camera down as it grows."""

    invert_pan: bool = False
    """The pan joint turns the camera right as it grows."""

    invert_tilt: bool = False
    """The tilt joint turns the camera up as it grows."""

    costmap_period_s: Positive = 0.5
    """Wall time between updates of the obstacles that the search plans with."""


@dataclasses.dataclass(frozen=True)
class Nav2Config(Settings):
    """For the output `nav2`."""

    nav2_planner_id: str = ""
    """Needed only if Nav2 has several planners."""

    nav2_controller_id: str = ""
    """Needed only if Nav2 has several controllers."""

    nav2_goal_checker_id: str = ""
    """Needed only if Nav2 has several goal checkers."""

    nav2_progress_checker_id: str = ""
    """Needed only if Nav2 has several progress checkers, which Humble cannot."""

    nav2_path_handler_id: str = ""
    """Needed only if Nav2 has several path handlers, which it can from Lyrical on."""

    nav2_xy_tolerance: NonNegative = 0.25
    """The goal checker's, in m. The base is sent this far past a viewpoint, to stop on it."""

    nav2_yaw_tolerance: NonNegative = 0.25
    """The goal checker's, in rad. A base that stops short is sent this much past its heading."""

    max_path_m: Positive = 6.0
    """A viewpoint whose path is longer is dropped."""


_CAMERA = (ImageTopics, InputConfig)
NODES: dict[str, tuple[type[Settings], ...]] = {
    "sim": (NodeConfig, SimNodeConfig, WorldConfig, SensorConfig, RobotConfig),
    "camera": (NodeConfig, CameraConfig, CameraNodeConfig, ImageTopics),
    "player": (NodeConfig, PlayerConfig),
    "focal": (
        *(NodeConfig, FocalNodeConfig, RateConfig, FramesConfig, *_CAMERA),
        *(ScorerConfig, SearchConfig, RobotConfig, RangeConfig, CanonicalConfig, BatclipConfig),
        SlotsConfig,
    ),
    "slots": (
        *(NodeConfig, SlotsNodeConfig, RateConfig, FramesConfig, *_CAMERA),
        *(ScorerConfig, SlotsConfig),
    ),
    "frost": (NodeConfig, FrostNodeConfig, RateConfig, FramesConfig, *_CAMERA, FrostConfig),
    "planner": (
        *(NodeConfig, PlannerConfig, Nav2Config, FramesConfig, *_CAMERA),
        *(RobotConfig, RangeConfig),
    ),
    "viewer": (
        *(NodeConfig, ViewerConfig, FramesConfig, *_CAMERA),
        *(WorldConfig, RobotConfig, MemoryConfig),
    ),
}
