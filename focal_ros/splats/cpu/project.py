"""Takes chunks from 3D to the image, by the same formulas as gsplat."""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from focal_ros.runtime.lanes import (
    WIDTH,
    Lanes,
    bits_less,
    floor,
    inline,
    kernel,
    least,
    load,
    most,
    sqrt,
    store,
)
from focal_ros.splats.cpu import canvas as c
from focal_ros.splats.cpu.chunks import (
    CHUNK,
    COLOUR,
    COVARIANCE,
    FAINTEST,
    FIELDS,
    HARMONICS_COUNT,
    HARMONICS_START,
    LOG2_OPACITY,
    MEAN,
    PART,
    SOURCE,
    Chunks,
)
from focal_ros.splats.views import NEAR

BLUR = 0.3
"""Variance in square pixels that is added to every splat, as in training."""

_BLUR_REACH = 2.0
_HALF_LOG2E = 0.5 / np.log(2)


class View(NamedTuple):
    """One camera, for a strip of its image."""

    T_optical_file: np.ndarray
    """(parts, 3, 4)."""

    eyes: np.ndarray
    """The camera's position in each part's frame, then that part's scale: (parts, 4)."""

    fx: float
    fy: float
    cx: float
    cy: float
    """Counted from the top of the strip."""

    width: int
    height: int
    slopes: tuple[float, float, float, float]
    """Least and greatest x/z, then y/z, at which the projection is linearised."""


@inline
def _along(T: np.ndarray, a: float, b: float, d: float, box: np.ndarray) -> tuple[float, float]:
    """Return the middle and half-range of a x + b y + d z, in the optical frame, over a box."""
    middle, spread = a * T[0, 3] + b * T[1, 3] + d * T[2, 3], 0.0
    for axis in range(3):
        slope = a * T[0, axis] + b * T[1, axis] + d * T[2, axis]
        middle, spread = middle + slope * box[axis], spread + abs(slope) * box[3 + axis]
    return middle, spread


@inline
def _block_range(
    middle: float, spread: float, near: float, far: float, centre: float, size: int
) -> tuple[int, int]:
    """Bound `centre + (middle +- spread) / z` in blocks, for z from `near` to `far`."""
    low, high = middle - spread, middle + spread
    low = min(low / near, low / far) + centre - _BLUR_REACH
    high = max(high / near, high / far) + centre + _BLUR_REACH
    return int(min(max(low, 0), size + 4)) >> 2, int(np.floor(max(min(high, size - 1), -4))) >> 2


@kernel
def visible_chunks(chunks: Chunks, view: View) -> tuple[np.ndarray, np.ndarray]:
    """Return rows of (chunk, left, right, top, bottom) in blocks, and each one's least depth."""
    found, depths = (
        np.empty((len(chunks.table), 5), np.int32),
        np.empty(len(chunks.table), np.float32),
    )
    count, slopes = 0, view.slopes
    widen_x = view.fx * np.hypot(1, max(-slopes[0], slopes[1]))
    widen_y = view.fy * np.hypot(1, max(-slopes[2], slopes[3]))
    for chunk in range(len(chunks.table)):
        part = chunks.table[chunk, PART]
        T, box = view.T_optical_file[part], chunks.bounds[chunks.table[chunk, SOURCE]]
        z, z_spread = _along(T, 0, 0, 1, box)
        near, far, reach = max(z - z_spread, NEAR), z + z_spread, box[6] * view.eyes[part, 3]
        if far <= NEAR:
            continue
        x, x_spread = _along(T, view.fx, 0, 0, box)
        left, right = _block_range(x, x_spread + reach * widen_x, near, far, view.cx, view.width)
        y, y_spread = _along(T, 0, view.fy, 0, box)
        top, bottom = _block_range(y, y_spread + reach * widen_y, near, far, view.cy, view.height)
        if left <= right and top <= bottom:
            found[count, 0], found[count, 1], found[count, 2] = chunk, left, right
            found[count, 3], found[count, 4], depths[count] = top, bottom, near * 0.99999
            count += 1
    return found[:count], depths[:count]


@inline
def _times_covariance(
    data: np.ndarray, at: int, x: Lanes, y: Lanes, z: Lanes
) -> tuple[Lanes, Lanes, Lanes]:
    xx, xy, xz = load(data, at), load(data, at + CHUNK), load(data, at + 2 * CHUNK)
    yy, yz, zz = load(data, at + 3 * CHUNK), load(data, at + 4 * CHUNK), load(data, at + 5 * CHUNK)
    return xx * x + xy * y + xz * z, xy * x + yy * y + yz * z, xz * x + yz * y + zz * z


@kernel
def project(
    chunks: Chunks,
    chunk: int,
    view: View,
    open_blocks: np.ndarray,
    lanes: np.ndarray,
    splats: np.ndarray,
    count: int,
) -> int:
    """Append the chunk's visible Gaussians to `splats`, and return the new count."""
    part, source, data = chunks.table[chunk, PART], chunks.table[chunk, SOURCE], chunks.data
    T, indices = view.T_optical_file[part], splats.view(np.int32)
    for first in range(0, CHUNK, WIDTH):
        at = source * FIELDS * CHUNK + first
        px, py, pz = load(data, at), load(data, at + CHUNK), load(data, at + 2 * CHUNK)
        z = px * T[2, 0] + py * T[2, 1] + pz * T[2, 2] + T[2, 3]
        inverse = 1 / z
        x = (px * T[0, 0] + py * T[0, 1] + pz * T[0, 2] + T[0, 3]) * inverse
        y = (px * T[1, 0] + py * T[1, 1] + pz * T[1, 2] + T[1, 3]) * inverse
        u, v = x * view.fx + view.cx, y * view.fy + view.cy

        x = least(most(x, view.slopes[0]), view.slopes[1])
        y = least(most(y, view.slopes[2]), view.slopes[3])
        a0, a1, a2 = T[0, 0] - x * T[2, 0], T[0, 1] - x * T[2, 1], T[0, 2] - x * T[2, 2]
        b0, b1, b2 = T[1, 0] - y * T[2, 0], T[1, 1] - y * T[2, 1], T[1, 2] - y * T[2, 2]
        p0, p1, p2 = _times_covariance(data, at + COVARIANCE * CHUNK, a0, a1, a2)
        q0, q1, q2 = _times_covariance(data, at + COVARIANCE * CHUNK, b0, b1, b2)
        zoom_x, zoom_y = inverse * view.fx, inverse * view.fy
        uu = (p0 * a0 + p1 * a1 + p2 * a2) * zoom_x * zoom_x + BLUR
        uv = (p0 * b0 + p1 * b1 + p2 * b2) * zoom_x * zoom_y
        vv = (q0 * b0 + q1 * b1 + q2 * b2) * zoom_y * zoom_y + BLUR
        determinant = uu * vv - uv * uv

        level = load(data, at + LOG2_OPACITY * CHUNK)
        room = level - FAINTEST
        reach_x, reach_y = sqrt(uu * room * (1 / _HALF_LOG2E)), sqrt(vv * room * (1 / _HALF_LOG2E))
        left, right = most(u - reach_x + 1, 0), least(u + reach_x, view.width - 1)
        top, bottom = most(v - reach_y + 1, 0), least(v + reach_y, view.height - 1)
        left, right, top, bottom = floor(left), floor(right), floor(top), floor(bottom)
        kept = bits_less(NEAR, z) & bits_less(0, determinant) & bits_less(0, room)
        kept &= bits_less(left, right + 1) & bits_less(top, bottom + 1) & bits_less(uu * vv, 1e30)
        if not kept:
            continue

        scale = _HALF_LOG2E / determinant
        xx, xy, yy = vv * scale, uv * scale * -2, uu * scale
        bound = sqrt(room) + sqrt(xx + yy + most(xy, 0 - xy)) * 1.5  # Centre to corner of a block.
        values = (u, v, xx, xy, yy, level, bound * bound, z)
        for column in range(len(values)):
            store(lanes, column * WIDTH, values[column])
        edges = (left, right, top, bottom)
        for side in range(4):
            store(lanes, (c.LEFT + side) * WIDTH, floor(edges[side] * 0.25))
        for channel in range(3):
            store(
                lanes, (c.R + channel) * WIDTH, most(load(data, at + (COLOUR + channel) * CHUNK), 0)
            )
        while kept:
            lane = np.uintp(trailing_zeros(kept))
            kept &= kept - 1
            x0, x1 = int(lanes[c.LEFT, lane]), int(lanes[c.RIGHT, lane])
            y0, y1 = int(lanes[c.TOP, lane]), int(lanes[c.BOTTOM, lane])
            if not c.shows(open_blocks, x0, x1, y0, y1):
                continue
            for column in range(16):
                splats[np.uintp(count), column] = lanes[column, lane]
            indices[np.uintp(count), c.INDEX] = chunk * CHUNK + first + np.intp(lane)
            count += 1
    return count


@kernel
def shade(chunks: Chunks, chunk: int, view: View, splats: np.ndarray) -> None:
    """Add view-dependent colour to the splats of one chunk."""
    part, source = chunks.table[chunk, PART], chunks.table[chunk, SOURCE]
    terms, indices = chunks.table[chunk, HARMONICS_COUNT], splats.view(np.int32)
    for s in range(len(splats)):
        lane = indices[s, c.INDEX] % CHUNK
        x = chunks.data[source, MEAN, lane] - view.eyes[part, 0]
        y = chunks.data[source, MEAN + 1, lane] - view.eyes[part, 1]
        z = chunks.data[source, MEAN + 2, lane] - view.eyes[part, 2]
        inverse = 1 / np.sqrt(x * x + y * y + z * z)
        x, y, z = x * inverse, y * inverse, z * inverse
        xx, yy, zz = x * x, y * y, z * z
        basis = (
            *(-0.48860251 * y, 0.48860251 * z, -0.48860251 * x),
            *(1.09254843 * x * y, -1.09254843 * y * z, 0.31539157 * (3 * zz - 1)),
            *(-1.09254843 * x * z, 0.54627422 * (xx - yy)),
            *(-0.59004359 * y * (3 * xx - yy), 2.89061144 * x * y * z),
            *(-0.45704580 * y * (5 * zz - 1), 0.37317633 * z * (5 * zz - 3)),
            *(-0.45704580 * x * (5 * zz - 1), 1.44530572 * z * (xx - yy)),
            -0.59004359 * x * (xx - 3 * yy),
        )
        start = chunks.table[chunk, HARMONICS_START] + lane * terms * 3
        for channel in range(3):
            colour = chunks.data[source, COLOUR + channel, lane]
            for term in range(terms):
                colour += basis[term] * chunks.harmonics[np.uintp(start + 3 * term + channel)]
            splats[s, c.R + channel] = max(colour, 0)
