"""Spreads an outlier over its group, so that it no longer coarsens the step of all the others.

Inputs and weights are both turned by one Hadamard matrix, which leaves their product as it was.
"""

from collections.abc import Sequence

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic

from focal_ros.runtime.int8.layout import GROUP, PANEL, ROTATION
from focal_ros.runtime.lanes import WIDTH, Emitted, kernel

_FLOATS, _INTS = (ir.VectorType(kind, WIDTH) for kind in (ir.FloatType(), ir.IntType(32)))


@kernel
def rotate_group(values: np.ndarray, start: int, gap: int) -> None:
    """Multiply one group, whose two panels lie `gap` apart, by `ROTATION`."""
    _butterflies(values, start, start + gap)


def _emit(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> None:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    places = [
        builder.bitcast(builder.gep(data, [builder.add(at, at.type(offset))]), _FLOATS.as_pointer())
        for at in args[1:]
        for offset in range(0, PANEL, WIDTH)
    ]
    parts = []
    for place, signs in zip(places, ROTATION[:, 0].reshape(-1, WIDTH).tolist(), strict=True):
        part = builder.fmul(builder.load(place, align=4, typ=_FLOATS), _FLOATS(signs))
        for bit in (1, 2, 4, 8):
            other = builder.shuffle_vector(part, part, _INTS([at ^ bit for at in range(WIDTH)]))
            own = _FLOATS([-1.0 if at & bit else 1.0 for at in range(WIDTH)])
            part = builder.fadd(
                builder.fmul(part, own, flags=["contract"]), other, flags=["contract"]
            )
        parts.append(part)
    for bit in (1, 2, 4):
        parts = [
            (builder.fsub if at & bit else builder.fadd)(parts[at & ~bit], parts[at | bit])
            for at in range(GROUP // WIDTH)
        ]
    for part, place in zip(parts, places, strict=True):
        builder.store(part, place, align=4)


@intrinsic
def _butterflies(_: object, values: types.Type, first: types.Type, second: types.Type) -> Emitted:
    return types.void(values, types.intp, types.intp), _emit
