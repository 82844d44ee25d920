"""Spoils good frames at random, so that an energy can be fitted without labels."""

import cv2
import numpy as np

from focal_ros.canonical.light import Colour, Contrast
from focal_ros.canonical.warps import Rotation

VIEWS = 8
"""In one group."""

_STRENGTHS, _CHANCES = (0, 0.35, 1), (0.7, 0.12, 0.18)
_ON_THE_GRID = 0.6
"""The share of groups that hold an exactly upright view."""


def spoil(rgb: np.ndarray, seed: int, side: int) -> tuple[list[np.ndarray], dict[str, np.ndarray]]:
    """Return square views 45 degrees apart, and each family's values that repair them."""
    random, turn = np.random.default_rng(seed), Rotation().apply
    offset = 0 if random.random() < _ON_THE_GRID else random.uniform(0, 360 / VIEWS)
    angles = (offset + np.arange(VIEWS) * 360 / VIEWS)[:, None]
    # The views start from a turned picture, so the blur of interpolation says nothing of the angle.
    first = angles[random.integers(VIEWS)] if random.random() < 0.7 else random.uniform(0, 360, 1)
    square = turn(_random_square(rgb, side, random), first)
    log_gamma, uv = (
        random.uniform(-limit, limit, (VIEWS, size))
        * random.choice(_STRENGTHS, (VIEWS, 1), p=_CHANCES)
        for limit, size in ((2, 1), (1, 2))
    )
    views = [
        Colour().apply(Contrast().apply(turn(square, angle - first), gamma), tint)
        for angle, gamma, tint in zip(angles, log_gamma, uv, strict=True)
    ]
    return views, {"rotation": -angles % 360, "colour": -uv, "contrast": -log_gamma}


def _random_square(rgb: np.ndarray, side: int, random: np.random.Generator) -> np.ndarray:
    size = round(min(rgb.shape[:2]) * min(random.uniform(0.7, 1.2), 1))
    top, left = (random.integers(length - size + 1) for length in rgb.shape[:2])
    square = cv2.resize(
        rgb[top : top + size, left : left + size], (side, side), interpolation=cv2.INTER_AREA
    )
    return cv2.flip(square, 1) if random.random() < 0.5 else square
