"""Families that move pixels: rotation, and crop with zoom."""

import dataclasses
import functools

import cv2
import numpy as np

from focal_ros.canonical.family import Family


@dataclasses.dataclass(frozen=True)
class Rotation(Family):
    """Turns a frame counter-clockwise about its centre.

    Quarter turns are exact, and swap width and height. What is left of the angle keeps the size,
    and fills the corners from the edges.
    """

    steps: int = 8
    """How many even angles there are to choose from; 0 allows any."""

    names = ("rotation_deg",)
    limits = ((0.0, 360.0),)

    @property
    def refinements(self) -> int:  # type: ignore[override]
        """See `Family`."""
        return 0 if self.steps else 6

    def apply(self, rgb: np.ndarray, values: np.ndarray) -> np.ndarray:
        """See `Family`."""
        quarters, rest = _split(values[0])
        turned = quarter_turned(rgb, quarters)
        return (
            _warp(turned, _turn(rest, *turned.shape[1::-1], *turned.shape[1::-1]))
            if rest
            else turned
        )

    def to_original(self, values: np.ndarray, width: int, height: int) -> np.ndarray:
        """See `Family`."""
        size = (height, width) if _split(values[0])[0] % 2 else (width, height)
        return _turn(values[0], width, height, *size)

    def seeds(self, rgb: np.ndarray) -> np.ndarray:
        """Return the even angles, or eight if any angle is allowed."""
        return np.linspace([0], [360], self.steps or 8, endpoint=False)

    def within_limits(self, values: np.ndarray) -> np.ndarray:
        """Wrap angles round, to the nearest one that is allowed."""
        step = 360 / self.steps if self.steps else 0.1
        return np.asarray(np.round(np.round(np.divide(values, step)) * step, 6) % 360)


class Crop(Family):
    """Zooms in by exp(log_zoom). `crop_x` and `crop_y` go from one edge, -1, to the other, 1."""

    names = ("crop_x", "crop_y", "log_zoom")
    limits = ((-1.0, 1.0), (-1.0, 1.0), (0.0, 1.4))
    detail = 4

    def apply(self, rgb: np.ndarray, values: np.ndarray) -> np.ndarray:
        """See `Family`."""
        return _warp(rgb, self.to_original(values, *rgb.shape[1::-1]))

    def to_original(self, values: np.ndarray, width: int, height: int) -> np.ndarray:
        """See `Family`."""
        scale, size = np.exp(-values[2]), np.array([width, height])
        x, y = (1 - scale) * ((size - 1) / 2 + values[:2] * size / 2)
        return np.array([[scale, 0, x], [0, scale, y], [0, 0, 1]])

    def seeds(self, rgb: np.ndarray) -> np.ndarray:
        """Return the middle at two zooms, and the four corners."""
        corners = [(x, y, 0.6) for x in (-0.9, 0.9) for y in (-0.9, 0.9)]
        return np.array([(0, 0, 0.5), (0, 0, 1.0), *corners])


def quarter_turned(rgb: np.ndarray, quarters: int) -> np.ndarray:
    """Return `np.rot90`, laid out in order."""
    codes = (None, cv2.ROTATE_90_COUNTERCLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_CLOCKWISE)
    return rgb if (code := codes[quarters % 4]) is None else cv2.rotate(rgb, code)


def disc(rgb: np.ndarray) -> np.ndarray:
    """Keep the inscribed circle and draw its rim outwards, so that no padding shows."""
    return cv2.remap(rgb, _disc_map(*rgb.shape[:2]), None, cv2.INTER_NEAREST)


@functools.lru_cache(4)
def _disc_map(height: int, width: int) -> np.ndarray:
    centre = np.array([width - 1, height - 1]) / 2
    offsets = np.stack(np.meshgrid(np.arange(width), np.arange(height)), -1) - centre
    radius = np.linalg.norm(offsets, axis=-1, keepdims=True) + 1e-9
    return np.round(centre + offsets * np.minimum((centre.min() - 1.5) / radius, 1)).astype(
        np.int16
    )


def _split(degrees: float) -> tuple[int, float]:
    """Return quarter turns and the rest, which is at most 45 degrees."""
    quarters = int(np.ceil(degrees / 90 - 0.5))
    return quarters, float(degrees - 90 * quarters)


def _turn(degrees: float, width: int, height: int, new_width: int, new_height: int) -> np.ndarray:
    """Return the matrix from a turned picture's pixels to the original's."""
    cos, sin = np.cos(np.radians(degrees)).round(12), np.sin(np.radians(degrees)).round(12)
    turn = np.array([[cos, -sin], [sin, cos]])
    shift = (np.array([width - 1, height - 1]) - turn @ (new_width - 1, new_height - 1)) / 2
    return np.vstack([np.column_stack([turn, shift]), (0, 0, 1)])


def _warp(rgb: np.ndarray, to_original: np.ndarray) -> np.ndarray:
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(
        rgb, to_original[:2], rgb.shape[1::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
