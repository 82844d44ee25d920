"""Reads pictures with their poses from a nerfstudio `transforms.json`."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from focal_ros.errors import DataError
from focal_ros.files import read_image
from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.robot import Frame, Stance

T_OPTICAL_OPENGL = np.diag([1.0, -1, -1, 1])


def read_posed(file: Path, pictures: Sequence[Path]) -> list[Frame]:
    """Return a frame for each of `pictures`, which the file must list."""
    frames = []
    try:
        content = json.loads(file.read_bytes())
        listed = {(file.parent / each["file_path"]).resolve(): each for each in content["frames"]}
        for path in pictures:
            if path.resolve() not in listed:
                raise DataError(f"{file} has no pose for {path}.")
            own, rgb = {**content, **listed[path.resolve()]}, read_image(path)
            lens = [float(own[key]) for key in ("w", "h", "fl_x", "fl_y", "cx", "cy")]
            T = np.array(own["transform_matrix"], float).reshape(4, 4) @ T_OPTICAL_OPENGL
            if not (np.isfinite(lens).all() and min(lens[:4]) >= 1):
                raise ValueError("a size or focal length is not a positive number")
            width, height, fx, fy, cx, cy = lens
            camera = Pinhole(int(width), int(height), fx, fy, cx - 0.5, cy - 0.5)
            camera = camera.resized(*rgb.shape[1::-1])
            frames.append(Frame(0, rgb, None, camera, Stance.floating(T)))
    except (KeyError, TypeError, ValueError) as error:
        raise DataError(f"{file} is not a readable transforms.json: {error!r:.200}") from None
    return frames
