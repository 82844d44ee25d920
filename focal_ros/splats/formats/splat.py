"""The `.splat` format: 32 bytes a Gaussian, already activated."""

from pathlib import Path

import numpy as np

from focal_ros.splats.formats.stored import check_count
from focal_ros.splats.gaussians import Gaussians

_ROW = np.dtype([("mean", "<f4", 3), ("scale", "<f4", 3), ("rgba", "u1", 4), ("quat", "u1", 4)])


def read(path: Path) -> Gaussians:
    """Read a `.splat` file."""
    count, extra = divmod(path.stat().st_size, _ROW.itemsize)
    check_count(count, path)
    if extra:
        raise ValueError(f"its size is not a multiple of {_ROW.itemsize} bytes")
    rows = np.fromfile(path, _ROW)
    rgba, quats = rows["rgba"] / np.float32(255), rows["quat"] - np.float32(128)
    return Gaussians(
        rows["mean"], rows["scale"], quats, rgba[:, 3], rgba[:, :3], np.zeros((count, 0, 3))
    )
