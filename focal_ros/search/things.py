"""From a segmentation to things: where each one is, and what it is."""

import dataclasses
from collections.abc import Sequence

import cv2
import numpy as np
from scipy import ndimage

from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.robot import Point
from focal_ros.recognition.steering import Steering
from focal_ros.search.sighting import Box, crop

_MOST_POINTS, _SAMPLED_SIDE = 4000, 64


@dataclasses.dataclass(frozen=True)
class Thing:
    """One object."""

    id: int
    """Its value in the mask."""

    box: tuple[float, float, float, float] | None = None
    """Left, top, right and bottom edges, in pixels."""

    position: Point | None = None
    """The middle of what depth shows of it."""

    radius_m: float = 0.0
    label: str = ""
    confidence: float = 0.0

    @property
    def square(self) -> Box:
        """A square round its box."""
        assert self.box
        left, top, right, bottom = self.box
        return (left + right) / 2, (top + bottom) / 2, max(right - left, bottom - top)


def located(labels: np.ndarray, points: np.ndarray | None = None) -> list[Thing]:
    """Take a mask, (H, W), or a label for each point, (N,), and maybe the points, (..., 3)."""
    things = []
    for number, window in enumerate(ndimage.find_objects(labels) if labels.any() else (), 1):
        if window:
            rows, columns = window * 2 if labels.ndim == 1 else window
            box = (columns.start, rows.start, columns.stop, rows.stop) if labels.ndim == 2 else None
            own = np.empty((0, 3)) if points is None else points[window][labels[window] == number]
            things.append(Thing(number, box, *_place(own)))
    return things


def cut_out(rgb: np.ndarray, labels: np.ndarray, thing: Thing) -> np.ndarray:
    """Return a square round a thing, with its neighbours painted over."""
    picture, near = crop(rgb, thing.square), crop(labels, thing.square)
    step = max(len(near) // _SAMPLED_SIDE, 1)
    behind = picture[::step, ::step][near[::step, ::step] == 0]
    paint = np.asarray(np.median(behind, 0) if len(behind) else 128, np.uint8)
    others = (near != 0) & (near != thing.id)
    painted = np.tile(np.broadcast_to(paint, (len(near), 3)), (len(near), 1, 1))
    cv2.copyTo(painted, others.view(np.uint8), picture)
    return picture


def named(
    things: Sequence[Thing], rgb: np.ndarray, labels: np.ndarray, steering: Steering
) -> list[Thing]:
    """Name each thing by its crop."""
    if not things:
        return []
    scores = steering.rate([cut_out(rgb, labels, each) for each in things], rgb)
    return [
        dataclasses.replace(thing, label=steering.labels[row.argmax()], confidence=float(row.max()))
        for thing, row in zip(things, (score.probabilities for score in scores), strict=True)
    ]


def projected(points: np.ndarray, labels: np.ndarray, camera: Pinhole) -> np.ndarray:
    """Return the mask of a cloud: points in the optical frame, (..., 3), and their labels."""
    rows, columns, inside = camera.pixels(points[labels > 0])
    mask = np.zeros((camera.height, camera.width), np.uint16)
    mask[rows[inside], columns[inside]] = labels[labels > 0][inside]
    return mask


def _place(points: np.ndarray) -> tuple[Point | None, float]:
    points = points[:: len(points) // _MOST_POINTS + 1]
    if not len(points := points[np.isfinite(points).all(1)]):
        return None, 0.0
    # A mask's edge takes in some of whatever lies far behind.
    distance = np.linalg.norm(points - np.median(points, 0), axis=1)
    low, high = np.quantile(points[distance <= 2.2 * np.median(distance)], [0.05, 0.95], axis=0)
    return tuple(((low + high) / 2).tolist()), float(np.linalg.norm(high - low) / 2)
