"""FFT features of a frame as the network will see it.

They are taken after resizing, so they measure the damage that reaches the network, whatever the
camera's resolution. The whole frame's spectrum shows blur, noise and block grids. Spectra of small
tiles add what the whole hides: the noise in the flattest tile, the detail in the sharpest, and
streaks that point at the centre.
"""

import functools

import cv2
import numpy as np
from scipy import fft, sparse

TILE = 32
TILE_BAND_EDGES = np.array([0.02, 0.08, 0.16, 0.27, 0.39, 0.51, 0.71])
"""In cycles per pixel."""

TO_YCC = np.array([[0.299, 0.587, 0.114], [0.5, 0.0, -0.5], [-0.25, 0.5, -0.25]], np.float32)

_RING_EDGES = np.array([0.004, 0.015, 0.03, 0.05, 0.08, 0.12, 0.17, 0.23, 0.3, 0.38, 0.46, 0.55, 1])
_SECTORS = 4
_AXIS_BINS = 28
_QUANTILES = np.array([0, 0.1, 0.3, 0.5, 0.7, 0.9, 1])
_FLOOR = np.float32(0.01)  # Well under the power of 8-bit rounding, 1/12.


def features(pixels: np.ndarray) -> np.ndarray:
    """Describe one RGB `uint8` frame, (H, W, 3), by a fixed number of log powers and levels.

    New features go at the end, since a stored selector reads as many as it was fitted with.
    """
    red, green, blue = cv2.split(pixels)
    luma = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
    chroma = cv2.subtract(red, blue, dtype=cv2.CV_32F)
    height, width = luma.shape

    whole = _power(luma[None])[0]
    rings = _log(_ring_bands(height, width) @ whole.ravel())
    # Block grids put peaks on the axes, at frequencies that depend on how the frame was resized.
    on_axes = [_peaks(whole[[-1, 0, 1]].mean(0)), _peaks(whole[: height // 2 + 1, :2].mean(1))]

    power = tile_power(luma)
    bands = _log(power @ tile_bands())
    along, across, outer = _tile_layout(height // TILE, width // TILE)
    streaks = _log(np.einsum("tf,tf->t", power, along)) - _log(np.einsum("tf,tf->t", power, across))
    chroma_bands = _log(tile_power(chroma, step=2) @ tile_bands())

    value = cv2.max(cv2.max(red, green), blue)
    levels = cv2.resize(value, (width // 4, height // 4), interpolation=cv2.INTER_AREA)
    # Nearly every tile of a clear picture holds something dark in one colour; in haze, none does.
    darkest = cv2.erode(cv2.min(cv2.min(red, green), blue), np.ones((15, 15)))[7::16, 7::16]
    return np.concatenate(
        [
            rings,
            (on_axes[0] + on_axes[1]) / 2,
            _quantiles(bands),
            _quantiles(np.diff(bands)),
            _quantiles(chroma_bands),
            _quantiles(streaks[outer]),
            bands[outer].mean(0) - bands.mean(0),
            _quantiles(levels.ravel().astype(np.float32)) / 64,
            np.sqrt(_quantiles(darkest.ravel().astype(np.float32))) / 4,
            np.sqrt(_quantiles(darkest[len(darkest) // 2 :].ravel().astype(np.float32))) / 4,
        ],
        dtype=np.float32,
    )


def median_level(measured: np.ndarray) -> float:
    """Read a frame's median brightness, from 0 to 255, out of its features."""
    return float(64 * measured[-2 * len(_QUANTILES) - len(_QUANTILES) // 2 - 1])


def grain(measured: np.ndarray) -> float:
    """Read the standard deviation of the flattest tile's fine detail out of a frame's features."""
    return float(np.exp(measured[(len(_RING_EDGES) - 1) * _SECTORS + _AXIS_BINS + 3] / 2))


def tile_power(plane: np.ndarray, step: int = 1) -> np.ndarray:
    """Return the power spectrum of every `step`-th tile of a plane, (tiles, frequencies)."""
    rows, columns = plane.shape[0] // TILE, plane.shape[1] // TILE
    tiles = plane[: rows * TILE, : columns * TILE].reshape(rows, TILE, columns, TILE).swapaxes(1, 2)
    power = _power(tiles[::step, ::step].reshape(-1, TILE, TILE))
    return power.reshape(len(power), -1)


@functools.cache
def tile_bands() -> np.ndarray:
    """Return the matrix that averages `tile_power` over rings, (frequencies, bands)."""
    ring = np.digitize(polar_frequencies(TILE, TILE)[0].ravel(), TILE_BAND_EDGES) - 1
    return np.ascontiguousarray(_averager(ring, len(TILE_BAND_EDGES) - 1).toarray().T)


def polar_frequencies(height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the radius and angle of each coefficient of a real 2D FFT."""
    vertical, horizontal = np.meshgrid(fft.fftfreq(height), fft.rfftfreq(width), indexing="ij")
    return np.hypot(horizontal, vertical), np.arctan2(vertical, horizontal)


def _power(planes: np.ndarray) -> np.ndarray:
    """Windowed power, scaled so that white noise has its variance at every frequency."""
    centred = planes - planes.mean((1, 2), keepdims=True)
    centred *= _window(*planes.shape[1:])
    magnitude = np.abs(fft.rfft2(centred, overwrite_x=True))
    return np.square(magnitude, out=magnitude)


@functools.cache
def _window(height: int, width: int) -> np.ndarray:
    window = np.outer(np.hanning(height + 2)[1:-1], np.hanning(width + 2)[1:-1])
    return (window / np.linalg.norm(window)).astype(np.float32)


@functools.cache
def _ring_bands(height: int, width: int) -> sparse.csr_matrix:
    radius, angle = polar_frequencies(height, width)
    ring = np.digitize(radius, _RING_EDGES) - 1
    sector = np.round(angle * _SECTORS / np.pi).astype(int) % _SECTORS
    return _averager((ring * _SECTORS + sector).ravel(), (len(_RING_EDGES) - 1) * _SECTORS)


def _averager(band: np.ndarray, bands: int) -> sparse.csr_matrix:
    (used,) = np.nonzero((band >= 0) & (band < bands))
    weights = 1 / np.bincount(band[used])[band[used]]
    return sparse.csr_matrix((weights, (band[used], used)), (bands, len(band)), np.float32)


@functools.cache
def _tile_layout(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return weights for detail along and across each tile's ray, and which tiles lie far out."""
    y, x = np.indices((rows, columns)).reshape(2, -1) - np.array([[rows - 1], [columns - 1]]) / 2
    radius, angle = (part.ravel() for part in polar_frequencies(TILE, TILE))
    middle = (radius > 0.06) & (radius < 0.3)
    along = np.cos(angle - np.arctan2(y, x)[:, None]) ** 2
    weights = [(part**4 * middle / middle.sum()).astype(np.float32) for part in (along, 1 - along)]
    return weights[0], weights[1], np.hypot(x, y) >= np.median(np.hypot(x, y))


def _peaks(profile: np.ndarray) -> np.ndarray:
    level = _log(profile)
    above = level - cv2.blur(level[None], (7, 1))[0]
    return np.maximum.reduceat(above, np.arange(_AXIS_BINS) * len(above) // _AXIS_BINS)


def _quantiles(values: np.ndarray) -> np.ndarray:
    return np.sort(values, 0)[(_QUANTILES * (len(values) - 1)).round().astype(int)].ravel()


def _log(power: np.ndarray) -> np.ndarray:
    return np.log(power + _FLOOR)
