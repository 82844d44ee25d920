"""Simple surfaces as lit Gaussians: the parts that generated worlds are made of."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import make_interp_spline

from focal_ros.geometry.poses import transform
from focal_ros.splats.gaussians import Gaussians, concatenate, discs

Paint = ArrayLike | Callable[[np.ndarray], np.ndarray]
"""One RGB colour, or a function from points (N, 3) to colours (N, 3)."""

_LIGHTS = np.array([[0.35, -0.45, 0.82], [-0.6, 0.55, 0.45]])


@dataclasses.dataclass(frozen=True)
class Shape:
    """Evenly spaced samples of a surface."""

    points: np.ndarray
    normals: np.ndarray
    colours: np.ndarray
    spacing: float
    gloss: float = 0.0

    def moved(self, T: np.ndarray) -> "Shape":
        """Return the shape at a pose."""
        normals = np.einsum("ij,nj->ni", T[:3, :3], self.normals)
        return dataclasses.replace(self, points=transform(T, self.points), normals=normals)

    def glossy(self) -> "Shape":
        """Return the shape with highlights."""
        return dataclasses.replace(self, gloss=0.55)


def lit(shapes: Sequence[Shape]) -> Gaussians:
    """Bake two ceiling lights into the colours."""
    parts = []
    for shape in shapes:
        facing = np.einsum("nk,lk->nl", shape.normals, _LIGHTS).clip(0)
        light = 0.52 + 0.42 * facing[:, :1] + 0.22 * facing[:, 1:]
        colours = shape.colours * light + shape.gloss * facing[:, :1] ** 40
        parts.append(discs(shape.points, shape.normals, shape.spacing, colours.clip(0, 1)))
    return concatenate(parts)


def panel(
    corner: ArrayLike, side_a: ArrayLike, side_b: ArrayLike, paint: Paint, spacing: float
) -> Shape:
    """Return a parallelogram that faces along `side_a` x `side_b`."""
    a, b = (
        _steps(np.linalg.norm(side), spacing)[:, None] * side
        for side in map(np.asarray, (side_a, side_b))
    )
    points = (a[:, None] + b).reshape(-1, 3) + corner
    return _shape(points, np.cross(np.asarray(side_a), np.asarray(side_b)), paint, spacing)


def box(size: ArrayLike, paint: Paint, spacing: float) -> list[Shape]:
    """Return a box that stands on the origin."""
    sides = np.diag(np.asarray(size, float))
    corner, faces = -(sides[0] + sides[1]) / 2, []
    for axis in range(3):
        a, b = sides[(axis + 1) % 3], sides[(axis + 2) % 3]
        faces += [
            panel(corner + sides[axis], a, b, paint, spacing),
            panel(corner, b, a, paint, spacing),
        ]
    return faces


def lathe(profile: ArrayLike, paint: Paint, spacing: float, smooth: bool = True) -> Shape:
    """Spin (radius, z) points about z. The surface faces outwards if they run upwards."""
    places, tangents, _ = _curve(profile, spacing, smooth)
    ring, angle = _rings(places[:, 0], spacing)
    cos, sin = np.cos(angle), np.sin(angle)
    (radius, z), (outward, upward) = places[ring].T, tangents[ring].T
    points = np.column_stack([radius * cos, radius * sin, z])
    return _shape(points, np.column_stack([upward * cos, upward * sin, -outward]), paint, spacing)


def ball(radius: float, paint: Paint, spacing: float) -> Shape:
    """Return a sphere around the origin."""
    angle = np.linspace(0, np.pi, 13)
    return lathe(radius * np.column_stack([np.sin(angle), -np.cos(angle)]), paint, spacing)


def tube(path: ArrayLike, radii: ArrayLike, paint: Paint, spacing: float) -> Shape:
    """Sweep a circle along a smooth path in the xz plane; `radii` spread evenly along it."""
    places, tangents, share = _curve(path, spacing, smooth=True)
    known = np.atleast_1d(radii)
    radius = np.interp(share, np.linspace(0, 1, len(known)), known)
    ring, angle = _rings(radius, spacing)
    (x, z), (along_x, along_z) = places[ring].T, tangents[ring].T
    normals = np.column_stack([-along_z * np.cos(angle), np.sin(angle), along_x * np.cos(angle)])
    points = np.column_stack([x, np.zeros_like(x), z]) + radius[ring, None] * normals
    return _shape(points, normals, paint, spacing)


def _shape(points: np.ndarray, normals: np.ndarray, paint: Paint, spacing: float) -> Shape:
    normals = np.broadcast_to(
        normals / np.linalg.norm(normals, axis=-1, keepdims=True), points.shape
    )
    colours = paint(points) if callable(paint) else np.asarray(paint)
    return Shape(points, normals, np.broadcast_to(colours, points.shape), spacing)


def _steps(length: float | np.floating, spacing: float) -> np.ndarray:
    count = int(np.ceil(length / spacing))
    return (np.arange(count) + 0.5) / count


def _curve(
    knots: ArrayLike, spacing: float, smooth: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return evenly spaced points of a plane curve, their tangents, and how far along each is."""
    points = np.asarray(knots, float)
    along = np.cumsum([0, *np.linalg.norm(np.diff(points, axis=0), axis=1)])
    spline = make_interp_spline(along, points, k=min(3, len(points) - 1) if smooth else 1)
    share = _steps(along[-1], 0.85 * spacing)
    tangents = spline(share * along[-1], 1)
    return (
        spline(share * along[-1]),
        tangents / np.linalg.norm(tangents, axis=1, keepdims=True),
        share,
    )


def _rings(radii: np.ndarray, spacing: float) -> tuple[np.ndarray, np.ndarray]:
    """Return, for evenly spaced points on circles, each one's circle and angle."""
    counts = np.ceil(2 * np.pi * abs(radii) / spacing).astype(int) + 2
    angles = np.concatenate([np.arange(count) * 2 * np.pi / count for count in counts])
    return np.repeat(np.arange(len(radii)), counts), angles
