"""What every renderer takes and gives."""

import dataclasses

import numpy as np

NEAR = 0.01
"""Gaussians whose centre is nearer than this are not drawn."""

Colour = tuple[float, float, float]


@dataclasses.dataclass(frozen=True)
class Views:
    """What some cameras see."""

    rgb: np.ndarray
    """`uint8`, (cameras, H, W, 3)."""

    depth_m: np.ndarray | None = None
    """Along the optical axis, (cameras, H, W); NaN where the scene is less than half opaque."""

    instance: np.ndarray | None = None
    """`uint16` `Placed.instance`, (cameras, H, W); 0 where there is no depth."""
