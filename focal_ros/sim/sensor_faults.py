"""What a real colour camera and a real depth camera make of a perfect render."""

import math

import cv2
import numpy as np

from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.poses import turn
from focal_ros.sim.optics import Optics
from focal_ros.sim.settings import SensorConfig

_SUN_ELEVATION = math.radians(5)
_DENOISING, _SHARPENING = 0.3, 0.3

_BASELINE_M = 0.05
"""Between the two eyes of a stereo depth camera."""

_JUMP = 0.05
"""Neighbouring pixels whose depths differ by this share lie on an edge."""

_BLACK, _HIGHLIGHT, _SHEEN = 25, 225, 35
_SPECKLE_PX = 6


def photographed(
    rgb: np.ndarray,
    sensors: SensorConfig,
    camera: Pinhole,
    T_world_optical: np.ndarray,
    random: np.random.Generator,
) -> np.ndarray:
    """Pass a picture through `Optics`, if any setting asks for that."""
    lens = (sensors.defocus, sensors.dirt, sensors.haze, sensors.glare)
    if not (sensors.photon_share or sensors.jpeg_quality or any(lens)):
        return rgb
    to_sun = turn(0, -_SUN_ELEVATION, math.radians(sensors.glare_from_deg))[:, 0]
    x, y = camera.project(to_sun @ T_world_optical[:3, :3]) / (camera.width, camera.height)
    optics = Optics(
        light=sensors.photon_share or 1,
        defocus=sensors.defocus,
        dirt=sensors.dirt,
        haze=sensors.haze,
        glare=sensors.glare if np.isfinite(x) else 0,
        glare_at=(x, y),
        denoising=_DENOISING,
        sharpening=_SHARPENING,
        jpeg_quality=sensors.jpeg_quality,
        lens_seed=sensors.seed,
    )
    return optics.photograph(rgb, random)


def measured_depth(
    depth_m: np.ndarray,
    rgb: np.ndarray,
    sensors: SensorConfig,
    camera: Pinhole,
    random: np.random.Generator,
) -> np.ndarray:
    """Add noise and holes. `rgb` holds the surfaces' own colours."""
    lost = depth_m < sensors.depth_min_m
    if sensors.depth_holes:
        size = (camera.width // _SPECKLE_PX, camera.height // _SPECKLE_PX)
        luck = cv2.resize(random.random(size[::-1], np.float32), depth_m.shape[::-1])
        risk = np.maximum(_at_edges(depth_m, camera), _dark_or_shiny(depth_m, rgb))
        lost |= luck < sensors.depth_holes * risk
    if sensors.depth_noise:
        noise = random.standard_normal(depth_m.shape, np.float32)
        depth_m = depth_m + sensors.depth_noise * depth_m**2 * noise
    return np.where(lost, np.float32(np.nan), depth_m)


def _at_edges(depth_m: np.ndarray, camera: Pinhole) -> np.ndarray:
    """Mark the pixels on a jump in depth, and those that are hidden from the other eye."""
    nearness = np.nan_to_num(1 / depth_m).astype(np.float32)
    spread = cv2.morphologyEx(nearness, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    other = np.arange(camera.width, dtype=np.float32) - camera.fx * _BASELINE_M * nearness
    hidden = other > np.minimum.accumulate(other[:, ::-1], 1)[:, ::-1] + 0.5
    return np.asarray((spread > _JUMP * nearness) | hidden)


def _dark_or_shiny(depth_m: np.ndarray, rgb: np.ndarray) -> np.ndarray:
    """Return 1 where too little light comes back, or a highlight shows a gloss.

    Scenes hold no materials, so their colours stand in.
    """
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    dark = np.clip(2 - grey / (_BLACK * np.sqrt(depth_m.clip(0.1))), 0, 1)
    side = len(grey) // 24 | 1
    sheen = cv2.morphologyEx(grey, cv2.MORPH_TOPHAT, np.ones((side, side), np.uint8))
    return np.asarray(np.maximum(dark, (grey > _HIGHLIGHT) & (sheen > _SHEEN)))
