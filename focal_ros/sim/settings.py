"""Settings of the simulated world and sensors."""

import dataclasses
from typing import Annotated

import msgspec

from focal_ros.corruption_names import CLEAN, check_corruption
from focal_ros.geometry.poses import Axis
from focal_ros.runtime.device import Device
from focal_ros.settings import (
    Count,
    Finite,
    Fraction,
    NonNegative,
    Pixels,
    Positive,
    Settings,
    Triple,
)

REAL_SENSORS = {
    "photon_share": 0.1,
    "exposure_s": 0.015,
    "sway_deg": 0.3,
    "defocus": 0.0015,
    "dirt": 0.1,
    "glare": 0.5,
    "jpeg_quality": 75,
    "depth_noise": 0.004,
    "depth_holes": 0.9,
    "depth_min_m": 0.3,
}
"""A cheap RGB-D camera in indoor light. The values are estimates, and fitted to no device."""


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

    depth_holes: Fraction = 0.0
    """How readily depth is lost at edges, and on dark or shiny things."""

    depth_min_m: NonNegative = 0.0
    """Anything nearer has no depth."""

    depth_camera: bool = True
    """Whether there is depth at all."""

    photon_share: Fraction = 0.0
    """If not 0, the share of a full exposure's light that arrives. Less means more noise."""

    defocus: Annotated[float, msgspec.Meta(ge=0, le=0.05)] = 0.0
    """The radius of the disc that a point becomes, as a share of the image's width."""

    dirt: Fraction = 0.0
    """How much of the lens is under dust and grease."""

    haze: Fraction = 0.0
    """The share of the light that fog or steam replaces."""

    glare: NonNegative = 0.0
    """The veil that a low sun spreads over frames that face it; 1 is white at its centre."""

    glare_from_deg: Finite = 0.0
    """That sun's bearing in the world frame."""

    jpeg_quality: Annotated[int, msgspec.Meta(ge=0, le=100)] = 0
    """If not 0, frames go through JPEG."""

    sway_deg: Annotated[float, msgspec.Meta(ge=0, le=20)] = 0.0
    """How far the camera nods, unknown to TF, while the base moves and for about a second after."""

    real_sensors: bool = False
    """Give a cheap RGB-D camera's values to those of its faults that are 0."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_corruption(self.corruption)
        for name, typical in REAL_SENSORS.items() if self.real_sensors else ():
            object.__setattr__(self, name, getattr(self, name) or typical)
