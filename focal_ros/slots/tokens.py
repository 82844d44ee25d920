"""Every form of input becomes tokens: features that lie at a point, or along a ray."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import cv2
import numpy as np

from focal_ros.errors import DataError
from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.robot import Frame
from focal_ros.slots.backbone import GRID

A = TypeVar("A")
B = TypeVar("B")


@dataclasses.dataclass(frozen=True)
class Tokens(Generic[A]):
    """Arrays or tensors of (..., tokens, width). In these units a thing's radius is about 0.2."""

    features: A
    origins: A
    directions: A
    """Unit vectors for rays, and zeros for points."""

    colours: A
    """RGB from 0 to 1. It has no columns where no picture is to be rendered."""

    def map(self, change: Callable[[A], B]) -> "Tokens[B]":
        """Apply a function to each field."""
        return Tokens(*map(change, vars(self).values()))


@dataclasses.dataclass(frozen=True)
class ViewedRegion:
    """Where some cameras look, and half the width of what they see there."""

    centre: np.ndarray
    reach_m: float

    @classmethod
    def of(cls, poses: Sequence[np.ndarray], cameras: Sequence[Pinhole]) -> "ViewedRegion":
        """Find the point nearest to all the optical axes."""
        eyes, axes = np.array(poses)[:, :3, 3], np.array(poses)[:, :3, 2]
        across = np.eye(3) - axes[:, :, None] * axes[:, None]
        if not np.isfinite(eyes + axes).all() or np.linalg.eigvalsh(across.mean(0))[0] < 0.005:
            raise DataError("The views must look at one place from sides 10 degrees or more apart.")
        centre = np.linalg.solve(across.sum(0), np.einsum("vij,vj->i", across, eyes))
        if (ahead_m := ((centre - eyes) * axes).sum(1)).min() < 1e-3:
            raise DataError(
                "The views do not look towards one place. Poses must be optical frames."
            )
        return cls(centre, float(np.mean(ahead_m * [each.width / 2 / each.fx for each in cameras])))

    def rays(self, T_world_optical: np.ndarray, camera: Pinhole) -> tuple[np.ndarray, np.ndarray]:
        """Return each pixel's ray, as its point nearest to the centre and its direction."""
        rays = camera.lift(np.ones((camera.height, camera.width))).reshape(-1, 3)
        rays = np.einsum("ij,nj->ni", T_world_optical[:3, :3], rays)
        rays /= np.linalg.norm(rays, axis=1, keepdims=True)
        eye = (T_world_optical[:3, 3] - self.centre) / self.reach_m
        return eye - rays * (rays * eye).sum(1, keepdims=True), rays


def image_tokens(features: np.ndarray) -> Tokens[np.ndarray]:
    """Lay one picture's patches out on a plane."""
    y, x = (np.mgrid[:GRID, :GRID].reshape(2, -1) + 0.5) * 2 / GRID - 1
    origins = np.column_stack([x, y, 0 * x])
    return Tokens(features, origins, 0 * origins, origins[:, :0])


def view_tokens(
    features: np.ndarray, frames: Sequence[Frame]
) -> tuple[Tokens[np.ndarray], ViewedRegion]:
    """Put the patches of posed `Frame`s on their rays, one frame after another."""
    poses, cameras = [each.stance.T_world_optical for each in frames], [f.camera for f in frames]
    stage = ViewedRegion.of(poses, cameras)
    rays = [stage.rays(T, each.resized(GRID, GRID)) for T, each in zip(poses, cameras, strict=True)]
    colours = [per_patch(each.rgb) / 255 for each in frames]
    return Tokens(*map(np.concatenate, (features, *zip(*rays, strict=True), colours))), stage


def per_patch(picture: np.ndarray) -> np.ndarray:
    """Average (H, W, channels) over each patch, to (patches, channels)."""
    small = cv2.resize(picture.astype(np.float32), (GRID, GRID), interpolation=cv2.INTER_AREA)
    return small.reshape(GRID * GRID, -1)
