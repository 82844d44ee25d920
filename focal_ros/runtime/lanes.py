"""A numba value of 16 floats, so that the inner loops are vector code on every CPU.

LLVM maps it to one AVX-512 register, two of AVX2 or four of NEON. Arithmetic operators accept any
mix of lanes and scalars. Nothing here checks bounds.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.caching import FunctionCache
from numba.core.datamodel import DataModelManager
from numba.core.typing import Signature
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 16
_I32 = ir.IntType(32)
_FLOATS, _INTS = ir.VectorType(ir.FloatType(), WIDTH), ir.VectorType(_I32, WIDTH)

Lanes = Any
"""Lanes or a scalar, in annotations. Only numba knows the type."""

Emitted = tuple[Signature, Callable[..., ir.Value | None]]
"""What defines an intrinsic: its signature, and the function that emits its code."""

inline = njit(inline="always", error_model="numpy")


class _MendingCache(FunctionCache):
    """numba's own fails on every start once one of its files is cut short."""

    def load_overload(self, signature: object, context: BaseContext) -> object:
        try:
            return super().load_overload(signature, context)
        except Exception:
            self.flush()
            return None


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function on its first call, and keep the code on disk."""
    compiled = njit(nogil=True, error_model="numpy", fastmath={"contract"})(function)
    compiled._cache = _MendingCache(function)
    return compiled


def aligned(shape: tuple[int, ...], dtype: type = np.float32) -> np.ndarray:
    """Allocate on a cache line; vector loads that straddle two cost double."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    spare = np.empty(size + 64, np.uint8)
    return spare[-spare.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("lanes")


_LANES = _Lanes()


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, front_type: types.Type) -> None:
        super().__init__(manager, front_type, _FLOATS)


def _widen(
    context: BaseContext, builder: ir.IRBuilder, value: ir.Value, kind: types.Type
) -> ir.Value:
    if kind == _LANES:
        return value
    return splat(builder, context.cast(builder, value, kind, types.float32), WIDTH)


def splat(builder: ir.IRBuilder, scalar: ir.Value, count: int) -> ir.Value:
    """Emit a vector of `count` copies."""
    first = builder.insert_element(ir.VectorType(scalar.type, count)(None), scalar, _I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_I32, count)(None))


def _emitting(emit: Callable[..., ir.Value], result: types.Type, *kinds: types.Type) -> Emitted:
    """Return the signature and code of an intrinsic whose arguments all become lanes."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        pairs = zip(args, signature.args, strict=True)
        return emit(builder, *(_widen(context, builder, *pair) for pair in pairs))

    return result(*kinds), generate


def call(builder: ir.IRBuilder, name: str, result: ir.Type, *args: ir.Value) -> ir.Value:
    """Emit a call of an LLVM intrinsic or a C function."""
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def _define_operator(symbol: Callable[..., object], instruction: str) -> None:
    @intrinsic
    def apply(_: object, a: types.Type, b: types.Type) -> Emitted:
        return _emitting(
            lambda builder, x, y: getattr(builder, instruction)(x, y, flags=["contract"]),
            _LANES,
            a,
            b,
        )

    overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if _LANES in (a, b) else None)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


@intrinsic
def where_less(
    _: object, a: types.Type, b: types.Type, then: types.Type, otherwise: types.Type
) -> Emitted:
    """Take `then` in the lanes where a < b, and `otherwise` elsewhere, NaN included."""
    return _emitting(
        lambda builder, x, y, p, q: builder.select(builder.fcmp_ordered("<", x, y), p, q),
        *(_LANES, a, b, then, otherwise),
    )


@intrinsic
def bits_less(_: object, a: types.Type, b: types.Type) -> Emitted:
    """Return an integer with bit i set if a < b in lane i."""

    def emit(builder: ir.IRBuilder, x: ir.Value, y: ir.Value) -> ir.Value:
        bits = builder.bitcast(builder.fcmp_ordered("<", x, y), ir.IntType(WIDTH))
        return builder.zext(bits, ir.IntType(64))

    return _emitting(emit, types.int64, a, b)


@intrinsic
def sqrt(_: object, a: types.Type) -> Emitted:
    """Take square roots."""
    return _emitting(lambda builder, x: call(builder, "llvm.sqrt.v16f32", _FLOATS, x), _LANES, a)


@intrinsic
def floor(_: object, a: types.Type) -> Emitted:
    """Round down."""
    return _emitting(lambda builder, x: call(builder, "llvm.floor.v16f32", _FLOATS, x), _LANES, a)


@intrinsic
def exp2(_: object, a: types.Type) -> Emitted:
    """Raise 2 to powers between -100 and 100, to one part in 10,000."""

    def emit(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
        rounder = _FLOATS(1.5 * 2**23)  # Adding it leaves the nearest integer in the low bits.
        whole = builder.fadd(x, rounder)
        part, power = builder.fsub(x, builder.fsub(whole, rounder)), _FLOATS(0.0551716648)
        for term in (0.2426111251, 0.6932609677, 0.9999280572):
            power = call(builder, "llvm.fmuladd.v16f32", _FLOATS, power, part, _FLOATS(term))
        exponent = builder.shl(builder.bitcast(whole, _INTS), _INTS(23))
        return builder.bitcast(builder.add(builder.bitcast(power, _INTS), exponent), _FLOATS)

    return _emitting(emit, _LANES, a)


def _reduction(name: str, *start: ir.Value) -> Callable[..., Lanes]:
    def emit(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
        result = call(builder, f"llvm.vector.reduce.{name}.v16f32", ir.FloatType(), *start, x)
        result.fastmath.add("fast")
        return result

    def reduce(_: object, a: types.Type) -> Emitted:
        return _emitting(emit, types.float32, a)

    return intrinsic(reduce)


total = _reduction("fadd", ir.FloatType()(0))
smallest, largest = _reduction("fmin"), _reduction("fmax")


@intrinsic
def indices(_: object) -> Emitted:
    """Return 0, 1, ... 15."""
    return _LANES(), lambda *_: _FLOATS(list(range(WIDTH)))


def _address(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), _FLOATS.as_pointer())


@intrinsic
def load(_: object, array: types.Type, start: types.Type) -> Emitted:
    """Read 16 values of a contiguous `float32` array, from a flat index."""
    return _LANES(array, types.intp), lambda *given: given[1].load(
        _address(*given), align=4, typ=_FLOATS
    )


@intrinsic
def store(_: object, array: types.Type, start: types.Type, value: types.Type) -> Emitted:
    """Write lanes, or 16 copies of a scalar, at a flat index."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> None:
        lanes = _widen(context, builder, args[2], signature.args[2])
        builder.store(lanes, _address(context, builder, signature, args), align=4)

    return types.void(array, types.intp, value), generate


@intrinsic
def store_bytes(_: object, array: types.Type, start: types.Type, value: types.Type) -> Emitted:
    """Write lanes from 0 to under 256, rounded down, at a flat index of a `uint8` array."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> None:
        kind = ir.VectorType(ir.IntType(8), WIDTH)
        address = builder.bitcast(_address(context, builder, signature, args), kind.as_pointer())
        builder.store(builder.trunc(builder.fptosi(args[2], _INTS), kind), address, align=1)

    return types.void(array, types.intp, value), generate


@intrinsic
def prefetch(_: object, array: types.Type, start: types.Type) -> Emitted:
    """Start loading the cache line at a flat index."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> None:
        address = _address(context, builder, signature, args)
        call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _I32(0), _I32(3), _I32(1))

    return types.void(array, types.intp), generate


@inline
def least(a: Lanes, b: Lanes) -> Lanes:
    """Take the smaller of each pair."""
    return where_less(a, b, a, b)


@inline
def most(a: Lanes, b: Lanes) -> Lanes:
    """Take the larger of each pair."""
    return where_less(b, a, a, b)
