"""Reads every supported scene file as `Gaussians`, in the file's own coordinates."""

import importlib
import logging
import struct
import zipfile
import zlib
from pathlib import Path

import numpy as np

from focal_ros.errors import SceneError
from focal_ros.splats.gaussians import Gaussians

MESH_SUFFIXES = (".obj", ".glb", ".gltf")
_READERS = {
    ".ply": "ply",
    ".splat": "splat",
    ".spz": "spz",
    ".sog": "sog",
    ".json": "sog",
    **dict.fromkeys(MESH_SUFFIXES, "mesh"),
}
_DAMAGE = (
    ValueError,
    LookupError,
    TypeError,
    EOFError,
    RuntimeError,
    AssertionError,
    AttributeError,
    struct.error,
    zipfile.BadZipFile,
    zlib.error,
)


def load_gaussians(
    path: Path | str, scale: float | None = None, is_object: bool = False
) -> Gaussians:
    """Read a scene file, or a folder of SOG chunks. Invalid Gaussians are dropped and counted.

    `scale`, in metres per unit, says how finely to cover a mesh. Without it, a mesh that is too
    large to be a scene in metres, or an object, is refused.
    """
    path = Path(path).expanduser()
    if not path.exists():
        raise SceneError(f"The scene {path} does not exist. Check the path.")
    reader = "sog" if path.is_dir() else _READERS.get(path.suffix.lower())
    if reader is None:
        raise SceneError(f"{path} is not a known scene format. Use {', '.join(_READERS)}.")
    try:
        with np.errstate(all="ignore"):
            read = importlib.import_module(f"{__name__}.{reader}").read
            return _valid(read(path, scale, is_object) if reader == "mesh" else read(path), path)
    except (OSError, *_DAMAGE) as error:
        raise SceneError(
            f"{path} is damaged or cut short ({error!s:.200}). Export or copy it again."
        ) from error


def _valid(gaussians: Gaussians, path: Path) -> Gaussians:
    norms = np.sqrt(np.einsum("nq,nq->n", gaussians.quats_wxyz, gaussians.quats_wxyz))
    total = np.zeros(len(gaussians), np.float32)  # Any NaN or infinity spoils a row's sum.
    for values in vars(gaussians).values():
        total += np.einsum(values, range(values.ndim), [0])
    valid = np.isfinite(total) & (norms > 0)
    if not valid.any():
        raise SceneError(f"{path} holds no valid Gaussians. Export it again.")
    gaussians.quats_wxyz[:] /= norms[:, None]
    if valid.all():
        return gaussians
    logging.getLogger(__name__).warning(
        "%s: dropped %d of %d Gaussians with invalid values", path, (~valid).sum(), len(valid)
    )
    return gaussians[valid]
