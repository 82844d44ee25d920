"""The pixels of one strip while it is being drawn, and compositing onto them.

A block is 4x4 pixels, one vector. A tile is 8x8 blocks, so one 64-bit word can say which of its
blocks still let light through, and another which of them a splat touches.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from focal_ros.runtime.lanes import (
    WIDTH,
    bits_less,
    exp2,
    inline,
    kernel,
    load,
    prefetch,
    store,
    where_less,
)
from focal_ros.splats.cpu.chunks import FAINTEST

TILE = 32
RED, GREEN, BLUE, LIGHT, SURFACE, PLANES = 0, 16, 32, 48, 64, 80
"""Offsets within a block. `LIGHT` is transmittance; `SURFACE` the splat that took it below half."""

U, V, XX, XY, YY, LEVEL, BOUND, DEPTH, R, G, B, INDEX = range(12)
LEFT, RIGHT, TOP, BOTTOM = range(12, 16)
"""Columns of a projected splat. Its log2 alpha is `LEVEL` minus the quadratic form `XX, XY, YY`;
it misses a block whose centre has a form above `BOUND`. The last four are its range of blocks."""

OPAQUE = 1 / 255
"""A block is finished when no pixel passes more light than this."""

_LANE = np.arange(WIDTH)
_OFFSETS = np.concatenate(
    [_LANE % 4, _LANE // 4, _LANE % 8 * 4 + 1.5, _LANE // 8 * 4 + 1.5]
).astype(np.float32)
_U64 = np.uint64  # Masks are unsigned throughout: signed overflow is undefined in numba.
_EVERY_ROW = _U64(0x0101010101010101)


@inline
def blocks_within(left: int, right: int, top: int, bottom: int) -> np.uint64:
    """Mark a tile's blocks in an inclusive range, which must overlap the tile."""
    columns = _U64((2 << min(right, 7)) - (1 << max(left, 0)))
    rows = (_U64(256) << _U64(8 * min(bottom, 7))) - (_U64(1) << _U64(8 * max(top, 0)))
    return columns * _EVERY_ROW & rows


@inline
def shows(open_blocks: np.ndarray, left: int, right: int, top: int, bottom: int) -> bool:
    """Tell whether any block in an inclusive range is still open."""
    found = _U64(0)
    for y in range(top >> 3, (bottom >> 3) + 1):
        for x in range(left >> 3, (right >> 3) + 1):
            inside = blocks_within(left - 8 * x, right - 8 * x, top - 8 * y, bottom - 8 * y)
            found |= open_blocks[np.uintp(y), np.uintp(x)] & inside
    return bool(found)


@kernel
def clear(canvas: np.ndarray, open_blocks: np.ndarray, width: int, height: int) -> None:
    """Let all light through, and open the blocks that hold pixels."""
    for block in range(open_blocks.size * 64):
        for plane in (RED, GREEN, BLUE, SURFACE):
            store(canvas, block * PLANES + plane, 0)
        store(canvas, block * PLANES + LIGHT, 1)
    for y, x in np.ndindex(open_blocks.shape):
        open_blocks[y, x] = blocks_within(0, (width - 1) // 4 - 8 * x, 0, (height - 1) // 4 - 8 * y)


@kernel
def composite(
    canvas: np.ndarray,
    open_blocks: np.ndarray,
    splats: np.ndarray,
    ends: np.ndarray,
    members: np.ndarray,
) -> None:
    """Blend each tile's splats, `members[ends[tile - 1]:ends[tile]]`, from front to back."""
    pixel_x, pixel_y = load(_OFFSETS, 0), load(_OFFSETS, 16)
    centre_x, centre_y = load(_OFFSETS, 32), load(_OFFSETS, 48)
    for y, x in np.ndindex(open_blocks.shape):
        tile, still_open = y * open_blocks.shape[1] + x, open_blocks[y, x]
        for member in range(ends[tile - 1] if tile else 0, ends[tile]):
            if not still_open:
                break
            prefetch(splats, members[np.uintp(member + 8)] * 16)
            s = np.uintp(members[np.uintp(member)])
            left, right = int(splats[s, LEFT]) - 8 * x, int(splats[s, RIGHT]) - 8 * x
            top, bottom = int(splats[s, TOP]) - 8 * y, int(splats[s, BOTTOM]) - 8 * y
            touched = blocks_within(left, right, top, bottom) & still_open
            if not touched:
                continue
            u, v = splats[s, U] - np.float32(TILE * x), splats[s, V] - np.float32(TILE * y)
            xx, xy, yy, level = splats[s, XX], splats[s, XY], splats[s, YY], splats[s, LEVEL]
            red, green, blue, index = splats[s, R], splats[s, G], splats[s, B], splats[s, INDEX]

            dx, near = centre_x - u, _U64(0)
            for pair in range(4):
                dy = centre_y - (v - np.float32(8 * pair))
                form = dx * (dx * xx + dy * xy) + dy * dy * yy
                near |= _U64(bits_less(form, splats[s, BOUND])) << _U64(16 * pair)
            touched &= near

            from_u, from_v = pixel_x - u, pixel_y - v
            while touched:
                block = np.intp(trailing_zeros(touched))
                touched &= touched - _U64(1)
                dx, dy = from_u + np.float32((block & 7) * 4), from_v + np.float32((block >> 3) * 4)
                power = level - dy * dy * yy - dx * (dx * xx + dy * xy)
                at = (tile * 64 + block) * PLANES
                light = load(canvas, at + LIGHT)
                weight = where_less(FAINTEST, power, exp2(power), 0) * light
                store(canvas, at + RED, load(canvas, at + RED) + weight * red)
                store(canvas, at + GREEN, load(canvas, at + GREEN) + weight * green)
                store(canvas, at + BLUE, load(canvas, at + BLUE) + weight * blue)
                store(
                    canvas, at + SURFACE, where_less(0.5, light, index, load(canvas, at + SURFACE))
                )
                light = light - weight
                store(canvas, at + LIGHT, light)
                still_open &= ~(_U64(bits_less(OPAQUE, light) == 0) << _U64(block))
        open_blocks[y, x] = still_open


@inline
def pixel_offset(tiles_across: int, row: int, column: int) -> int:
    """Return where a pixel's `RED` lies in the canvas."""
    block = ((row >> 5) * tiles_across + (column >> 5)) * 64 + (row & 28) * 2 + (column >> 2 & 7)
    return block * PLANES + (row & 3) * 4 + (column & 3)


@kernel
def write_rgb(
    canvas: np.ndarray, open_blocks: np.ndarray, background: np.ndarray, rgb: np.ndarray
) -> None:
    """Add the background and write the strip as `uint8` rows."""
    for block in range(open_blocks.size * 64):
        light = load(canvas, block * PLANES + LIGHT)
        for channel in range(3):
            at = block * PLANES + channel * WIDTH
            value = (load(canvas, at) + light * background[channel]) * 255 + 0.5
            store(canvas, at, where_less(value, 255, value, 255))
    for row in range(rgb.shape[0]):
        for column in range(rgb.shape[1]):
            at = pixel_offset(open_blocks.shape[1], row, column)
            for channel in range(3):
                rgb[row, column, channel] = np.int32(canvas[np.uintp(at + channel * WIDTH)])
