"""The 3D family: other views of a splat that was made from the frame."""

import dataclasses
from pathlib import Path

import numpy as np

from focal_ros.canonical.family import Family
from focal_ros.errors import DataError
from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.poses import (
    T_BODY_OPTICAL,
    Axis,
    axis_vector,
    levelling,
    look_at,
    pose,
    turn,
)
from focal_ros.geometry.robot import Frame, Stance
from focal_ros.runtime.device import Device
from focal_ros.splats.formats import load_gaussians
from focal_ros.splats.gaussians import Gaussians, Placed
from focal_ros.splats.lifting import lift
from focal_ros.splats.render import Renderer, make_renderer

_CAMERA = Pinhole.with_fov(448, 448, 40)
_DISTANCE = 3.0
"""In radii of the thing, which then fills the picture."""

_WHITE = (1.0, 1.0, 1.0)
_FRONT_DEG = 30.0


@dataclasses.dataclass(frozen=True)
class Viewpoint(Family):
    """Orbits a thing, on white. Zeros keep the frame itself."""

    renderer: Renderer
    centre: np.ndarray
    radius: float
    whole: bool
    """Whether the splat has all sides, or only the one that faces -x."""

    names = ("azimuth_deg", "elevation_deg")
    refinements = 0

    @classmethod
    def of_splat(cls, path: Path, up: Axis = "+z", device: Device = "auto") -> "Viewpoint":
        """Use a generator's splat of the thing, such as TRELLIS's PLY."""
        return cls._around(
            load_gaussians(path, scale=1), pose(levelling(axis_vector(up))), device, whole=True
        )

    @classmethod
    def of_depth(
        cls, rgb: np.ndarray, depth_m: np.ndarray, camera: Pinhole, device: Device = "auto"
    ) -> "Viewpoint":
        """Lift an RGB-D frame; depth is NaN where there is no reading."""
        if depth_m.shape != rgb.shape[:2] or np.isfinite(depth_m).sum() < 16:
            raise DataError(f"Depth must be {rgb.shape[:2]} like the picture, and have readings.")
        frame = Frame(0, rgb, depth_m, camera, Stance.floating(T_BODY_OPTICAL))
        return cls._around(lift([frame], np.zeros(3), np.inf), np.eye(4), device, whole=False)

    @classmethod
    def _around(
        cls, gaussians: Gaussians, T_world_file: np.ndarray, device: Device, whole: bool
    ) -> "Viewpoint":
        points = gaussians.means @ T_world_file[:3, :3].T
        centre = np.quantile(points, [0.002, 0.998], axis=0).mean(0)
        radius = float(np.quantile(np.linalg.norm(points - centre, axis=1), 0.995))
        return cls(make_renderer([Placed(gaussians, T_world_file)], device), centre, radius, whole)

    @property
    def limits(self) -> tuple[tuple[float, float], ...]:  # type: ignore[override]
        """See `Family`."""
        return ((-180.0, 180.0), (-80.0, 80.0)) if self.whole else ((-_FRONT_DEG, _FRONT_DEG),) * 2

    def apply(self, rgb: np.ndarray, values: np.ndarray) -> np.ndarray:
        """See `Family`."""
        if not values.any():
            return rgb
        forward = turn(0, *np.radians(values[::-1]))[:, 0]
        T = look_at(self.centre - _DISTANCE * self.radius * forward, self.centre)
        return np.asarray(self.renderer.render(T[None], _CAMERA, _WHITE).rgb[0])

    def to_original(self, values: np.ndarray, width: int, height: int) -> None:
        """There is no such matrix."""

    def seeds(self, rgb: np.ndarray) -> np.ndarray:
        """Return the paper's twelve views from above or, of one side, the eight around it."""
        if not self.whole:
            return self.grid(3)
        return np.column_stack([np.arange(-150, 181, 30.0), np.full(12, 30.0)])
