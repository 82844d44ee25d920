"""A part of the floor."""

import dataclasses

import numpy as np
from skimage.measure import points_in_poly

from focal_ros.errors import SettingError

_MOST_CORNERS = 1000
MOST_REACH_M = 200.0


@dataclasses.dataclass(frozen=True)
class Region:
    """A polygon's corners in the world. Two corners mean the rectangle between them."""

    corners: tuple[tuple[float, float], ...]

    def __post_init__(self) -> None:
        if not 2 <= len(self.corners) <= _MOST_CORNERS:
            raise SettingError(
                f"A region needs from 2 to {_MOST_CORNERS} corners, each an x and y."
            )
        if len(self.corners) == 2:
            (a, b), (c, d) = self.corners
            object.__setattr__(self, "corners", ((a, b), (c, b), (c, d), (a, d)))
        if not (np.ptp(self.corners, axis=0) < MOST_REACH_M).all():  # Or NaN.
            raise SettingError(
                f"A region must be under {MOST_REACH_M:g} m wide. Give it in metres."
            )
        if np.linalg.matrix_rank(np.subtract(self.corners, self.corners[0]), 1e-3) < 2:
            raise SettingError("The region's corners lie on one line, so it holds nothing.")

    def holds(self, points: np.ndarray) -> np.ndarray:
        """Tell which points, (N, 2) or (N, 3), lie over it."""
        return np.asarray(points_in_poly(np.array(points[:, :2], float), self.corners))

    def reach_m(self, xy: np.ndarray) -> float:
        """Return the radius of a fence round a place that holds it, with a little room."""
        if (reach_m := float(np.linalg.norm(self.corners - xy, axis=1).max()) + 0.5) > MOST_REACH_M:
            raise SettingError(f"The region is {reach_m:.0f} m away. Check its frame and units.")
        return reach_m
