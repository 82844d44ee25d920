"""From a segmentation to things: where each one is, and what it is."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from scipy import ndimage

from focal_ros.geometry.robot import Point
from focal_ros.search.recognisers import Recogniser
from focal_ros.search.sighting import crop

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
    def square(self) -> tuple[float, float, float]:
        """The centre column, centre row and side of a square round its box."""
        assert self.box
        left, top, right, bottom = self.box
        return (left + right) / 2, (top + bottom) / 2, max(right - left, bottom - top)

    def summary(self) -> dict[str, Any]:
        """Return its fields for JSON."""
        return dataclasses.asdict(self)


def located(labels: np.ndarray, points: np.ndarray | None = None) -> list[Thing]:
    """Take a mask, (H, W), or a label for each point, (N,), and maybe the points, (..., 3)."""
    things = []
    for number, window in enumerate(ndimage.find_objects(labels) if labels.any() else (), 1):
        if window:
            rows, columns = window * 2 if labels.ndim == 1 else window
            box = (columns.start, rows.start, columns.stop, rows.stop) if labels.ndim == 2 else None
            place = () if points is None else _place(points[window][labels[window] == number])
            things.append(Thing(number, box, *place))
    return things


def cut_out(rgb: np.ndarray, labels: np.ndarray, thing: Thing) -> np.ndarray:
    """Return a square round a thing, with its neighbours painted over."""
    picture, near = crop(rgb, thing.square), crop(labels, thing.square)
    step = max(len(near) // _SAMPLED_SIDE, 1)
    behind = picture[::step, ::step][near[::step, ::step] == 0]
    paint = np.asarray(np.median(behind, 0) if len(behind) else 128, np.uint8)
    others = (near != 0) & (near != thing.id)
    cv2.copyTo(
        np.tile(np.broadcast_to(paint, (len(near), 3)), (len(near), 1, 1)),
        others.view(np.uint8),
        picture,
    )
    return picture


def named(
    things: Sequence[Thing], rgb: np.ndarray, labels: np.ndarray, recogniser: Recogniser
) -> list[Thing]:
    """Name each thing by its crop."""
    if not things:
        return []
    chances = recogniser.score([cut_out(rgb, labels, each) for each in things], rgb).probabilities
    return [
        dataclasses.replace(
            thing, label=recogniser.labels[int(row.argmax())], confidence=float(row.max())
        )
        for thing, row in zip(things, chances, strict=True)
    ]


def _place(points: np.ndarray) -> tuple[Any, ...]:
    points = points[:: len(points) // _MOST_POINTS + 1]
    if not len(points := points[np.isfinite(points).all(1)]):
        return ()
    # A mask's edge takes in some of whatever lies far behind.
    distance = np.linalg.norm(points - np.median(points, 0), axis=1)
    low, high = np.quantile(points[distance <= 2.2 * np.median(distance)], [0.05, 0.95], axis=0)
    return tuple(((low + high) / 2).tolist()), float(np.linalg.norm(high - low) / 2)
