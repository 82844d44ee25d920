"""Imitates a recorded condition on clean frames, which gives pairs to train a set on.

The condition is modelled per colour plane as a change of level, a filter and added noise. Each
band's power is then `gain^2 * clean + noise`, both on average and in the flattest tiles, and those
two equations give the gain and the noise.
"""

import dataclasses

import numpy as np
from scipy import fft

from focal_ros.frost.spectrum import (
    TILE_BAND_EDGES,
    TO_YCC,
    polar_frequencies,
    tile_bands,
    tile_power,
)

_BAND_CENTRES = (TILE_BAND_EDGES[1:] + TILE_BAND_EDGES[:-1]) / 2


@dataclasses.dataclass(frozen=True)
class ImitatedCorruption:
    """Per plane: `gain` and `noise` at frequency 0 and at each band, and `offset`."""

    gain: np.ndarray
    noise: np.ndarray
    offset: np.ndarray

    @classmethod
    def fit(cls, clean: np.ndarray, condition: np.ndarray) -> "ImitatedCorruption":
        """Compare two unpaired batches of RGB `uint8` pictures."""
        (level, spread, flat, mean), (level_c, spread_c, flat_c, mean_c) = map(
            _measure, (clean, condition)
        )
        power_gain = np.clip((mean_c - flat_c) / np.maximum(mean - flat, 1e-3), 0, 9)
        noise = np.sqrt(np.maximum(flat_c - power_gain * flat, 0))
        contrast = np.clip(spread_c / np.maximum(spread, 1e-3), 0, 3)
        gain = np.column_stack([contrast, np.sqrt(power_gain)])
        return cls(gain, np.pad(noise, ((0, 0), (1, 0))), level_c - contrast * level)

    def apply(self, pixels: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Give one clean picture the condition, at a strength near the recorded one."""
        size, strength = pixels.shape[:2], random.uniform(0.7, 1.3)
        radius, knots = polar_frequencies(*size)[0], [0, *_BAND_CENTRES]
        gain = np.stack([np.interp(radius, knots, plane) for plane in self.gain])
        noise = np.stack([np.interp(radius, knots, plane) for plane in self.noise])
        spectrum = fft.rfft2(_planes(pixels)) * gain
        spectrum += fft.rfft2(random.normal(0, strength, (3, *size))) * noise
        planes = fft.irfft2(spectrum, size) + self.offset[:, None, None]
        rgb = np.einsum("cp,phw->hwc", np.linalg.inv(TO_YCC), planes)
        return np.asarray(rgb.round().clip(0, 255), np.uint8)


def _planes(pixels: np.ndarray) -> np.ndarray:
    return np.einsum("pc,hwc->phw", TO_YCC, pixels.astype(np.float32))


def _measure(pictures: np.ndarray) -> list[np.ndarray]:
    """Return each plane's level, low-frequency spread, and band power in flat and in all tiles."""
    rows = []
    for planes in map(_planes, pictures):
        bands = np.stack([tile_power(plane) @ tile_bands() for plane in planes])
        coarse = planes[:, : planes.shape[1] // 8 * 8, : planes.shape[2] // 8 * 8]
        coarse = coarse.reshape(3, 8, -1, 8, coarse.shape[2] // 8).mean((2, 4))
        rows.append(
            (planes.mean((1, 2)), coarse.std((1, 2)), np.quantile(bands, 0.1, 1), bands.mean(1))
        )
    return [np.median(column, 0) for column in zip(*rows, strict=True)]
