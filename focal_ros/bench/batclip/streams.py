"""The shifted data that the methods adapt to."""

import argparse
import dataclasses
import functools
import hashlib

import cv2
import numpy as np

from focal_ros.bench.common import data_path, labelled_photos
from focal_ros.canonical.light import Colour, Contrast
from focal_ros.corruption_names import CLEAN
from focal_ros.scoring.encoder import Encoder, EncoderConfig
from focal_ros.sim.corruptions import corrupt

LIGHTING = "lighting"
RUN = 32
"""Frames of one class in a row, in a correlated stream."""

_AT_32_PX = {
    **dict.fromkeys(("gaussian_noise", "shot_noise", "glass_blur", "motion_blur", "fog"), (1, 1)),
    **dict.fromkeys(("pixelate", "jpeg_compression"), (1, 1)),
    "impulse_noise": (1, 2),
    "defocus_blur": (2, 1),
    "zoom_blur": (1, 4),
    "snow": (2, 2),
    "frost": (4, 2),
    "brightness": (1, 3),
    "contrast": (1, 3),
    "elastic_transform": (2, 3),
}
"""An enlargement to corrupt at, and the ImageNet-C severity that is then like CIFAR-C's fifth."""


@dataclasses.dataclass(frozen=True)
class Data:
    """Pictures in random order."""

    images: np.ndarray
    labels: np.ndarray
    names: tuple[str, ...]

    @functools.cached_property
    def digest(self) -> str:
        """Identifies the pictures."""
        return hashlib.sha256(self.images.tobytes()).hexdigest()

    def shifted(self, shift: str) -> "Data":
        """Return them under a corruption or `LIGHTING`."""
        images = [_shift(image, shift, seed) for seed, image in enumerate(self.images)]
        return dataclasses.replace(self, images=np.array(images))

    def runs(self, seed: int) -> np.ndarray:
        """Return an order in which each class comes in long runs."""
        members = (np.nonzero(self.labels == label)[0] for label in np.unique(self.labels))
        runs = [run for it in members for run in np.array_split(it, max(round(len(it) / RUN), 1))]
        return np.concatenate([runs[i] for i in np.random.default_rng(seed).permutation(len(runs))])


def load(args: argparse.Namespace, name: str) -> Data:
    """Read `cifar10`, `cifar100`, or the 100 commonest classes of `flickr`."""
    if name != "flickr":
        stored = np.load(data_path(args, f"photos/{name}.npz"))
        names = tuple(each.replace("_", " ") for each in stored["class_names"].tolist())
        return Data(stored["images"][: args.images], stored["labels"][: args.images], names)
    known = Encoder(EncoderConfig()).network.card.labels
    photos, labels = labelled_photos(args, name, 10**6)
    classes = np.sort(np.argsort(-np.bincount(labels), kind="stable")[:100])
    members = np.flatnonzero(np.isin(labels, classes))
    kept = np.random.default_rng(0).permutation(members)[: args.images]
    images = [cv2.resize(photos[index], (224, 224), interpolation=cv2.INTER_AREA) for index in kept]
    names = tuple(known[each] for each in classes)
    return Data(np.array(images), np.searchsorted(classes, labels[kept]), names)


def _shift(image: np.ndarray, shift: str, seed: int) -> np.ndarray:
    if shift == LIGHTING:  # Dim and orange, as under a street lamp.
        return Colour().apply(Contrast().apply(image, np.array([0.7])), np.array([-0.4, 0.8])) // 3
    if shift == CLEAN or len(image) > 32:
        return corrupt(image, shift, 5, seed)
    times, severity = _AT_32_PX[shift]
    large = cv2.resize(image, None, fx=times, fy=times, interpolation=cv2.INTER_CUBIC)
    return cv2.resize(corrupt(large, shift, severity, seed), (32, 32), interpolation=cv2.INTER_AREA)
