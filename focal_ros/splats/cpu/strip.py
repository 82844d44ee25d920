"""Draws one strip of an image, from near to far, skipping what is already hidden."""

import numpy as np

from focal_ros.runtime.lanes import WIDTH, kernel
from focal_ros.splats.cpu import canvas as c
from focal_ros.splats.cpu.chunks import (
    CHUNK,
    COVARIANCE,
    HARMONICS_COUNT,
    MEAN,
    PART,
    SOURCE,
    Chunks,
)
from focal_ros.splats.cpu.project import View, project, shade, visible_chunks
from focal_ros.splats.views import NEAR

_ROUND = 8192
"""Splats to project before compositing. Fewer finds hidden ones sooner, at more overhead."""

_RADIX_BITS = 11
_BUCKETS = 1 << _RADIX_BITS


@kernel
def draw(
    chunks: Chunks, view: View, canvas: np.ndarray, open_blocks: np.ndarray, splats: np.ndarray
) -> None:
    """Composite the world onto `canvas`, in exact order of depth.

    Chunks are projected in order of their nearest point. After each round, every splat nearer than
    the next chunk is final and is blended; the rest wait.
    """
    c.clear(canvas, open_blocks, view.width, view.height)
    found, nearest = visible_chunks(chunks, view)
    order = _by_depth(_keys(nearest, 0)) & 0xFFFFFFFF
    lanes, waiting = np.empty((16, WIDTH), np.float32), np.empty(0, np.int64)
    count = taken = 0
    while taken < len(order) and open_blocks.any():
        start = count
        while taken < len(order) and count - start < _ROUND + len(waiting) // 2:
            row, before = found[order[taken]], count
            taken += 1
            if c.shows(open_blocks, row[1], row[2], row[3], row[4]):
                count = project(chunks, row[0], view, open_blocks, lanes, splats, count)
                if chunks.table[row[0], HARMONICS_COUNT]:
                    shade(chunks, row[0], view, splats[before:count])
        limit = _keys(nearest[order[taken] :][:1], 0)[0] if taken < len(order) else 2**63 - 1
        keys = np.concatenate((waiting, _keys(splats[start:count, c.DEPTH], start)))
        ready, waiting = _split(keys, limit)
        ends, members = _bin(_by_depth(ready), splats, open_blocks)
        c.composite(canvas, open_blocks, splats, ends, members)


@kernel
def _keys(depths: np.ndarray, first: int) -> np.ndarray:
    """Put each depth above its row number; positive floats sort as their bits do."""
    keys = np.empty(len(depths), np.int64)
    for i in range(len(depths)):
        keys[i] = np.int64(np.float32(depths[i]).view(np.int32)) << 32 | first + i
    return keys


@kernel
def _split(keys: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    below, rest, low, high = np.empty_like(keys), np.empty_like(keys), 0, 0
    for key in keys:
        below[np.uintp(low)] = rest[np.uintp(high)] = key
        low, high = low + (key < limit), high + (key >= limit)
    return below[:low], rest[:high]


@kernel
def _by_depth(keys: np.ndarray) -> np.ndarray:
    """Radix-sort keys by their depth, with only as many passes as its range needs."""
    if len(keys) < 2:
        return keys
    least = keys.min() >> 32 << 32
    span, spare, shift = keys.max() - least, np.empty_like(keys), 32
    while shift < 64 and span >> shift:
        places = np.zeros(_BUCKETS, np.uint32)
        for key in keys:
            places[np.uintp(key - least >> shift & _BUCKETS - 1)] += 1
        total = 0
        for bucket in range(_BUCKETS):
            places[bucket], total = total, total + places[bucket]
        for key in keys:
            digit = np.uintp(key - least >> shift & _BUCKETS - 1)
            spare[places[digit]] = key
            places[digit] += 1
        keys, spare, shift = spare, keys, shift + _RADIX_BITS
    return keys


@kernel
def _bin(
    keys: np.ndarray, splats: np.ndarray, open_blocks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """List the splats of each open tile, keeping their order."""
    across, is_open = open_blocks.shape[1], open_blocks.ravel()
    tiles, ends = np.empty((len(keys), 4), np.uint16), np.zeros(open_blocks.size, np.int64)
    for i in range(len(keys)):
        for side in range(4):
            tiles[i, side] = int(splats[np.uint32(keys[i]), c.LEFT + side]) >> 3
    for i in range(len(keys)):
        for y in range(tiles[i, 2], tiles[i, 3] + 1):
            for tile in range(y * across + tiles[i, 0], y * across + tiles[i, 1] + 1):
                ends[np.uintp(tile)] += is_open[np.uintp(tile)] != 0
    total = 0
    for tile in range(len(ends)):
        ends[tile], total = total, total + ends[tile]
    members = np.empty(total + 8, np.int32)  # Compositing looks 8 ahead, only to prefetch.
    for i in range(len(keys)):
        for y in range(tiles[i, 2], tiles[i, 3] + 1):
            for tile in range(y * across + tiles[i, 0], y * across + tiles[i, 1] + 1):
                if is_open[np.uintp(tile)]:
                    members[np.uintp(ends[np.uintp(tile)])] = keys[i]
                    ends[np.uintp(tile)] += 1
    return ends, members


@kernel
def measure(
    chunks: Chunks,
    view: View,
    canvas: np.ndarray,
    tiles_across: int,
    instances: np.ndarray,
    depth: np.ndarray,
    instance: np.ndarray,
) -> None:
    """Write each pixel's depth and instance, from the Gaussian that made it half opaque.

    The depth is where that Gaussian is densest along the pixel's ray. For a flat Gaussian this is
    its plane, so floors come out level and nothing floats between an edge and what is behind it.
    """
    surfaces, last, part = canvas.view(np.int32), -1, 0
    turned, spread, adjugate, pull = (
        np.empty((3, 3)),
        np.empty((3, 3)),
        np.empty((3, 3)),
        np.empty(3),
    )
    centre, near, far = np.empty(3), 0.0, 0.0
    for row in range(view.height):
        y = (row - view.cy) / view.fy
        for column in range(view.width):
            at = c.pixel_offset(tiles_across, row, column)
            if canvas[np.uintp(at + c.LIGHT)] > 0.5:
                depth[row, column], instance[row, column] = np.nan, 0
                continue
            if surfaces[np.uintp(at + c.SURFACE)] != last:
                last = surfaces[np.uintp(at + c.SURFACE)]
                part, source = (
                    chunks.table[last // CHUNK, PART],
                    chunks.table[last // CHUNK, SOURCE],
                )
                T, g = view.T_optical_file[part], chunks.data[source, :, last % CHUNK]
                s = g[COVARIANCE:]
                for a in range(3):
                    centre[a] = (
                        T[a, 0] * g[MEAN] + T[a, 1] * g[MEAN + 1] + T[a, 2] * g[MEAN + 2] + T[a, 3]
                    )
                    turned[a, 0] = T[a, 0] * s[0] + T[a, 1] * s[1] + T[a, 2] * s[2]
                    turned[a, 1] = T[a, 0] * s[1] + T[a, 1] * s[3] + T[a, 2] * s[4]
                    turned[a, 2] = T[a, 0] * s[2] + T[a, 1] * s[4] + T[a, 2] * s[5]
                for a in range(3):
                    for b in range(3):
                        spread[a, b] = (
                            turned[a, 0] * T[b, 0] + turned[a, 1] * T[b, 1] + turned[a, 2] * T[b, 2]
                        )
                # A little thickness keeps the inverse meaningful for needles and perfect discs.
                thickness = 1e-5 * (spread[0, 0] + spread[1, 1] + spread[2, 2]) + 1e-18
                for a in range(3):
                    spread[a, a] += thickness
                for a in range(3):
                    a1, a2 = (a + 1) % 3, (a + 2) % 3
                    pull[a] = 0
                    for b in range(3):
                        b1, b2 = (b + 1) % 3, (b + 2) % 3
                        adjugate[a, b] = (
                            spread[a1, b1] * spread[a2, b2] - spread[a1, b2] * spread[a2, b1]
                        )
                        pull[a] += adjugate[a, b] * centre[b]
                extent = 3.5 * np.sqrt(spread[2, 2])
                near, far = max(centre[2] - extent, NEAR), centre[2] + extent
            x = (column - view.cx) / view.fx
            along = x * (x * adjugate[0, 0] + 2 * (y * adjugate[0, 1] + adjugate[0, 2]))
            along += y * (y * adjugate[1, 1] + 2 * adjugate[1, 2]) + adjugate[2, 2]
            depth[row, column] = min(max((x * pull[0] + y * pull[1] + pull[2]) / along, near), far)
            instance[row, column] = instances[part]
