"""Settings of the simulated world and sensors."""

import dataclasses
from typing import Annotated

import msgspec

from focal_ros.corruption_names import CLEAN, check_corruption
from focal_ros.geometry.poses import Axis
from focal_ros.runtime.device import Device
from focal_ros.settings import Count, Finite, NonNegative, Pixels, Positive, Settings, Triple


@dataclasses.dataclass(frozen=True)
class LayoutConfig(Settings):
    """How a scene file stands in the world. Whatever is left out is estimated."""

    up: Axis | None = None
    """The file's up axis."""

    floor: Finite | None = None
    """The floor's height along the up axis, in the file's units."""

    scale: Positive | None = None
    """Metres per unit of the file."""

    transforms: str = ""
    """nerfstudio's `dataparser_transforms.json`; by default, the one beside the file."""


@dataclasses.dataclass(frozen=True)
class WorldConfig(LayoutConfig):
    """Which world to simulate."""

    scene: str = ""
    """A splat or mesh file, a SOG folder or a world file; empty is the built-in room.

    `home:N` generates the N-th of an endless series of furnished homes.
    """

    start: Triple | None = None
    """The robot's x and y in metres and its heading in degrees."""

    robot_height_m: Positive = 1.0
    """Surfaces higher than this do not block the robot."""


@dataclasses.dataclass(frozen=True)
class SensorConfig(Settings):
    """The simulated sensors, and what is wrong with them."""

    width: Pixels = 640
    """Of the image."""

    height: Pixels = 480
    """Of the image."""

    fov_deg: Annotated[float, msgspec.Meta(ge=5, le=150)] = 65.0
    """The horizontal field of view."""

    camera_height_m: Positive = 0.95
    """Above the floor."""

    device: Device = "auto"
    """`cuda` renders with gsplat and `cpu` with numba."""

    seed: Count = 0
    """The same seed and commands give the same run."""

    corruption: str = CLEAN
    """An ImageNet-C corruption to apply to each frame, such as `gaussian_noise` or `fog`."""

    severity: Annotated[int, msgspec.Meta(ge=1, le=5)] = 3
    """Of the corruption, from 1 to 5."""

    corruption_period_s: NonNegative = 0.0
    """If not 0, draw one of the 15 corruptions this often, at a severity within 1 of `severity`."""

    odometry_drift: NonNegative = 0.0
    """The standard deviation of odometry's error after one metre (in m) or one radian (in rad)."""

    localiser_m: NonNegative = 0.0
    """If not 0, a localiser takes most of that error back within this many metres or radians."""

    latency_s: NonNegative = 0.0
    """How late frames arrive; they keep the stamp of their exposure."""

    camera_roll_deg: Finite = 0.0
    """A twist of the camera about its axis that TF does not know of."""

    lighting: NonNegative = 1.0
    """A factor on the scene's brightness."""

    lighting_swing: NonNegative = 0.0
    """How far the brightness wanders over time, as a share of it."""

    exposure_s: NonNegative = 0.0
    """Blurs frames by what the camera really moved in this time."""

    pixel_noise: NonNegative = 0.0
    """The standard deviation of each pixel's noise, out of 255."""

    depth_noise: NonNegative = 0.0
    """The standard deviation of depth at 1 m, in m; it grows with the square of the distance."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_corruption(self.corruption)


@dataclasses.dataclass(frozen=True)
class ViewerConfig(Settings):
    """The live page."""

    port: Annotated[int, msgspec.Meta(ge=1, le=65535)] = 8080
    """On localhost; the next free one is taken if it is busy."""
