"""Everyday things, built from `shapes`. Each stands on the origin, in metres."""

from collections.abc import Callable

import numpy as np

from focal_ros.geometry.poses import pose, turn
from focal_ros.sim.shapes import Shape, ball, box, lathe, tube

_FINE = 0.0022
_WHITE = np.array([0.96, 0.96, 0.93])
_CARDBOARD = np.array([0.72, 0.55, 0.35])


def wood(colour: tuple[float, float, float]) -> Callable[[np.ndarray], np.ndarray]:
    """Return paint with a grain that runs along x."""

    def paint(points: np.ndarray) -> np.ndarray:
        x, y, z = points.T
        grain = np.sin(70 * (y + z) + 2.5 * np.sin(4 * x + 9 * y)) + np.sin(23 * (y + z) + x)
        return np.outer(1 + 0.035 * grain, colour)

    return paint


def teapot() -> list[Shape]:
    """A china teapot with its spout along +x."""

    def china(points: np.ndarray) -> np.ndarray:
        return np.where(abs(points[:, 2:] - 0.118) < 0.005, _WHITE, (0.16, 0.36, 0.72))

    body = [(0.055, 0), (0.088, 0.03), (0.098, 0.07), (0.082, 0.115), (0.052, 0.138)]
    parts = [
        lathe(body, china, _FINE),
        lathe([(0.054, 0.138), (0.04, 0.152), (0.015, 0.159), (0, 0.16)], china, _FINE),
        ball(0.013, _WHITE, _FINE).moved(pose(position=(0, 0, 0.17))),
        tube(
            [(0.085, 0.05), (0.125, 0.068), (0.143, 0.11), (0.172, 0.14)],
            (0.024, 0.015, 0.008),
            china,
            _FINE,
        ),
        tube(
            [(-0.08, 0.112), (-0.125, 0.125), (-0.155, 0.09), (-0.13, 0.048), (-0.085, 0.035)],
            0.008,
            china,
            _FINE,
        ),
    ]
    return [part.glossy() for part in parts]


def mug() -> list[Shape]:
    """A red mug of coffee with its handle along +x."""
    red = (0.8, 0.12, 0.1)
    return [
        lathe([(0.042, 0), (0.047, 0.008), (0.047, 0.11)], red, _FINE, smooth=False).glossy(),
        lathe([(0.047, 0.11), (0.041, 0.11), (0.041, 0.088)], _WHITE, _FINE, smooth=False),
        lathe([(0.041, 0.088), (0, 0.088)], (0.22, 0.12, 0.06), _FINE),
        tube(
            [(0.046, 0.09), (0.074, 0.086), (0.083, 0.055), (0.07, 0.028), (0.046, 0.022)],
            0.007,
            red,
            _FINE,
        ).glossy(),
    ]


def banana() -> list[Shape]:
    """A banana that lies along x."""

    def peel(points: np.ndarray) -> np.ndarray:
        tip = ((abs(points[:, :1]) - 0.095) / 0.015).clip(0, 1)
        return (1 - tip) * (0.98, 0.84, 0.2) + tip * (0.3, 0.24, 0.08)

    radii = (0.004, 0.014, 0.019, 0.02, 0.02, 0.019, 0.015, 0.006, 0.005)
    fruit = tube(
        [(-0.11, 0.04), (-0.06, -0.005), (0, -0.02), (0.06, -0.005), (0.115, 0.05)],
        radii,
        peel,
        _FINE,
    )
    return [fruit.moved(pose(turn(roll=1.1), (0, 0, 0.028)))]


def football() -> list[Shape]:
    """A black and white football."""
    golden = (1 + 5**0.5) / 2
    corners = np.array(
        [np.roll((0, a, b * golden), i) for i in range(3) for a in (1, -1) for b in (1, -1)]
    )
    corners /= np.linalg.norm(corners[0])
    near = corners @ corners.T > 0.4
    faces = [
        corners[[i, j, k]].sum(0)
        for i, j, k in np.ndindex(12, 12, 12)
        if i < j < k and near[i, j] and near[j, k] and near[i, k]
    ]
    patches = np.vstack([0.974 * corners, np.array(faces) / np.linalg.norm(faces[0])])

    def leather(points: np.ndarray) -> np.ndarray:
        closeness = np.einsum("nk,pk->np", points / 0.11, patches)
        second, first = np.sort(closeness, 1)[:, -2:].T
        shade = np.where(closeness.argmax(1) < 12, 0.08, np.where(first - second < 0.012, 0.45, 1))
        return np.outer(shade, _WHITE)

    return [ball(0.11, leather, 1.2 * _FINE).moved(pose(position=(0, 0, 0.11)))]


def lamp() -> list[Shape]:
    """A table lamp."""
    foot = [
        (0.07, 0),
        (0.06, 0.02),
        (0.03, 0.04),
        (0.06, 0.12),
        (0.03, 0.2),
        (0.012, 0.24),
        (0.012, 0.3),
    ]
    return [
        lathe(foot, (0.25, 0.45, 0.35), 2 * _FINE).glossy(),
        lathe([(0.16, 0.27), (0.09, 0.48)], (1.25, 1.15, 0.85), 2 * _FINE),
    ]


def carton(size: tuple[float, float, float]) -> list[Shape]:
    """A taped cardboard box."""

    def cardboard(points: np.ndarray) -> np.ndarray:
        taped = (abs(points[:, 1:2]) < 0.025) & (points[:, 2:] > size[2] - 0.08)
        return np.where(taped, 1.15, 1.0) * _CARDBOARD

    return box(size, cardboard, min(max(size) / 50, 0.01))


def table(size: tuple[float, float, float], colour: tuple[float, float, float]) -> list[Shape]:
    """A wooden table with a shelf between its legs, at the height of a laser scanner."""
    length, width, height = size
    boards = [(height - 0.03, 0.03, 0.006), (0.16, 0.07, 0.012)]
    parts = [
        face.moved(pose(position=(0, 0, z)))
        for z, thickness, spacing in boards
        for face in box((length, width, thickness), wood(colour), spacing)
    ]
    for x, y in np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)]) * (
        length / 2 - 0.04,
        width / 2 - 0.04,
    ):
        legs = box((0.05, 0.05, height - 0.03), wood(colour), 0.01)
        parts += [face.moved(pose(position=(x, y, 0))) for face in legs]
    return parts
