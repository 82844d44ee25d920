"""A set of 3D Gaussians, with every activation already applied."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

SH_DC = 0.28209479177387814
"""The constant harmonic: colour = 0.5 + SH_DC * coefficient."""

MAX_GAUSSIANS = 50_000_000


@dataclasses.dataclass(frozen=True, eq=False)
class Gaussians:
    """`float32` arrays with one row per Gaussian."""

    means: np.ndarray
    scales: np.ndarray
    """Standard deviations along the Gaussian's own axes, (N, 3)."""

    quats_wxyz: np.ndarray
    opacities: np.ndarray
    colours: np.ndarray
    """RGB where 1 is white, (N, 3); it may lie outside [0, 1] before harmonics are added."""

    harmonics: np.ndarray
    """View-dependent coefficients, (N, K, 3), with K of 0, 3, 8 or 15."""

    def __post_init__(self) -> None:
        for name, values in list(vars(self).items()):
            object.__setattr__(self, name, np.ascontiguousarray(values, np.float32))

    def __len__(self) -> int:
        return len(self.means)

    def __getitem__(self, rows: slice | np.ndarray) -> "Gaussians":
        return Gaussians(*(values[rows] for values in vars(self).values()))

    @property
    def degree(self) -> int:
        """The degree of the harmonics, 0 to 3."""
        return round((self.harmonics.shape[1] + 1) ** 0.5) - 1


@dataclasses.dataclass(frozen=True, eq=False)
class Placed:
    """Gaussians in a world. They stay as stored; renderers move the camera into their frame."""

    gaussians: Gaussians
    T_world_file: np.ndarray = dataclasses.field(default_factory=lambda: np.eye(4))
    """A rotation, one uniform scale and a translation."""

    instance: int = 0
    """The value of its pixels in instance masks."""

    @property
    def scale(self) -> float:
        """World metres per unit of the file."""
        return float(np.cbrt(np.linalg.det(self.T_world_file[:3, :3])))


def concatenate(parts: Sequence[Gaussians]) -> Gaussians:
    """Join sets that share a frame; missing harmonics count as zero."""
    if len(parts) == 1:
        return parts[0]
    most = max(part.harmonics.shape[1] for part in parts)
    padded = [
        dataclasses.replace(
            part,
            harmonics=np.pad(part.harmonics, ((0, 0), (0, most - part.harmonics.shape[1]), (0, 0))),
        )
        for part in parts
    ]
    columns = zip(*(vars(part).values() for part in padded), strict=True)
    return Gaussians(*map(np.concatenate, columns))


def discs(
    points: np.ndarray, normals: np.ndarray, spacing: ArrayLike, colours: ArrayLike
) -> Gaussians:
    """Cover a surface with flat, opaque Gaussians at samples that lie `spacing` apart."""
    count = len(points)
    x, y, z = (normals * np.where(normals[:, 2:] < 0, -1, 1)).T
    quats = np.stack([np.sqrt(x * x + y * y + z * z) + z + 1e-12, -y, x, np.zeros(count)], 1)
    return Gaussians(
        points,
        np.broadcast_to(spacing, count)[:, None] * (0.62, 0.62, 0.05),
        quats / np.linalg.norm(quats, axis=1, keepdims=True),
        np.full(count, 0.99),
        np.broadcast_to(colours, (count, 3)),
        np.zeros((count, 0, 3)),
    )
