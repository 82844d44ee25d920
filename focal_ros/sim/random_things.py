"""Made-up objects and surfaces in endless variety, for training without any download."""

from collections.abc import Callable

import numpy as np

from focal_ros.geometry.poses import pose, turn
from focal_ros.sim.shapes import Shape, ball, box, lathe, lit, tube
from focal_ros.splats.gaussians import Gaussians

TRAINING_PATTERNS = ("plain", "grain", "clouds", "stripes", "checks", "blotches")
TEST_PATTERNS = ("marble", "tiles", "dots")

_SPACING = 0.003


def colour(random: np.random.Generator, vivid: float = 1.0) -> np.ndarray:
    """Return a random colour; with a low `vivid`, a dull one."""
    rgb = random.uniform(0.03, 1.0, 3)
    return np.asarray(rgb + (1 - vivid * random.random() ** 0.5) * (random.uniform(0.1, 1) - rgb))


def paint(
    pattern: str,
    first: np.ndarray,
    second: np.ndarray,
    period_m: float,
    random: np.random.Generator,
) -> Callable[[np.ndarray], np.ndarray]:
    """Return paint that mixes two colours in a pattern."""
    waves, phases = random.normal(0, 1, (3, 12)), random.uniform(0, 2 * np.pi, 12)
    axes = turn(yaw=random.uniform(0, np.pi))[random.permutation(3)] / period_m

    def mixed(points: np.ndarray) -> np.ndarray:
        at = np.einsum("nk,ak->na", points, axes) + 0.31
        noise = np.sin(3 * np.einsum("nk,kw->nw", at, waves) + phases).sum(1) / 2.5
        cell = abs(at % 1 - 0.5)
        share = {
            "plain": lambda: 0 * noise,
            "grain": lambda: 0.3 + 0.2 * np.sin(20 * (at[:, 0] + at[:, 1]) + noise),
            "clouds": lambda: 0.5 + 0.25 * noise,
            "stripes": lambda: cell[:, 0] > 0.3,
            "checks": lambda: np.floor(at).sum(1) % 2,
            "blotches": lambda: noise > 0.6,
            "marble": lambda: np.exp(-4 * abs(np.sin(at.sum(1) + 0.7 * noise))),
            "tiles": lambda: np.sort(cell, 1)[:, 2] > 0.44,
            "dots": lambda: np.hypot(*np.sort(cell, 1)[:, ::2].T) < 0.3,
        }[pattern]()
        return np.asarray(first + np.clip(share, 0, 1)[:, None] * (second - first))

    return mixed


def random_thing(random: np.random.Generator) -> Gaussians:
    """Return a thing of one to four joined parts, each with its own paint, about 20 cm long."""
    own, parts = colour(random), list[Shape]()
    for index in range(random.choice(4, p=(0.4, 0.25, 0.2, 0.15)) + 1):
        first = own if random.random() < 0.6 else colour(random)
        pattern, period_m = random.choice(TRAINING_PATTERNS), random.uniform(0.015, 0.09)
        skin = paint(pattern, first, colour(random), period_m, random)
        shapes = _part(skin, random.uniform(0.35, 0.8) if index else 1.0, random)
        roll, pitch = random.integers(4, size=2) * (index > 0 or random.random() < 0.35) * np.pi / 2
        T = pose(turn(roll, pitch, random.uniform(0, 2 * np.pi) * (index > 0)))
        shapes = [shape.moved(T) for shape in shapes]
        if index:  # A random point of the part meets a random point of the body.
            T = pose(position=random.choice(parts[0].points) - random.choice(shapes[0].points))
            shapes = [shape.moved(T) for shape in shapes]
        parts += [shape.glossy() for shape in shapes] if random.random() < 0.3 else shapes
    return lit(parts)


def _part(
    skin: Callable[[np.ndarray], np.ndarray], size: float, random: np.random.Generator
) -> list[Shape]:
    kind, (length, width) = random.integers(7), size * random.uniform((0.08, 0.02), (0.2, 0.07))
    heights = np.linspace(0, length, 5)
    if kind < 2:
        return box(size * random.uniform((0.08, 0.03, 0.02), (0.2, 0.12, 0.14)), skin, _SPACING)
    if kind == 2:
        return [ball(1.2 * width + 0.01, skin, _SPACING)]
    if kind == 3:
        bent = np.column_stack([1.3 * heights, random.normal(0, length / 10, 5)])
        return [tube(bent, width * random.uniform(0.2, 0.7, 4), skin, _SPACING)]
    if kind == 4:  # A dish.
        rim = np.column_stack(
            [length * np.array([0, 0.3, 0.45, 0.5]), width * np.array([0, 0.1, 0.6, 1])]
        )
        return [lathe(rim, skin, _SPACING)]
    radii = width * (random.uniform(0.4, 1.1, 5) if kind == 5 else np.ones(5))
    profile = [(0, 0), *zip(radii, heights, strict=True), (0, length)]
    return [lathe(profile, skin, _SPACING, smooth=False)]
