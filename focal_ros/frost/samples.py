"""Makes pairs of clean and corrupted views from a user's unlabelled frames."""

import dataclasses
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import joblib
import numpy as np
from PIL import Image

from focal_ros.corruption_names import CLEAN
from focal_ros.frost.spectrum import features
from focal_ros.progress import track
from focal_ros.runtime.cache import cached
from focal_ros.runtime.device import cores
from focal_ros.sim.corruptions import corrupt

Size = tuple[int, int]
"""Width and height of the network's input."""

_SEVERITY_ODDS = (0.1, 0.15, 0.2, 0.275, 0.275)
_MONO_SHARE = 0.1


@dataclasses.dataclass(frozen=True)
class View:
    """A crop of a frame, as a camera with `oversampling` pixels per network pixel would see it."""

    frame: int
    box: tuple[float, float, float, float]
    flipped: bool
    oversampling: float
    mono: bool

    def pixels(
        self, frame: np.ndarray, size: Size, damage: Callable[[np.ndarray], np.ndarray] = np.asarray
    ) -> np.ndarray:
        """Cut the view, damage it at the camera's resolution, and resize it for the network."""
        native = (round(size[0] * self.oversampling), round(size[1] * self.oversampling))
        crop = np.asarray(Image.fromarray(frame).resize(native, Image.Resampling.BICUBIC, self.box))
        picture = Image.fromarray(damage(np.ascontiguousarray(crop[:, :: 1 - 2 * self.flipped])))
        if self.mono:
            picture = picture.convert("L").convert("RGB")
        return np.asarray(picture.resize(size, Image.Resampling.BICUBIC))


@dataclasses.dataclass(frozen=True)
class Samples:
    """Damaged pictures, each with the index of the clean view that it was made from."""

    pixels: np.ndarray
    view: np.ndarray
    severity: np.ndarray

    def features(self) -> np.ndarray:
        """Return each picture's FFT features."""
        return np.stack([features(np.asarray(picture)) for picture in self.pixels])


def held_out_frames(count: int) -> np.ndarray:
    """Mark a sixth of the frames, in runs, since neighbours in a recording are near-duplicates."""
    return np.arange(count) // max(count // 30, 1) % 6 == 5


def draw_views(frames: Sequence[np.ndarray], size: Size, count: int, seed: int) -> list[View]:
    """Spread `count` random views evenly over `frames`."""
    random, views = np.random.default_rng(seed), []
    for index in np.resize(random.permutation(len(frames)), count).tolist():
        height, width = frames[index].shape[:2]
        scale = min(width / size[0], height / size[1]) * random.uniform(0.75, 0.999)
        left = random.uniform(0, width - scale * size[0])
        top = random.uniform(0, height - scale * size[1])
        box = (left, top, left + scale * size[0], top + scale * size[1])
        oversampling = (1.0, random.uniform(1, 1.4), random.uniform(1.4, 2.4))[
            random.choice(3, p=(0.45, 0.35, 0.2))
        ]
        flipped, mono = (random.random(2) < (0.5, _MONO_SHARE)).tolist()
        views.append(View(index, box, flipped, oversampling, mono))
    return views


def make_samples(
    name: str, frames: Sequence[np.ndarray], views: Sequence[View], size: Size, folder: Path
) -> Samples:
    """Corrupt half of `views` by `name`, or reopen the pictures that an earlier run left."""
    random = np.random.default_rng([zlib.crc32(name.encode()), len(views)])
    # An ordinary camera's frames vary more than any one corruption, so `clean` gets every view.
    chosen = random.permutation(len(views))[: len(views) // (1 if name == CLEAN else 2)]
    severity = random.choice(5, len(chosen), p=_SEVERITY_ODDS) + 1
    seeds = random.integers(2**31, size=len(chosen))

    def write(path: Path) -> None:
        jobs = (
            joblib.delayed(_damaged)(name, frames[views[i].frame], views[i], size, level, seed)
            for i, level, seed in zip(chosen, severity.tolist(), seeds.tolist(), strict=True)
        )
        pictures = joblib.Parallel(cores(), return_as="generator", max_nbytes=None)(jobs)
        np.save(path, np.stack(list(track(pictures, f"Making {name}", len(chosen)))))

    pixels = cached(folder / f"{name}.npy", lambda path: np.load(path, mmap_mode="r"), write)
    return Samples(pixels, chosen, severity * (name != CLEAN))


def _damaged(
    name: str, frame: np.ndarray, view: View, size: Size, severity: int, seed: int
) -> np.ndarray:
    if name == CLEAN:
        return view.pixels(frame, size, lambda crop: _ordinary(crop, np.random.default_rng(seed)))
    return view.pixels(frame, size, lambda crop: corrupt(crop, name, severity, seed))


def _ordinary(crop: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Vary a frame as a healthy camera does: detail, sharpening, a wall, light, noise, JPEG."""
    picture: np.ndarray = crop.astype(np.float32)
    size = crop.shape[1::-1]
    if random.random() < 0.35:  # Crops are enlarged, so real frames often hold finer detail.
        extra = [
            (0, int(side * share)) for share in [random.uniform(0.3, 1.5)] for side in size[::-1]
        ]
        method = (cv2.INTER_AREA, cv2.INTER_LINEAR)[random.integers(2)]
        picture = cv2.resize(
            np.pad(picture, (*extra, (0, 0)), "reflect"), size, interpolation=method
        )
    if random.random() < 0.3:
        soft = cv2.GaussianBlur(picture, (0, 0), random.uniform(0.6, 2))
        picture += random.uniform(0.2, 1.2) * (picture - soft)
    elif random.random() < 0.15:
        picture = cv2.GaussianBlur(picture, (0, 0), random.uniform(0.4, 0.8))
    if random.random() < 0.15:  # Painted things have crisp outlines and hardly any texture.
        picture = cv2.medianBlur(picture.clip(0, 255).astype(np.uint8), 9).astype(np.float32)
    if random.random() < 0.2:
        wall = random.uniform(0, 245) + random.normal(0, 8, 3) + random.normal(0, 5, (2, 2, 1))
        small, shrink = picture, random.uniform(0.2, 0.7)
        picture = cv2.resize(wall.astype(np.float32), size)
        if random.random() < 0.7:  # Something stands in front of the wall.
            small = cv2.resize(small, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
            top, left = random.integers(np.subtract(crop.shape[:2], small.shape[:2]))
            picture[top : top + small.shape[0], left : left + small.shape[1]] = small
    if (light := random.random()) < 0.2:
        picture *= random.uniform(0.15, 0.7)
    elif light < 0.4:  # A pale, evenly lit room has no black, and yet nothing is overexposed.
        darkest, brightest = random.uniform(20, 120), random.uniform(190, 245)
        picture = darkest + picture.clip(0, 255) * (brightest - darkest) / 255
    if random.random() < 0.3:
        picture += random.normal(0, random.uniform(0.5, 3), picture.shape)
    result = picture.round().clip(0, 255).astype(np.uint8)
    if random.random() < 0.35:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(55, 96))]
        return np.asarray(cv2.imdecode(cv2.imencode(".jpg", result, quality)[1], cv2.IMREAD_COLOR))
    return result
