"""Picks triplets of evenly spaced views. Each function returns indices, (triplets, 3)."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

_SPACING_DEG, _REACH_M = 12.0, 1.0
"""A step aside counts as the angle that it spans at `_REACH_M`."""

_SPACING_LOOK = 0.3
_EVEN, _LONGEST = 1.5, 3.0


def turn_deg(T_a: np.ndarray, T_b: np.ndarray) -> np.ndarray:
    """Return the angle between poses, (..., 4, 4)."""
    trace = (T_a[..., :3, :3] * T_b[..., :3, :3]).sum((-2, -1))
    return np.asarray(np.degrees(np.arccos(np.clip((trace - 1) / 2, -1, 1))))


def by_pose(poses: np.ndarray) -> np.ndarray:
    """Follow a camera's poses in order."""

    def apart(a: int, b: int) -> float:
        aside_deg = np.degrees(np.linalg.norm(poses[a, :3, 3] - poses[b, :3, 3]) / _REACH_M)
        return float(np.hypot(turn_deg(poses[a], poses[b]), aside_deg)) / _SPACING_DEG

    return _along(apart, len(poses), straight=0.9)


def by_look(frames: Sequence[np.ndarray]) -> np.ndarray:
    """Follow frames in order, by how much their thumbnails change. Exposure does not count."""
    looks = np.array(
        [cv2.resize(each, (16, 16), interpolation=cv2.INTER_AREA) for each in frames], float
    )
    looks = looks.reshape(len(frames), 768)
    looks = (looks - looks.mean(1, keepdims=True)) / (looks.std(1, keepdims=True) + 4)
    # Differences between pictures level off, so even a straight path seems bent.
    return _along(
        lambda a, b: (looks[a] - looks[b]).std() / _SPACING_LOOK, len(frames), straight=0.55
    )


def on_sphere(directions: np.ndarray) -> np.ndarray:
    """Take unit vectors in any order, and find those that lie midway between two near ones."""
    apart = np.degrees(np.arccos((directions @ directions.T).clip(-1, 1)))
    first, second, across = apart[:, :, None], apart[None], apart[:, None]
    near = (first > 1) & (first < 47) & (abs(first - second) < 0.2 * first)
    found = np.argwhere(near & (across > 0.97 * (first + second)))
    return found[found[:, 0] < found[:, 2]]


def _along(apart: Callable[[int, int], float], count: int, straight: float) -> np.ndarray:
    """Each view is one spacing from the last that was kept, so a shaking camera keeps only one."""
    kept, triplets = [0], []
    for index in range(1, count):
        if apart(kept[-1], index) >= 1:
            kept.append(index)
    for left, centre, right in zip(kept, kept[1:], kept[2:], strict=False):
        short, long = sorted((apart(left, centre), apart(centre, right)))
        if long < min(_EVEN * short, _LONGEST) and apart(left, right) > straight * (short + long):
            triplets.append((left, centre, right))
    return np.array(triplets, int).reshape(-1, 3)
