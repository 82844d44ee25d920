"""Rounds rows to bytes, and multiplies them by a packed matrix."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic

from focal_ros.runtime import lanes
from focal_ros.runtime.int8.layout import GROUP, PANEL, Packed
from focal_ros.runtime.int8.support import instructions
from focal_ros.runtime.lanes import WIDTH, Emitted, call, inline, kernel, load, splat, store

ROWS = 5
"""Rows that are multiplied together. Buffers are padded to a multiple of it."""

_LEVELS = 127 if instructions() == "avx2" else 255
"""AVX2 adds pairs of products in 16 bits, which 8-bit inputs would overflow."""

_LANES, _VECTORS = (16, 4) if instructions() == "avx512vnni" else (8, 2)
"""`ROWS` by `_VECTORS` sums of `_LANES` each fit the registers."""

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_INTS, _FLOATS = ir.VectorType(_I32, _LANES), ir.VectorType(ir.FloatType(), _LANES)


class Rounded(NamedTuple):
    """A value is `least + step * code`."""

    codes: np.ndarray
    """`uint8`, (groups, rows, GROUP)."""
    ranges: np.ndarray
    """(groups, rows, 2): the step and the least."""


def rounded_rows(rows: int, columns: int) -> Rounded:
    """Allocate."""
    shape = (columns // GROUP, rows)
    return Rounded(lanes.aligned((*shape, GROUP), np.uint8), np.zeros((*shape, 2), np.float32))


@inline
def round_group(
    values: np.ndarray, start: int, gap: int, into: Rounded, group: int, row: int
) -> None:
    """Round one group, whose two panels lie `gap` apart."""
    low = high = load(values, start)
    for offset in range(0, PANEL, WIDTH):
        a, b = load(values, start + offset), load(values, start + gap + offset)
        low, high = lanes.least(low, lanes.least(a, b)), lanes.most(high, lanes.most(a, b))
    least = lanes.smallest(low)
    step = max(lanes.largest(high) - least, np.float32(1e-12)) * np.float32(1 / _LEVELS)
    into.ranges[group, row, 0], into.ranges[group, row, 1] = step, least
    scale, at = np.float32(1) / step, (group * into.codes.shape[1] + row) * GROUP
    for half in range(2):
        for offset in range(0, PANEL, WIDTH):
            code = (load(values, start + half * gap + offset) - least) * scale + 0.5
            lanes.store_bytes(into.codes, at + half * PANEL + offset, code)


@kernel
def product(
    model: Packed, matrix: int, panel: int, inputs: Rounded, rows: int, out: np.ndarray, start: int
) -> None:
    """Write one panel of outputs, (rows, PANEL), at a flat index."""
    groups, rows = model.matrices[matrix, 2], -(-rows // ROWS) * ROWS
    (codes, ranges), weights, weight_ranges = inputs, model.weights, model.ranges
    bias = model.matrices[matrix, 1] + panel * PANEL
    for row in range(rows):
        for offset in range(0, PANEL, WIDTH):
            store(out, start + row * PANEL + offset, load(model.biases, bias + offset))
    # The next tile is fetched from memory bit by bit, while this one is in use.
    stride = min(-(-4 * PANEL * ROWS // rows), 64)
    for group in range(groups):
        tile = model.matrices[matrix, 0] + panel * groups + group
        for row in range(0, rows, ROWS):
            ahead = (tile + 1) * GROUP * PANEL + row // ROWS * stride * (GROUP // 4)
            first, to = group * codes.shape[1] + row, start + row * PANEL
            _add_tile(codes, ranges, weights, weight_ranges, out, first, tile, to, ahead, stride)


def _add_products(
    builder: ir.IRBuilder, sums: ir.Value, codes: ir.Value, weights: ir.Value
) -> ir.Value:
    """Add to each lane the products of its four unsigned codes and four signed weights."""
    if instructions() != "avx2":
        name = f"llvm.x86.avx512.vpdpbusd.{32 * _LANES}"
        return call(builder, name, _INTS, sums, codes, weights)
    bytes_, words = ir.VectorType(ir.IntType(8), 32), ir.VectorType(ir.IntType(16), 16)
    both = (builder.bitcast(each, bytes_) for each in (codes, weights))
    pairs = call(builder, "llvm.x86.avx2.pmadd.ub.sw", words, *both)
    return builder.add(sums, call(builder, "llvm.x86.avx2.pmadd.wd", _INTS, pairs, words(1)))


def _emit_tile(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> None:
    codes, code_ranges, weights, weight_ranges, out = (
        context.make_array(kind)(context, builder, array).data
        for kind, array in zip(signature.args[:5], args, strict=False)
    )
    row, tile, start, ahead, stride = args[5:]

    def at(base: ir.Value, kind: ir.Type, offset: int, *terms: tuple[ir.Value, int]) -> ir.Value:
        for value, factor in ((_I64(offset), 1), *terms):
            base = builder.gep(base, [builder.mul(value, _I64(factor))])
        return builder.bitcast(base, kind.as_pointer())

    def read(base: ir.Value, kind: ir.Type, offset: int, *terms: tuple[ir.Value, int]) -> ir.Value:
        return builder.load(at(base, kind, offset, *terms), align=4, typ=kind)

    def add_product(a: ir.Value, b: ir.Value, c: ir.Value) -> ir.Value:
        return call(builder, f"llvm.fmuladd.v{_LANES}f32", _FLOATS, a, b, c)

    for first in range(0, PANEL, _VECTORS * _LANES):
        columns = range(first, first + _VECTORS * _LANES, _LANES)
        sums = {
            (r, c): cgutils.alloca_once_value(builder, _INTS(None))
            for r in range(ROWS)
            for c in columns
        }
        with cgutils.for_range(builder, _I64(GROUP // 4)) as loop:
            place = ((tile, GROUP * PANEL), (loop.index, 4 * PANEL))
            loaded = {c: read(weights, _INTS, 4 * c, *place) for c in columns}
            if not first:
                coming = at(weights, _I32, 0, (ahead, 1), (builder.mul(loop.index, stride), 1))
                call(builder, "llvm.prefetch.p0", ir.VoidType(), coming, *map(_I32, (0, 3, 1)))
            for r in range(ROWS):
                four = read(codes, _I32, r * GROUP, (row, GROUP), (loop.index, 4))
                four = splat(builder, four, _LANES)
                for c in columns:
                    before = builder.load(sums[r, c])
                    builder.store(_add_products(builder, before, four, loaded[c]), sums[r, c])
        for c in columns:
            step, total = (
                read(weight_ranges, _FLOATS, c + k, (tile, 2 * PANEL)) for k in (0, PANEL)
            )
            for r in range(ROWS):
                row_step, least = (
                    splat(builder, read(code_ranges, ir.FloatType(), 2 * r + k, (row, 2)), _LANES)
                    for k in (0, 1)
                )
                exact = builder.fmul(builder.sitofp(builder.load(sums[r, c]), _FLOATS), step)
                before = add_product(least, total, read(out, _FLOATS, r * PANEL + c, (start, 1)))
                target = at(out, _FLOATS, r * PANEL + c, (start, 1))
                builder.store(add_product(exact, row_step, before), target, align=4)


@intrinsic
def _add_tile(
    _: object,
    codes: types.Type,
    code_ranges: types.Type,
    weights: types.Type,
    weight_ranges: types.Type,
    out: types.Type,
    row: types.Type,
    tile: types.Type,
    start: types.Type,
    ahead: types.Type,
    stride: types.Type,
) -> Emitted:
    """Add the product of `ROWS` rows and one tile to `out`."""
    arrays = (codes, code_ranges, weights, weight_ranges, out)
    return types.void(*arrays, *5 * [types.intp]), _emit_tile
