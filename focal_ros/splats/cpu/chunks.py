"""Packs Gaussians into chunks of neighbours, which a view takes or skips whole."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from focal_ros.runtime.lanes import aligned, kernel
from focal_ros.splats.gaussians import Gaussians, Placed

CHUNK = 64
MEAN, COVARIANCE, LOG2_OPACITY, COLOUR, FIELDS = 0, 3, 9, 10, 13
"""Rows of a chunk. The covariance is xx, xy, xz, yy, yz, zz."""

PART, SOURCE, HARMONICS_START, HARMONICS_COUNT = range(4)
"""Columns of `Chunks.table`."""

FAINTEST = float(np.log2(1 / 255))
"""Base-2 logarithm of the weakest alpha that is drawn."""

_SIZE_CLASSES = (0.9, 0.99)
"""Quantiles that split off large Gaussians, so that one does not widen a chunk of small ones."""


class Chunks(NamedTuple):
    """A world's Gaussians. Copies of one scene share their `data`, `bounds` and `harmonics`."""

    table: np.ndarray
    """A row per chunk of the world: its part, its row in `data`, and where its harmonics are."""

    data: np.ndarray
    """(sources, FIELDS, CHUNK)."""

    bounds: np.ndarray
    """The centre and half-size of the box around the means, then the longest reach from one."""

    harmonics: np.ndarray


def pack(parts: Sequence[Placed]) -> Chunks:
    """Sort each distinct set of Gaussians along a space-filling curve and cut it into chunks."""
    sets = list(dict.fromkeys(part.gaussians for part in parts))
    starts = np.cumsum([0, *(-(-len(gaussians) // CHUNK) for gaussians in sets)])
    counts = [gaussians.harmonics.shape[1] for gaussians in sets]
    offsets = np.cumsum([0, *(np.diff(starts) * counts * 3 * CHUNK)], dtype=np.int64)
    data = aligned((starts[-1], FIELDS, CHUNK))
    bounds, harmonics = np.empty((starts[-1], 7), np.float32), np.zeros(offsets[-1], np.float32)
    tables = {}
    for index, gaussians in enumerate(sets):
        rows, order = slice(starts[index], starts[index + 1]), _spatial_order(gaussians)
        _fill(order, *list(vars(gaussians).values())[:5], data[rows], bounds[rows])
        target = harmonics[offsets[index] :][: gaussians.harmonics.size]
        gaussians.harmonics.take(order, 0, target.reshape(gaussians.harmonics.shape), "clip")
        local = np.arange(starts[index + 1] - starts[index])
        first = offsets[index] + local * counts[index] * 3 * CHUNK
        tables[gaussians] = np.stack([local + starts[index], first, local * 0 + counts[index]], 1)
    table = [np.insert(tables[part.gaussians], PART, i, axis=1) for i, part in enumerate(parts)]
    return Chunks(np.concatenate([np.empty((0, 4), np.int64), *table]), data, bounds, harmonics)


def _spatial_order(gaussians: Gaussians) -> np.ndarray:
    if not len(gaussians):
        return np.empty(0, np.int64)
    sample = slice(None, None, len(gaussians) // 20_000 + 1)
    low, high = np.quantile(gaussians.means[sample], [0.002, 0.998], axis=0)
    span = 4 * (high - low).max() + 1e-9
    limits = np.quantile(gaussians.scales[sample].max(1), _SIZE_CLASSES)
    corner = (low + high - span) / 2
    return np.argsort(_morton_keys(gaussians.means, gaussians.scales, corner, span, limits))


@kernel
def _morton_keys(
    means: np.ndarray, scales: np.ndarray, corner: np.ndarray, span: float, limits: np.ndarray
) -> np.ndarray:
    keys = np.empty(len(means), np.int64)
    for i in range(len(means)):
        size = max(scales[i, 0], scales[i, 1], scales[i, 2])
        key = ((size > limits[0]) + (size > limits[1])) << 60
        for axis in range(3):
            bits = int(min(max((means[i, axis] - corner[axis]) / span, 0.0), 1.0) * 0xFFFFF)
            bits = (bits | bits << 32) & 0x1F00000000FFFF
            bits = (bits | bits << 16) & 0x1F0000FF0000FF
            bits = (bits | bits << 8) & 0x100F00F00F00F00F
            bits = (bits | bits << 4) & 0x10C30C30C30C30C3
            key |= ((bits | bits << 2) & 0x1249249249249249) << axis
        keys[i] = key
    return keys


@kernel
def _fill(
    order: np.ndarray,
    means: np.ndarray,
    scales: np.ndarray,
    quats: np.ndarray,
    opacities: np.ndarray,
    colours: np.ndarray,
    data: np.ndarray,
    bounds: np.ndarray,
) -> None:
    axes = np.empty((3, 3))
    for chunk in range(len(data)):
        reach = 0.0
        for lane in range(CHUNK):
            place = chunk * CHUNK + lane
            i = order[min(place, len(order) - 1)]
            w, x, y, z = quats[i, 0], quats[i, 1], quats[i, 2], quats[i, 3]
            axes[0, 0], axes[0, 1], axes[0, 2] = 0.5 - y * y - z * z, x * y - w * z, x * z + w * y
            axes[1, 0], axes[1, 1], axes[1, 2] = x * y + w * z, 0.5 - x * x - z * z, y * z - w * x
            axes[2, 0], axes[2, 1], axes[2, 2] = x * z - w * y, y * z + w * x, 0.5 - x * x - y * y
            field = COVARIANCE
            for a in range(3):
                data[chunk, MEAN + a, lane] = means[i, a]
                data[chunk, COLOUR + a, lane] = colours[i, a]
                for b in range(a, 3):
                    total = 0.0
                    for k in range(3):
                        total += 4 * axes[a, k] * axes[b, k] * scales[i, k] ** 2
                    data[chunk, field, lane] = total
                    field += 1
            # The last chunk is filled up with invisible copies.
            level = np.log2(min(max(opacities[i], 1e-9), 0.999)) if place < len(order) else -99.0
            data[chunk, LOG2_OPACITY, lane] = level
            sigmas = np.sqrt(max(level - FAINTEST, 0.0) * 2 * np.log(2))
            reach = max(
                reach, sigmas * max(abs(scales[i, 0]), abs(scales[i, 1]), abs(scales[i, 2]))
            )
        for a in range(3):
            low, high = data[chunk, MEAN + a].min(), data[chunk, MEAN + a].max()
            bounds[chunk, a], bounds[chunk, 3 + a] = (low + high) / 2, (high - low) / 2
        bounds[chunk, 6] = reach
