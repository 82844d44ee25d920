"""Describes pictures of a thing so that the same one can be told from others of its kind."""

import dataclasses
import threading
import weakref
from collections.abc import Sequence

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import cdist

from focal_ros.recognition.foreground import bounds, foreground, siblings
from focal_ros.recognition.steering import Score
from focal_ros.runtime.device import RuntimeConfig
from focal_ros.runtime.pixels import Images
from focal_ros.slots.backbone import GRID, backbone

_RECIPE = 2
"""Raise when a look changes, so that cached ones are made again."""

_MARGIN, _GREY = 1.15, (128, 128, 128)
_OF_THE_THING = 0.3
"""A patch is kept if its chance of showing the thing is this share of the best patch's."""

_COLOUR = 0.7
_OPPONENTS = np.array([[1, -1, 0], [0, -1, 1], [0.4 / 3] * 3], np.float32)
"""From log RGB to two hues and a brightness, which counts less since it depends on the light."""

_BINS, _RANGES = (24, 24, 4), ((-1.5, 1.5), (-1.5, 1.5), (1.1, 2.25))


@dataclasses.dataclass(frozen=True, eq=False)
class Look:
    """The patches of one picture that show the thing."""

    features: np.ndarray
    """DINOv2's unit vectors, (patches, channels). They hardly depend on colour."""

    colours: np.ndarray
    weights: np.ndarray
    """They add up to 1."""

    whole: np.ndarray
    """The class token, as a unit vector."""

    palette: np.ndarray
    """The square roots of the shares of the thing's colours."""

    setting: np.ndarray
    """The mean of the background's patches, as a unit vector."""

    def found_in(self, other: "Look") -> np.ndarray:
        """Return how well each patch matches its best in `other`, up to 1."""
        alike = self.features @ other.features.T - _COLOUR * cdist(self.colours, other.colours)
        return np.asarray(alike.max(1))


class Looker:
    """Turns pictures into looks."""

    def __init__(self, runtime: RuntimeConfig) -> None:
        self.network, self._lock = backbone(runtime), threading.Lock()
        self.fingerprint = f"{self.network.card.fingerprint}-{_RECIPE}"
        self._known: weakref.WeakKeyDictionary[Score, Look] = weakref.WeakKeyDictionary()

    def at_crops(self, crops: Sequence[np.ndarray]) -> list[Look]:
        """Return the looks of squares that the thing nearly fills."""
        pixels = self.network.pixels(crops)
        return list(map(_look, pixels, *self.tokens(pixels)))

    def at_scores(self, scores: Sequence[Score]) -> list[Look]:
        """As `at_crops`, reading each crop once."""
        with self._lock:
            if new := [score for score in scores if score not in self._known]:
                looks = self.at_crops([score.crop for score in new])
                self._known.update(zip(new, looks, strict=True))
            return [self._known[score] for score in scores]

    def at_photos(self, photos: Sequence[np.ndarray]) -> list[Look]:
        """Return the looks of one thing, which may be anywhere in each of its photos."""
        return self.at_crops(self.close_ups(photos))

    def close_ups(self, photos: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Cut out what the photos have in common, as the search would crop it."""
        patches, wholes = self.tokens(photos)
        return [
            close_up(photo, foreground(patches[at], wholes[at], siblings(patches, at)))
            for at, photo in enumerate(photos)
        ]

    def tokens(self, pictures: Images) -> list[np.ndarray]:
        """Return the patches and the class tokens, as unit vectors."""
        return [_unit(each) for each in self.network.outputs(pictures)]


def _look(pixels: np.ndarray, patches: np.ndarray, whole: np.ndarray) -> Look:
    chances = foreground(patches, whole, [])
    kept = chances >= _OF_THE_THING * chances.max()
    weights, fine = chances[kept] ** 2, 4 * GRID
    inside = cv2.resize(chances.reshape(GRID, GRID), (fine, fine)).ravel() ** 4
    colours = _colours(pixels, fine).clip(*np.transpose(_RANGES))
    counts = np.histogramdd(colours, _BINS, _RANGES, weights=inside)[0]
    palette = _unit(np.sqrt(gaussian_filter(counts, (0.7, 0.7, 0.5))).ravel())
    setting = _unit((1 - chances) ** 4 @ patches)
    own = patches[kept], _colours(pixels, GRID)[kept], weights / weights.sum()
    return Look(*own, whole, palette, setting)


def _colours(pixels: np.ndarray, side: int) -> np.ndarray:
    coarse = cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA).reshape(-1, 3)
    return np.asarray(np.log(coarse.astype(np.float32) + 16) @ _OPPONENTS.T)


def close_up(photo: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """Cut a square round the patches that show the thing."""
    corners = bounds(chances) * photo.shape[:2]
    middle, side = corners.mean(0), _MARGIN * np.ptp(corners, axis=0).max()
    side = max(round(min(side, max(photo.shape[:2]))), 1)
    spare = np.array(photo.shape[:2]) - side
    top, left = np.where(spare < 0, spare / 2, np.clip(middle - side / 2, 0, spare.clip(0))).round()
    shift = np.array([[1, 0, -left], [0, 1, -top]])
    return cv2.warpAffine(photo, shift, (side, side), borderValue=_GREY)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True), np.float32)
