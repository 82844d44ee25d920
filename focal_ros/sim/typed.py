"""The boxes and tables that a world file describes by their sizes."""

import dataclasses
import functools
from typing import Annotated

import msgspec
import numpy as np
from PIL import ImageColor

from focal_ros.errors import SettingError
from focal_ros.settings import Settings, Triple
from focal_ros.sim import props
from focal_ros.sim.shapes import box, lit, panel
from focal_ros.splats.gaussians import Gaussians

Side = Annotated[float, msgspec.Meta(ge=0.005)]

_GAUSSIANS, _FINEST_M, _COARSEST_M = 40_000, 0.004, 0.05
_LONGEST_M, _LARGEST_M2, _LARGEST_TABLE_M2 = 100.0, 5000.0, 20.0
_FLOOR = (0.7, 0.6, 0.48)


@dataclasses.dataclass(frozen=True)
class Typed(Settings):
    """One item under `boxes` or `tables`."""

    size: tuple[Side, Side, Side] | None = None
    """Its length, width and height."""

    position: Triple = (0.0, 0.0, 0.0)
    """Where the middle of its base goes."""

    rotation_deg: Triple = (0.0, 0.0, 0.0)
    """Roll, pitch and yaw."""

    colour: str = "burlywood"
    """A CSS colour, such as `white` or `"#8899aa"`."""

    label: str = ""
    """Its name in instance masks."""

    def made(self, kind: str) -> Gaussians:
        """Return it as one of `boxes` or of `tables`, standing on the origin."""
        if not self.size:
            raise SettingError("The item needs a 'size': its length, width and height in metres.")
        try:
            levels = np.minimum(ImageColor.getrgb(self.colour)[:3], 255)
        except ValueError:
            raise SettingError(
                f"'{self.colour:.40}' is no colour. Try white, or '#8899aa'."
            ) from None
        return _made(kind, self.size, tuple((levels / 255).tolist()))


def floor_under(corners: np.ndarray) -> Gaussians:
    """Return a floor that reaches a metre past a box."""
    low, high = corners[0, :2] - 1, corners[1, :2] + 1
    if (area_m2 := float(np.prod(high - low))) > _LARGEST_M2:
        raise SettingError(f"The items cover over {_LARGEST_M2:g} square metres. Give metres.")
    x, y, _ = np.diag([*(high - low), 0])
    return lit(
        [panel((*low, 0), x, y, props.wood(_FLOOR), 0.025 if area_m2 < 400 else _COARSEST_M)]
    )


@functools.lru_cache(64)
def _made(
    kind: str, size: tuple[float, float, float], rgb: tuple[float, float, float]
) -> Gaussians:
    area_m2 = 2 * float(np.dot(size, np.roll(size, 1)))
    top_m2 = size[0] * size[1] if kind == "tables" else 0
    if max(size) > _LONGEST_M or area_m2 > _LARGEST_M2 or top_m2 > _LARGEST_TABLE_M2:
        raise SettingError(f"The size {list(size)} is too large. Give it in metres.")
    if kind == "boxes":
        return lit(box(size, rgb, np.clip(np.sqrt(area_m2 / _GAUSSIANS), _FINEST_M, _COARSEST_M)))
    if min(size) < 0.25:
        raise SettingError("A table must be at least 0.25 m each way. Make it a box.")
    return lit(props.table(size, rgb))
