"""Draws what to do to a training picture, and how much of each name that amounts to."""

import dataclasses
from collections.abc import Callable

import cv2
import numpy as np

from focal_ros.corruption_names import CAMERA_EFFECTS, CLEAN
from focal_ros.sim.corruptions import corrupt
from focal_ros.sim.optics import Optics, compressed

CAMERA = "camera"
"""The kind that mixes `CAMERA_EFFECTS`."""

Damage = tuple[Callable[[np.ndarray], np.ndarray], dict[str, float]]
"""What to apply, and each name's share of the result. What is left of 1 is clean."""

_SEVERITY_ODDS = (0.1, 0.15, 0.2, 0.275, 0.275)
_SEVERITY_SHARES = (0.65, 0.8, 0.92, 1.0, 1.0)
_EFFECT_ODDS = np.array([3, 2, 1.3, 1.7, 0.7, 1.6, 1.5])


def draw_damage(kind: str, oversampling: float, random: np.random.Generator) -> Damage:
    """Draw from `CLEAN`, `CAMERA` or a corruption, at `oversampling` pixels per network pixel."""
    if kind == CLEAN:
        return lambda crop: _ordinary(crop, random), {}
    if kind == CAMERA:
        return _camera(oversampling, random)
    level, seed = int(random.choice(5, p=_SEVERITY_ODDS)), int(random.integers(2**31))
    return lambda crop: corrupt(crop, kind, level + 1, seed), {kind: _SEVERITY_SHARES[level]}


def _camera(oversampling: float, random: np.random.Generator) -> Damage:
    count = int(random.choice(3, p=(0.55, 0.33, 0.12))) + 1
    names = random.choice(CAMERA_EFFECTS, count, False, _EFFECT_ODDS / _EFFECT_ODDS.sum()).tolist()
    degrees = dict(zip(names, random.beta(1.3, 1, count) / count**0.4, strict=True))
    settings = {
        "shake": ("shake", 0.015, 0.1),
        "defocus": ("defocus", 0.006, 0.03),
        "dirt": ("dirt", 0.35, 0.9),
        "glare": ("glare", 0.25, 1.6),
        "haze": ("haze", 0.1, 0.75),
        "compression": ("jpeg_quality", 24 / oversampling, 4),
    }
    values = {
        field: least * (most / least) ** degrees[name]
        for name, (field, least, most) in settings.items()
        if name in degrees
    }
    quality = values.pop("jpeg_quality", random.integers(40, 96) * (random.random() < 0.35))
    edge = (random.uniform(-0.2, 1.2), random.uniform(-0.3, 0.15))
    optics = dataclasses.replace(
        _healthy(random),
        **values,
        jpeg_quality=round(quality),
        glare_at=edge if random.random() < 0.6 else edge[::-1],
        lens_seed=int(random.integers(2**31)),
    )
    night = "low_light" in degrees and random.random() < 0.3
    if "low_light" in degrees:
        optics = _in_low_light(optics, degrees["low_light"], night, oversampling, random)

    def apply(crop: np.ndarray) -> np.ndarray:
        return optics.photograph(_at_night(crop, random) if night else crop, random)

    damaged = 1 - np.prod([max(0.4 - 0.6 * degree, 0) for degree in degrees.values()])
    total = sum(degrees.values()) + 0.2 * count
    return apply, {name: damaged * (degree + 0.2) / total for name, degree in degrees.items()}


def _healthy(random: np.random.Generator) -> Optics:
    return Optics(
        electrons=np.exp(random.uniform(8.3, 11)),
        denoising=random.uniform(0.1, 0.8) * (random.random() < 0.25),
        sharpening=random.uniform(0.2, 1.2) * (random.random() < 0.3),
    )


def _in_low_light(
    optics: Optics, degree: float, night: bool, oversampling: float, random: np.random.Generator
) -> Optics:
    """A picture is grainy if gain makes up for the light, and dark if it does not."""
    electrons = 500 * (20 / 500) ** degree / oversampling
    level = 1.0
    if night:
        electrons *= random.uniform(3, 60)
    elif random.random() < 0.25:  # A long exposure, or a large sensor.
        level, electrons = 0.1 * 0.1**degree, electrons * random.uniform(2, 20)
    elif random.random() < 0.5:
        level = 0.06 ** random.random()
    return dataclasses.replace(
        optics,
        electrons=electrons * 1000,
        light=1 / 1000,
        most_gain=1000 * level,
        read_noise=random.uniform(0.3, 3.5),
    )


def _at_night(crop: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Leave pools of coloured light, and the brightest things as lamps."""
    cells = int(random.integers(3, 8))
    pools = np.exp(random.normal(random.uniform(-1.9, -0.9), 0.7, (cells, cells))).clip(0, 1.1)
    field = cv2.resize(pools.astype(np.float32), crop.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    tint = (1 + random.uniform(-0.15, 0.45) * np.array([0.6, 0, -1])).astype(np.float32)
    lit = (crop / np.float32(255)) ** random.uniform(1, 1.8) * field[..., None] * tint
    luma = cv2.GaussianBlur(crop.mean(-1, np.float32) * field, (0, 0), 1.2)
    lamps = (luma > np.quantile(luma, 1 - random.uniform(0, 0.02))).astype(np.float32)
    for sigma_px, gain in ((1, random.uniform(0, 1.2)), (random.uniform(3, 9), random.random())):
        lit += gain * cv2.GaussianBlur(lamps, (0, 0), sigma_px)[..., None] * tint
    return np.asarray((255 * lit).clip(0, 255), np.uint8)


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
        wall = random.uniform(60, 245) + random.normal(0, 8, 3) + random.normal(0, 5, (2, 2, 1))
        small, shrink = picture, random.uniform(0.2, 0.7)
        picture = cv2.resize(wall.astype(np.float32), size)
        if random.random() < 0.7:  # Something stands in front of the wall.
            small = cv2.resize(small, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
            top, left = random.integers(np.subtract(crop.shape[:2], small.shape[:2]))
            picture[top : top + small.shape[0], left : left + small.shape[1]] = small
    if (light := random.random()) < 0.15:
        picture *= random.uniform(0.6, 0.9)
    elif light < 0.3:  # A pale, evenly lit room has no black, and yet nothing is overexposed.
        darkest, brightest = random.uniform(5, 45), random.uniform(200, 250)
        picture = darkest + picture.clip(0, 255) * (brightest - darkest) / 255
    if random.random() < 0.3:
        picture += random.normal(0, random.uniform(0.5, 3), picture.shape)
    result = picture.round().clip(0, 255).astype(np.uint8)
    if random.random() < 0.2:
        result = _healthy(random).photograph(result, random)
    return compressed(result, int(random.integers(55, 96))) if random.random() < 0.35 else result
