"""Furniture for generated homes. Each piece stands on the origin and faces +y, in metres."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from focal_ros.geometry.poses import pose
from focal_ros.sim import props
from focal_ros.sim.random_things import colour
from focal_ros.sim.shapes import Paint, Shape, box

Maker = Callable[[np.random.Generator], list[Shape]]

_SPACING = 0.014
_LINEN = np.array([1.05, 1.05, 1.02])


def block(size: ArrayLike, base: ArrayLike, paint: Paint, round_m: float = 0.0) -> list[Shape]:
    """Return a box whose base has its middle at `base`, with its edges rounded by `round_m`."""
    half, faces = np.divide(size, 2), box(size, paint, _SPACING)
    if round_m:
        faces = [_rounded(face, half, round_m) for face in faces]
    return [face.moved(pose(position=base)) for face in faces]


def sofa(random: np.random.Generator) -> list[Shape]:
    """Three seats with cushions."""
    cloth, seat = 0.25 + 0.6 * colour(random, 0.7), random.uniform(0.5, 0.6)
    parts = block((3 * seat + 0.3, 0.85, 0.25), (0, 0, 0.03), 0.85 * cloth, 0.03)
    parts += block((3 * seat + 0.3, 0.16, 0.55), (0, -0.345, 0.25), 0.85 * cloth, 0.06)
    for x in (-1, 1):
        parts += block((0.2, 0.85, 0.58), (x * (1.5 * seat + 0.1), 0, 0.03), cloth, 0.08)
    for at in (-seat, 0, seat):
        parts += block((seat, 0.66, 0.16), (at, 0.11, 0.28), cloth, 0.05)
        parts += block((seat, 0.18, 0.44), (at, -0.2, 0.43), cloth, 0.08)
    return parts


def bed(random: np.random.Generator) -> list[Shape]:
    """A double bed with two pillows."""
    timber, width = props.wood(_timber(random)), random.uniform(1.3, 1.6)
    parts = block((width, 2.0, 0.28), (0, 0, 0), timber)
    parts += block((width, 0.06, 0.95), (0, -1.0, 0), timber)
    parts += block((width - 0.06, 1.94, 0.2), (0, 0, 0.28), _LINEN, 0.05)
    cover = 0.2 + 0.7 * colour(random)
    parts += block((width + 0.04, 1.35, 0.27), (0, 0.34, 0.25), cover, 0.07)
    for x in (-width / 4, width / 4):
        parts += block((0.55, 0.38, 0.14), (x, -0.72, 0.47), 1.08 * _LINEN, 0.07)
    return parts


def bookshelf(random: np.random.Generator) -> list[Shape]:
    """Open shelves, with books on the upper ones."""
    timber, width = props.wood(_timber(random)), random.uniform(0.8, 1.1)
    parts = block((width, 0.02, 1.7), (0, -0.17, 0), timber)
    parts += block((width, 0.36, 0.24), (0, 0, 0), timber)
    for x in (-width / 2, width / 2):
        parts += block((0.03, 0.36, 1.7), (x, 0, 0), timber)
    for z in (0.62, 1.02, 1.34, 1.67):
        parts += block((width, 0.36, 0.03), (0, 0, z), timber)
    for z in (1.05, 1.37):
        for x in np.arange(0.06 - width / 2, width / 2 - random.uniform(0.05, 0.3), 0.045):
            parts += block((0.04, 0.18, random.uniform(0.18, 0.27)), (x, 0.05, z), colour(random))
    return parts


def cupboard(random: np.random.Generator) -> list[Shape]:
    """A low cupboard with a worktop."""
    doors, height = random.integers(2, 5), random.uniform(0.6, 0.82)
    lacquer = 0.4 + 0.6 * colour(random, 0.4)
    parts = block((0.45 * doors, 0.48, height), (0, 0, 0), 0.6 * lacquer)
    parts += block((0.45 * doors + 0.04, 0.54, 0.03), (0, 0, height), props.wood(_timber(random)))
    for x in 0.45 * (np.arange(doors) - (doors - 1) / 2):
        parts += block((0.43, 0.02, height - 0.12), (x, 0.25, 0.1), lacquer)
        parts += block((0.12, 0.02, 0.015), (x, 0.27, height - 0.1), (0.2, 0.2, 0.2))
    return parts


def table(low: ArrayLike, high: ArrayLike) -> Maker:
    """Return a maker of tables whose length, width and height lie between two sizes."""

    def make(random: np.random.Generator) -> list[Shape]:
        length, width, height = random.uniform(np.array(low), np.array(high)).tolist()
        return props.table((length, width, height), _timber(random))

    return make


def carton(random: np.random.Generator) -> list[Shape]:
    """A removal box."""
    length, width, height = random.uniform(0.4, 0.6, 3).tolist()
    return props.carton((length, width, height))


def _timber(random: np.random.Generator) -> tuple[float, float, float]:
    red, green, blue = np.multiply(random.uniform(0.45, 1), (0.9, 0.74, random.uniform(0.45, 0.65)))
    return red, green, blue


def _rounded(face: Shape, half: np.ndarray, radius_m: float) -> Shape:
    middle, inner = np.array([0, 0, half[2]]), (half - radius_m).clip(0)
    core = middle + (face.points - middle).clip(-inner, inner)
    normals = (face.points - core) / np.linalg.norm(face.points - core, axis=1, keepdims=True)
    return Shape(core + np.minimum(half, radius_m) * normals, normals, face.colours, face.spacing)
