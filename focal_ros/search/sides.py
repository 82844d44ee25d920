"""The sides of a thing, as bearings round the upright axis."""

import numpy as np

from focal_ros.geometry.poses import bearing, wrap

_NEW_SIDE = np.radians(70)


def azimuths(eyes: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return the bearing of each camera position from the thing."""
    return np.asarray(bearing(eyes - target)[0])


def unseen(sides: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Return how new each side is, from 0 where it was seen from to 1."""
    apart = abs(wrap(sides[:, None] - seen)).min(1, initial=np.pi)
    return np.asarray(np.minimum(apart / _NEW_SIDE, 1) ** 2)
