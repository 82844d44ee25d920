"""Finds the thing that a picture is of, from DINOv2's patch features."""

import numpy as np
from scipy import ndimage
from scipy.special import expit, softmax

from focal_ros.slots.backbone import GRID

_OFFSETS = (np.indices((GRID, GRID)).reshape(2, -1).T + 0.5) / GRID - 0.5
_RIM = abs(_OFFSETS).max(1) > 0.5 - 1 / GRID
_OFF_CENTRE = np.hypot(*_OFFSETS.T)
_MOST_SIBLINGS = 4

IN_A_CROP = np.array([5.2, -7.7, -12.4, 0.6, 1.8, 0.0, 0.0, 0.0, 4.4, 0.0, 1.6])
IN_A_PHOTO = np.array([-2.8, -6.0, -0.2, -1.2, 5.3, 15.8, 6.4, -6.8, -12.2, -15.0, -3.4])
"""Logistic weights of the `cues`. `focal bench teach --only fit` fits them."""


def siblings(patches: np.ndarray, at: int) -> list[np.ndarray]:
    """Return the patches of a few of the other photos."""
    return [*patches[at + 1 :], *patches[:at]][:_MOST_SIBLINGS]


def cues(patches: np.ndarray, whole: np.ndarray, others: list[np.ndarray]) -> np.ndarray:
    """Return what speaks for each patch being the thing, (patches, cues).

    Args:
        patches: Unit vectors, (patches, channels).
        whole: The picture's class token, as a unit vector.
        others: The patches of other photos of the thing.
    """
    alike = patches @ patches.T
    rim = np.sort(alike[:, _RIM], 1)[:, -6:-1].mean(1)
    own = [np.ones(len(patches)), rim, _OFF_CENTRE, patches @ whole, alike.mean(1)]
    shared = np.zeros((3, len(patches)))
    if others:
        across = np.array([patches @ each.T for each in others])
        best, on_rim = across.max(2), across[..., _RIM].max(2)
        shared = np.array([best.mean(0), best.min(0), on_rim.mean(0)])
    # Patches that look alike belong together.
    found = softmax(alike / 0.1, 1) @ np.column_stack([*own, *shared])
    return np.column_stack([found, found[:, [2, 5]] ** 2, _OFF_CENTRE])


def foreground(patches: np.ndarray, whole: np.ndarray, others: list[np.ndarray]) -> np.ndarray:
    """Return the chance that each patch shows the thing. See `cues`."""
    weights = IN_A_PHOTO if others else IN_A_CROP
    return np.asarray(expit(cues(patches, whole, others) @ weights))


def bounds(chances: np.ndarray) -> np.ndarray:
    """Return the top left and bottom right of the thing, as (row, column) shares of the picture."""
    grid = chances.reshape(GRID, GRID)
    pieces, count = ndimage.label(grid >= 0.5 * grid.max(), np.ones((3, 3)))
    mass = ndimage.sum_labels(grid, pieces, np.arange(1, count + 1))
    cells = np.argwhere(pieces == mass.argmax() + 1)
    return np.array([cells.min(0), cells.max(0) + 1]) / GRID
