"""Turns a textured mesh into evenly spaced flat Gaussians."""

from pathlib import Path

import numpy as np

from focal_ros.errors import SceneError
from focal_ros.splats.formats import gltf, obj
from focal_ros.splats.formats.painted import Painted
from focal_ros.splats.gaussians import Gaussians, concatenate, discs

_OBJECT_DISCS = 60_000
_MOST_DISCS = 1_500_000
_SPACING_M = 0.01
"""Anything larger than an object gets discs this far apart, up to `_MOST_DISCS` of them."""

_OVERSAMPLING, _BLOCK = 6, 500_000
_LONGEST_M, _THICKEST_M, _LONGEST_OBJECT_M = 400, 30, 20
_LAYERS = 2.4
"""How many discs a ray meets, counted by their weights."""


def read(path: Path, scale: float | None, is_object: bool) -> Gaussians:
    """Read every mesh of an OBJ or glTF file, with its transform and colours."""
    parts = (obj if path.suffix.lower() == ".obj" else gltf).read(path)
    if not (parts := [part for part in parts if part.mesh.area > 0]):
        raise SceneError(f"{path} has no faces. Pass a mesh, or the PLY that training exported.")
    if not scale:
        corners = np.concatenate([part.mesh.bounds for part in parts])
        _check_size(np.ptp(corners, axis=0), path, is_object)
    area = sum(part.mesh.area for part in parts)
    count = np.clip(area * (scale or 1) ** 2 / _SPACING_M**2, _OBJECT_DISCS, _MOST_DISCS)
    return concatenate([_cover(part, float(np.sqrt(area / count))) for part in parts])


def _check_size(size: np.ndarray, path: Path, is_object: bool) -> None:
    if size.max() > (_LONGEST_OBJECT_M if is_object else _LONGEST_M) or size.min() > _THICKEST_M:
        raise SceneError(
            f"{path} measures {' x '.join(f'{each:.0f}' for each in size)}, so it is likely in "
            f"millimetres, and {size.max() / 1000:.2f} m long. Give scale 0.001; or 0.01 for "
            "centimetres, or 1 if those really are metres."
        )


def _cover(part: Painted, spacing: float) -> Gaussians:
    """Sample densely, then average the samples that share a voxel and face the same way."""
    mesh, random = part.mesh, np.random.default_rng(0)
    count = int(_OVERSAMPLING * mesh.area / spacing**2) + 1
    share, (low, high) = np.cumsum(mesh.area_faces) / mesh.area, mesh.bounds
    shape = ((high - low) / spacing).astype(np.int64) + 1

    def summed(start: int) -> tuple[np.ndarray, np.ndarray]:
        numbers = np.arange(start, min(start + _BLOCK, count))
        face = np.searchsorted(share, (numbers + 0.5) / count).clip(max=len(share) - 1)
        weights, corners = random.dirichlet(np.ones(3), len(face)), mesh.faces[face]

        def blend(per_vertex: np.ndarray) -> np.ndarray:
            return np.einsum("nc,ncv->nv", weights, np.asarray(per_vertex)[corners])

        points, normals = blend(mesh.vertices) - low, mesh.face_normals[face]
        voxel = np.ravel_multi_index(tuple((points / spacing).astype(np.int64).T), shape, "clip")
        rgba = np.broadcast_to(part.paint(blend), (len(face), 4))
        alpha, side = rgba[:, 3:].clip(0, 1), normals @ (0.36, 0.48, 0.8) > 0
        # What is transparent lends a disc neither its place nor its colour.
        rows = np.hstack([points, normals, rgba[:, :3], alpha]) * alpha
        return _sum_by(voxel * 2 + side, np.hstack([rows, alpha]))

    blocks = [summed(start) for start in range(0, count, _BLOCK)]
    keys, sums = zip(*blocks, strict=True)
    total = _sum_by(np.concatenate(keys), np.concatenate(sums))[1]
    total = total[total[:, -1] > 0]
    mean = total[:, :-1] / total[:, -1:]
    covered = discs(mean[:, :3] + low, mean[:, 3:6], spacing, mean[:, 6:9])
    covered.opacities[:] *= np.where(mean[:, 9] < 0.999, 1 - (1 - mean[:, 9]) ** (1 / _LAYERS), 1)
    return covered


def _sum_by(keys: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    found, cell = np.unique(keys, return_inverse=True)
    return found, np.stack([np.bincount(cell, column) for column in rows.T], 1, dtype=np.float32)
