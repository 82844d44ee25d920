"""Turns a textured mesh into evenly spaced flat Gaussians."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import trimesh

from focal_ros.errors import SceneError
from focal_ros.splats.gaussians import Gaussians, concatenate, discs

_OBJECT_DISCS = 60_000
_MOST_DISCS = 1_500_000
_SPACING_M = 0.01
"""Anything larger than an object gets discs this far apart, up to `_MOST_DISCS` of them."""

_OVERSAMPLING = 6


def read(path: Path) -> Gaussians:
    """Read every mesh of an OBJ or glTF file, with its transform and colours."""
    parts = [part for part in trimesh.load_scene(path).dump() if isinstance(part, trimesh.Trimesh)]
    parts = [part for part in parts if part.area > 0]
    if not parts:
        raise SceneError(f"{path} has no faces. Pass a mesh, or the PLY that training exported.")
    area = sum(part.area for part in parts)
    spacing = float(np.sqrt(area / np.clip(area / _SPACING_M**2, _OBJECT_DISCS, _MOST_DISCS)))
    return concatenate([_cover(part, spacing) for part in parts])


def _cover(mesh: trimesh.Trimesh, spacing: float) -> Gaussians:
    """Sample densely, then average the samples that share a voxel and face the same way."""
    count = int(_OVERSAMPLING * mesh.area / spacing**2) + 1
    random = np.random.default_rng(0)
    share = np.cumsum(mesh.area_faces) / mesh.area
    face = np.searchsorted(share, (np.arange(count) + 0.5) / count).clip(max=len(share) - 1)
    weights = random.dirichlet(np.ones(3), count).astype(np.float32)

    def blend(per_vertex: np.ndarray) -> np.ndarray:
        return np.einsum("nc,ncv->nv", weights, per_vertex.astype(np.float32)[mesh.faces[face]])

    points, normals = blend(mesh.vertices), mesh.face_normals.astype(np.float32)[face]
    voxel = ((points - points.min(0)) / spacing).astype(np.int64)
    side = normals @ np.array([0.36, 0.48, 0.8], np.float32) > 0
    key = np.ravel_multi_index(tuple(voxel.T), voxel.max(0) + 1) * 2 + side
    _, cell, members = np.unique(key, return_inverse=True, return_counts=True)
    columns = np.hstack([points, normals, _colours(mesh, face, blend)]).T
    mean = np.stack([np.bincount(cell, column) for column in columns], 1) / members[:, None]
    return discs(mean[:, :3], mean[:, 3:6], spacing, mean[:, 6:] / 255)


def _colours(
    mesh: trimesh.Trimesh, face: np.ndarray, blend: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    visual: Any = mesh.visual
    if visual.kind == "vertex":
        return blend(visual.vertex_colors[:, :3])
    if visual.kind != "texture":
        return visual.face_colors[face, :3]
    material = visual.material
    colour = material.to_color(blend(visual.uv)) if visual.uv is not None else None
    colour = material.main_color if colour is None else colour
    return np.broadcast_to(np.asarray(colour)[..., :3], (len(face), 3))
