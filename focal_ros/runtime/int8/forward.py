"""One forward pass, as a list of tasks that any number of threads work through in order."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic

from focal_ros.runtime.int8.layers import attend, gelu, layer_norm
from focal_ros.runtime.int8.layout import CLASS_TOKEN, GROUP, PANEL, POOLED, WORDS, Packed
from focal_ros.runtime.int8.products import ROWS, Rounded, product, round_group, rounded_rows
from focal_ros.runtime.int8.rotation import rotate_group
from focal_ros.runtime.lanes import WIDTH, Emitted, aligned, call, inline, kernel, load, store

_CUT, _EMBED, _NORM, _ATTEND, _MIX, _NORM_AGAIN, _WIDEN, _NARROW, _READ = range(9)
_ROWS_A_TASK = 10
_TAKEN, _DONE = 0, 16
_PATIENT_SPINS = 15_000


class Job(NamedTuple):
    """A few pictures or sentences, with their buffers. A row is a token of one of them."""

    pixels: np.ndarray
    """`uint8`, (pictures, H, 3 W). Sentences have no pixels, and start in `tokens`."""
    levels: np.ndarray
    """What normalises a patch's row of pixels: (2, 3 side), factors and then offsets."""
    norms: np.ndarray
    """(layers, 2 width)."""
    stages: np.ndarray
    """Each one's kind, block, first task, and the task after its last."""
    counters: np.ndarray
    tokens: np.ndarray
    attended: np.ndarray
    narrow: Rounded
    wide: Rounded
    middle: np.ndarray
    pooled: np.ndarray


def new_job(
    model: Packed,
    inputs: np.ndarray,
    levels: np.ndarray,
    norms: np.ndarray,
    middle: np.ndarray,
    pooled: np.ndarray,
) -> Job:
    """Allocate the buffers, and list the stages. `inputs` are pictures, or embedded words."""
    (count, width), words = model.positions.shape, model.constants[4] == WORDS
    rows = -(-len(inputs) * count // ROWS) * ROWS
    blocks, hidden, tokens = len(model.matrices) // 4, model.matrices[-1, 2], aligned((rows, width))
    if words:
        tokens[: len(inputs) * count] = (inputs + model.positions).reshape(-1, width)
        pixels = np.empty((len(inputs), 0, 0), np.uint8)
    else:
        pixels = inputs.reshape(*inputs.shape[:2], -1)
    return Job(
        pixels,
        levels,
        norms.reshape(-1, 2 * width),
        _stages(len(inputs), count, blocks, width // GROUP, hidden, words),
        np.zeros(2 * _DONE, np.int64),
        tokens,
        aligned((rows, width)),
        rounded_rows(rows, width),
        rounded_rows(rows, GROUP * model.matrices[:, 2].max()),
        middle,
        pooled,
    )


def spare_size(model: Packed, pictures: int) -> int:
    """Count the floats that each thread needs to itself."""
    count = len(model.positions)
    return int(
        PANEL * (4 * (pictures * count + ROWS) + 2 * (count + PANEL))
        + GROUP * model.matrices[:, 2].max()
    )


@functools.cache
def _stages(
    pictures: int, count: int, blocks: int, groups: int, hidden: int, words: bool
) -> np.ndarray:
    by_rows = -(-pictures * count // _ROWS_A_TASK)
    stages = [] if words else [(_CUT, 0, by_rows), (_EMBED, 0, 2 * groups)]
    for block in range(blocks):
        tasks = (by_rows, groups, 2 * groups, by_rows, hidden, 2 * groups)
        stages += [(_NORM + kind, block, each) for kind, each in enumerate(tasks)]
    kinds, block_of, tasks = np.array([*stages, (_READ, blocks - 1, pictures)]).T
    return np.column_stack([kinds, block_of, np.cumsum(tasks) - tasks, np.cumsum(tasks)])


@kernel
def work(model: Packed, job: Job, spare: np.ndarray) -> None:
    """Take tasks until none is left. A thread that comes late, or never, holds nothing up."""
    stage = 0
    while True:
        task = _add(job.counters, _TAKEN, 1)
        if task >= job.stages[-1, 3]:
            return
        while task >= job.stages[stage, 3]:
            stage += 1
        kind, block, first, _ = job.stages[stage]
        wait(job.counters, first)
        _do(model, job, kind, block, task - first, spare)
        _add(job.counters, _DONE, 1)


@kernel
def wait(counters: np.ndarray, tasks: int) -> None:
    """Wait until so many tasks are done.

    Giving the core away costs a whole time slice, so that comes only after longer than a task
    takes: by then the thread that has the task must be waiting for a core itself.
    """
    spins = 0
    while _add(counters, _DONE, 0) < tasks:
        spins += 1
        if spins < _PATIENT_SPINS:
            _pause()
        else:
            _give_way()


@kernel
def _do(model: Packed, job: Job, kind: int, block: int, task: int, spare: np.ndarray) -> None:
    pictures, count, epsilon = len(job.pixels), len(model.positions), model.constants[1]
    last = block == len(model.matrices) // 4 - 1
    class_token, pooling = int(model.constants[4] == CLASS_TOKEN), model.constants[4] == POOLED
    # Only the first token is read at the end, so the last block drops the others after attention.
    kept = 1 if last and kind >= _ATTEND else count
    rows, matrix = pictures * kept, len(model.matrices) % 4 + 4 * block
    some_rows = range(task * _ROWS_A_TASK, min((task + 1) * _ROWS_A_TASK, rows))
    if kind == _CUT:
        for row in some_rows:
            _cut_patch(job, row // count, row % count - class_token, spare)
            _round_row(spare, model.matrices[0, 2], job.wide, row, False)
    elif kind == _EMBED:
        product(model, 0, task, job.wide, rows, spare, 0)
        for row in range(rows):
            _add_panel(spare, row, task, model.positions, row % count, job.tokens)
    elif kind in (_NORM, _NORM_AGAIN):
        again = int(kind == _NORM_AGAIN)
        for row in some_rows:
            values = (job.attended if again else job.tokens)[row]
            if class_token and not again and block == 0:
                layer_norm(values, job.norms[0], epsilon, values)
            if class_token and not again and block == len(model.matrices) // 8 and row % count:
                kept_for_others = job.middle[row // count, row % count - 1]
                for at in range(0, len(values), WIDTH):
                    store(kept_for_others, at, load(values, at))
            layer_norm(values, job.norms[class_token + 2 * block + again], epsilon, spare)
            _round_row(spare, len(job.narrow.codes), job.narrow, row, not class_token)
    elif kind == _ATTEND:
        _two_heads(model, job, matrix, task, kept, spare)
    elif kind == _MIX:
        product(model, matrix + 1, task, job.wide, rows, spare, 0)
        for row in range(rows):
            if last and pooling:
                for at in range(0, PANEL, WIDTH):
                    store(job.attended[row], task * PANEL + at, load(spare, row * PANEL + at))
            else:
                _add_panel(spare, row, task, job.tokens, row * (count // kept), job.attended)
    elif kind == _WIDEN:
        gap = (rows + ROWS) * PANEL
        for half in range(2):
            product(model, matrix + 2, 2 * task + half, job.narrow, rows, spare, half * gap)
            gelu(spare[half * gap :], rows * PANEL, model.constants[2], model.constants[3])
        for row in range(rows):
            if not class_token:
                rotate_group(spare, row * PANEL, gap)
            round_group(spare, row * PANEL, gap, job.wide, task, row)
    elif kind == _NARROW:
        product(model, matrix + 3, task, job.wide, rows, spare, 0)
        for row in range(rows):
            _add_panel(spare, row, task, job.attended, row, job.tokens)
    elif pooling:
        for at in range(0, job.tokens.shape[1], WIDTH):
            store(job.pooled[task], at, load(job.tokens[task], at))
    else:
        layer_norm(job.tokens[task], job.norms[-1], epsilon, job.pooled[task])


@kernel
def _cut_patch(job: Job, picture: int, patch: int, out: np.ndarray) -> None:
    """Write a patch's normalised pixels; zeros for the class token, which is patch -1."""
    factors, offsets = job.levels[0], job.levels[1]
    length = len(factors)
    side, across = length // 3, job.pixels.shape[2] // length
    if patch < 0:
        out[: side * length] = 0
        return
    for y in range(side):
        line = job.pixels[picture, patch // across * side + y, patch % across * length :]
        into = out[y * length :]
        for x in range(length):
            into[x] = np.float32(line[x]) * factors[x] + offsets[x]


@kernel
def _round_row(values: np.ndarray, groups: int, into: Rounded, row: int, rotate: bool) -> None:
    for group in range(groups):
        if rotate:
            rotate_group(values, group * GROUP, PANEL)
        round_group(values, group * GROUP, PANEL, into, group, row)


@inline
def _add_panel(
    values: np.ndarray, row: int, panel: int, residual: np.ndarray, source: int, out: np.ndarray
) -> None:
    width = out.shape[1]
    for at in range(0, PANEL, WIDTH):
        before = load(residual, source * width + panel * PANEL + at)
        store(out, row * width + panel * PANEL + at, before + load(values, row * PANEL + at))


@kernel
def _two_heads(
    model: Packed, job: Job, matrix: int, group: int, kept: int, spare: np.ndarray
) -> None:
    pictures, (count, width) = len(job.pixels), model.positions.shape
    gap = (pictures * count + ROWS) * PANEL
    for half in range(2):
        for part, start in enumerate((half * gap, 2 * gap, 3 * gap)):
            panel = part * width // PANEL + 2 * group + half
            product(model, matrix, panel, job.narrow, pictures * count, spare, start)
        for at in range(0, pictures * count * PANEL, count * PANEL):
            keys, values = spare[2 * gap + at :], spare[3 * gap + at :]
            attend(spare[half * gap + at :], keys, values, count, kept, spare[4 * gap :])
    for row in range(pictures * kept):
        start = row * (count // kept) * PANEL
        if model.constants[4] != CLASS_TOKEN:
            rotate_group(spare, start, gap)
        round_group(spare, start, gap, job.wide, group, row)


@intrinsic
def _add(_: object, counters: types.Type, index: types.Type, amount: types.Type) -> Emitted:
    """Add atomically, and return the value before."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        return builder.atomic_rmw("add", builder.gep(data, [args[1]]), args[2], "seq_cst")

    return types.int64(counters, types.intp, types.int64), generate


@intrinsic
def _give_way(_: object) -> Emitted:
    return types.int32(), lambda _, builder, *__: call(builder, "sched_yield", ir.IntType(32))


@intrinsic
def _pause(_: object) -> Emitted:
    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> None:
        call(builder, "llvm.x86.sse2.pause", ir.VoidType())

    return types.void(), generate
