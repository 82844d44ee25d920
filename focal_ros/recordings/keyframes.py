"""Picks sharp, well-spaced frames from a posed stream."""

import dataclasses
from collections.abc import Iterable, Iterator

import cv2
import numpy as np


@dataclasses.dataclass(frozen=True, eq=False)
class Posed:
    """A frame and where it was taken."""

    stamp_s: float
    rgb: np.ndarray
    T_world_optical: np.ndarray


def sharpness(rgb: np.ndarray) -> float:
    """Measure fine detail, at half size so that sensor noise counts less."""
    grey = cv2.pyrDown(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))
    return float(cv2.meanStdDev(cv2.Laplacian(grey, cv2.CV_16S))[1].item())


def keyframes(frames: Iterable[Posed], spacing_m: float, spacing_deg: float) -> Iterator[Posed]:
    """Yield the sharpest frame of each stretch of new ground; a revisited place adds none."""
    taken, best, best_sharpness, opening = np.empty((0, 4, 4)), None, 0.0, np.empty((0, 4, 4))

    def spacings(poses: np.ndarray, T: np.ndarray) -> float:
        """Count how many spacings lie between `T` and the nearest of `poses`."""
        cosine = (np.einsum("nij,ij->n", poses[:, :3, :3], T[:3, :3]) - 1) / 2
        turned = np.degrees(np.arccos(cosine.clip(-1, 1))) / spacing_deg
        moved = np.linalg.norm(poses[:, :3, 3] - T[:3, 3], axis=1) / spacing_m
        return float(np.maximum(moved, turned).min(initial=np.inf))

    for frame in frames:
        T = frame.T_world_optical
        if best and spacings(opening, T) > 0.5:
            yield best
            taken, best = np.concatenate([taken, best.T_world_optical[None]]), None
        if spacings(taken, T) >= 1:
            opening, value = opening if best else T[None], sharpness(frame.rgb)
            if not best or value > best_sharpness:
                best, best_sharpness = frame, value
    if best:
        yield best
