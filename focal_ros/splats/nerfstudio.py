"""nerfstudio's side of the round trip: its coordinates and its command lines."""

import json
from pathlib import Path

import numpy as np

from focal_ros.errors import SceneError

DATAPARSER_FILE = "dataparser_transforms.json"


def read_dataparser(path: Path) -> np.ndarray:
    """Return `T_map_file` for an export. Training applies a 3x4 transform, then a scale."""
    try:
        content = json.loads(path.read_bytes())
        T_file_map = np.eye(4)
        T_file_map[:3] = float(content["scale"]) * np.array(content["transform"], float)[:3]
        gram = T_file_map[:3, :3] @ T_file_map[:3, :3].T
        if not (np.linalg.det(T_file_map) > 0 and np.allclose(gram / gram[0, 0], np.eye(3), atol=1e-3)):
            raise ValueError("the transform is not a rotation and a positive scale")
        return np.linalg.inv(T_file_map)
    except (OSError, LookupError, TypeError, ValueError) as error:
        raise SceneError(
            f"{path} is not a readable {DATAPARSER_FILE} ({error}). Copy it from the training run."
        ) from None
