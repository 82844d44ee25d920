"""A transformer's weights, rounded to bytes and laid out in the order in which they are read."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

GROUP = 128
"""Inputs that share a range."""

PANEL = 64
"""Outputs that are computed together. It is also the width of an attention head."""

ROTATION = functools.reduce(np.kron, 7 * [np.array([[1, 1], [1, -1]], np.float32)])
"""A Hadamard matrix, (GROUP, GROUP), with some rows negated so that it spreads a constant too."""
ROTATION[[(row & row >> 1 & 0b10101).bit_count() % 2 == 1 for row in range(GROUP)]] *= -1

Linear = Sequence[np.ndarray]
"""A weight, (outputs, inputs), and a bias."""


CLASS_TOKEN, POOLED, WORDS = range(3)
"""The kinds of transformer.

`CLASS_TOKEN` is CLIP's ViT. It has a LayerNorm before and after its blocks, and is read at its
class token. It also returns the patch tokens after half of the blocks.

`POOLED` is SigLIP's ViT, which has neither of those LayerNorms nor a class token. Its last block is
the pooling head, whose attention replaces the first token instead of being added to it.

`WORDS` starts from embedded words, and is read at the first of them, after a LayerNorm.

The last two have larger outliers, so their blocks are rounded after `ROTATION`.
"""


@dataclasses.dataclass(frozen=True)
class Transformer:
    """A pre-norm transformer in which every token attends to every other."""

    kind: int
    patches: np.ndarray | None
    """The convolution, (width, 3, side, side); None for `WORDS`."""
    positions: np.ndarray
    """(tokens, width). They include the class token and the convolution's bias."""
    blocks: Sequence[Sequence[Linear]]
    """Queries, keys and values; attention's output; the MLP's two layers."""
    projection: Linear
    quick_gelu: bool
    epsilon: float


class Packed(NamedTuple):
    """What the kernels read. A tile is `GROUP` inputs of `PANEL` outputs."""

    weights: np.ndarray
    """`int8`, (tiles, GROUP / 4, PANEL, 4)."""
    ranges: np.ndarray
    """(tiles, 2, PANEL): the step of each output's weights, and their sum."""
    biases: np.ndarray
    matrices: np.ndarray
    """Each one's first tile, first bias and number of groups. The patches come first."""
    positions: np.ndarray
    projection: np.ndarray
    """(outputs, width)."""
    offset: np.ndarray
    """The projection's bias."""
    constants: np.ndarray
    """The patch's side, LayerNorm's epsilon, a and b of `GELU = x sigmoid(a x + b x^3)`, and the
    kind."""


def pack(model: Transformer) -> Packed:
    """Round the weights."""
    linears = [each for block in model.blocks for each in block]
    patches, side, rotates = None, 0, model.kind != CLASS_TOKEN
    if model.patches is not None:
        width, _, side, _ = model.patches.shape
        patches = model.patches.transpose(0, 2, 3, 1).reshape(width, -1)
        linears.insert(0, (patches, np.zeros(width)))
    rounded = (
        _rounded(weight, weight is patches, rotates and weight is not patches)
        for weight, _ in linears
    )
    tiles, ranges = zip(*rounded, strict=True)
    biases = [bias for _, bias in linears]
    starts = (np.cumsum([0, *map(len, parts[:-1])]) for parts in (tiles, biases))
    gelu = (1.702, 0) if model.quick_gelu else (1.5957691, 0.0713548)
    return Packed(
        np.concatenate(tiles),
        np.concatenate(ranges),
        np.concatenate(biases, dtype=np.float32),
        np.column_stack([*starts, [weight.shape[1] // GROUP for weight, _ in linears]]),
        np.array(model.positions, np.float32, order="C"),
        np.array(model.projection[0], np.float32, order="C"),
        np.array(model.projection[1], np.float32),
        np.array([side, model.epsilon, *gelu, model.kind], np.float32),
    )


def _rounded(weight: np.ndarray, of_pixels: bool, rotate: bool) -> tuple[np.ndarray, np.ndarray]:
    if rotate:
        weight = (weight.reshape(-1, GROUP) @ (ROTATION / GROUP)).reshape(weight.shape)
    panels = weight.reshape(len(weight) // PANEL, PANEL, -1, GROUP).swapaxes(1, 2)
    tiles = panels.reshape(-1, PANEL, GROUP)
    steps = np.maximum(abs(tiles).max(2), 1e-12) / 127
    exact = tiles / steps[..., None]
    codes = np.rint(exact).astype(np.int8)
    # Neighbouring pixels are alike, so errors that are carried on to the next one cancel.
    for colour in range(3 * of_pixels):
        running = np.rint(exact[..., colour::3].cumsum(2))
        codes[..., colour::3] = np.diff(running, prepend=0).clip(-127, 127)
    ranges = np.stack([steps, steps * codes.sum(2)], 1).astype(np.float32)
    return np.ascontiguousarray(codes.reshape(-1, PANEL, GROUP // 4, 4).swapaxes(1, 2)), ranges
