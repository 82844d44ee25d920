"""Describes pictures of a thing so that the same one can be told from others of its kind."""

import threading
import weakref
from collections.abc import Sequence

import cv2
import numpy as np

from focal_ros.recognition.foreground import bounds, foreground
from focal_ros.recognition.steering import Score
from focal_ros.runtime.device import RuntimeConfig
from focal_ros.runtime.pixels import on_host
from focal_ros.slots.backbone import backbone

_RECIPE = 1
"""Raise when a look changes, so that cached ones are made again."""

_MARGIN, _GREY = 1.15, (128, 128, 128)


class Looker:
    """Gives each picture a look: a unit vector, in which its background counts little."""

    def __init__(self, runtime: RuntimeConfig) -> None:
        self.network, self._lock = backbone(runtime), threading.Lock()
        self.fingerprint = f"{self.network.card.fingerprint}-{_RECIPE}"
        self._known: weakref.WeakKeyDictionary[Score, np.ndarray] = weakref.WeakKeyDictionary()

    def at_crops(self, crops: Sequence[np.ndarray]) -> np.ndarray:
        """Return the looks of squares that the thing nearly fills, (crops, width)."""
        patches, wholes = self._tokens(crops)
        masks = np.array([foreground(*each, []) for each in zip(patches, wholes, strict=True)])
        return _unit(np.hstack([wholes, _unit(np.einsum("np,npc->nc", masks, patches))]))

    def at_scores(self, scores: Sequence[Score]) -> np.ndarray:
        """As `at_crops`, reading each crop once."""
        with self._lock:
            if new := [score for score in scores if score not in self._known]:
                looks = self.at_crops([on_host(score.crop) for score in new])
                self._known.update(zip(new, looks, strict=True))
            return np.array([self._known[score] for score in scores])

    def at_photos(self, photos: Sequence[np.ndarray]) -> np.ndarray:
        """Return the looks of one thing, which may be anywhere in each of its photos."""
        return self.at_crops(self.close_ups(photos))

    def close_ups(self, photos: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Cut out what the photos have in common, as the search would crop it."""
        patches, wholes = self._tokens(photos)
        crops = []
        for at, photo in enumerate(photos):
            siblings = [*patches[at + 1 :], *patches[:at]]
            corners = bounds(foreground(patches[at], wholes[at], siblings)) * photo.shape[:2]
            crops.append(_square(photo, corners.mean(0), _MARGIN * np.ptp(corners, axis=0).max()))
        return crops

    def _tokens(self, pictures: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [_unit(each) for each in self.network.outputs(pictures)]


def _square(photo: np.ndarray, middle: np.ndarray, side: float) -> np.ndarray:
    side = max(round(min(side, max(photo.shape[:2]))), 1)
    spare = np.array(photo.shape[:2]) - side
    top, left = np.where(spare < 0, spare / 2, np.clip(middle - side / 2, 0, spare.clip(0))).round()
    shift = np.array([[1, 0, -left], [0, 1, -top]])
    return cv2.warpAffine(photo, shift, (side, side), borderValue=_GREY)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True), np.float32)
