"""The parts of a transformer that stay in floating point."""

import numpy as np

from focal_ros.runtime import lanes
from focal_ros.runtime.int8.layout import PANEL
from focal_ros.runtime.lanes import WIDTH, inline, kernel, load, store

_LOG2_E = 1.4426950409


@kernel
def layer_norm(row: np.ndarray, norm: np.ndarray, epsilon: float, out: np.ndarray) -> None:
    """Normalise `row` into the start of `out`. `norm` holds the scales and then the shifts."""
    width = len(row)
    sums = squares = load(row, 0) * 0
    for at in range(0, width, WIDTH):
        sums = sums + load(row, at)
    mean = lanes.total(sums) / width
    for at in range(0, width, WIDTH):
        squares = squares + (load(row, at) - mean) * (load(row, at) - mean)
    scale = 1 / np.sqrt(lanes.total(squares) / width + epsilon)
    for at in range(0, width, WIDTH):
        store(out, at, (load(row, at) - mean) * scale * load(norm, at) + load(norm, width + at))


@kernel
def gelu(values: np.ndarray, count: int, linear: float, cubic: float) -> None:
    """Replace the first `count` values by `x sigmoid(linear x + cubic x^3)`."""
    a, b = np.float32(-_LOG2_E * linear), np.float32(-_LOG2_E * cubic)
    for at in range(0, count, WIDTH):
        x = load(values, at)
        power = lanes.most(lanes.least(x * (x * x * b + a), 60), -60)
        store(values, at, x / (lanes.exp2(power) + 1))


@inline
def _two_rows(
    left: np.ndarray, at: int, gap: int, right: np.ndarray, count: int, out: np.ndarray, to: int
) -> None:
    """Multiply two rows of `count` by `right`, (count, PANEL). Outputs also lie `gap` apart."""
    a = b = c = d = e = f = g = h = load(right, 0) * 0
    for k in range(count):
        x, y = left[np.uintp(at + k)], left[np.uintp(at + gap + k)]
        p, q = load(right, k * PANEL), load(right, k * PANEL + WIDTH)
        r, s = load(right, k * PANEL + 2 * WIDTH), load(right, k * PANEL + 3 * WIDTH)
        a, b, c, d = a + p * x, b + q * x, c + r * x, d + s * x
        e, f, g, h = e + p * y, f + q * y, g + r * y, h + s * y
    for index, value in enumerate((a, b, c, d, e, f, g, h)):
        store(out, to + index // 4 * gap + index % 4 * WIDTH, value)


@kernel
def attend(
    queries: np.ndarray,
    keys: np.ndarray,
    values: np.ndarray,
    tokens: int,
    asking: int,
    spare: np.ndarray,
) -> None:
    """Replace the first `asking` queries of one head, each `PANEL` wide, by what they attend to."""
    padded = -(-tokens // PANEL) * PANEL
    turned, scores, pair = spare, spare[padded * PANEL :], spare[padded * (PANEL + 2) :]
    for at in range((padded - PANEL) * PANEL, padded * PANEL, WIDTH):
        store(turned, at, 0)
    for token in range(tokens):
        to = token // PANEL * PANEL * PANEL + token % PANEL
        for k in range(PANEL):
            turned[np.uintp(to + k * PANEL)] = keys[np.uintp(token * PANEL + k)]
    for query in range(0, asking, 2):
        rows = min(asking - query, 2)
        for at in range(0, 2 * PANEL, WIDTH):
            asked = load(queries, query * PANEL + at % (rows * PANEL))
            store(pair, at // PANEL * padded + at % PANEL, asked * (_LOG2_E / PANEL**0.5))
        for first in range(0, padded, PANEL):
            _two_rows(pair, 0, padded, turned[first * PANEL :], PANEL, scores, first)
        _softmax(scores, 0, tokens)
        _softmax(scores, padded, tokens)
        _two_rows(scores, 0, padded, values, tokens, pair, 0)
        for at in range(0, rows * PANEL, WIDTH):
            store(queries, query * PANEL + at, load(pair, at // PANEL * padded + at % PANEL))


@inline
def _softmax(scores: np.ndarray, start: int, count: int) -> None:
    """In base 2. It overwrites up to `WIDTH - 1` values after the last."""
    end = start + count
    top = load(scores, start) * 0 + scores[start]
    for at in range(start, end, WIDTH):
        top = lanes.where_less(lanes.indices() + at, end, lanes.most(top, load(scores, at)), top)
    peak, sums = lanes.largest(top), top * 0
    for at in range(start, end, WIDTH):
        weight = lanes.exp2(lanes.most(load(scores, at) - peak, -60))
        weight = lanes.where_less(lanes.indices() + at, end, weight, 0)
        sums = sums + weight
        store(scores, at, weight)
    scale = np.float32(1) / lanes.total(sums)
    for at in range(start, end, WIDTH):
        store(scores, at, load(scores, at) * scale)
