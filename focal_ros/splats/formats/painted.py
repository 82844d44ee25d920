"""What the mesh formats share: painted triangles, textures, and finding the files they name."""

import dataclasses
import logging
import urllib.parse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import trimesh
from PIL import Image

from focal_ros.photos import MAX_PIXELS

Blend = Callable[[np.ndarray], np.ndarray]
"""Turns values for each vertex into values for each sample of the surface."""

MOST_TEXELS = 8192**2


@dataclasses.dataclass(frozen=True, eq=False)
class Painted:
    """Triangles in the file's coordinates."""

    mesh: trimesh.Trimesh
    paint: Callable[[Blend], np.ndarray]
    """Gives sRGB and opacity from 0 to 1: (samples, 4), or (4,) for all of them."""


def look_up(texture: np.ndarray, uv: np.ndarray, wraps: tuple[str, str]) -> np.ndarray:
    """Sample `uint8` texels, with (0, 0) at the top-left corner. Each axis wraps in its own way."""
    indices = []
    for along, size, wrap in zip(uv.T, texture.shape[1::-1], wraps, strict=True):
        index = np.floor(np.nan_to_num(along * size).clip(-1e9, 1e9)).astype(np.int64)
        if wrap == "mirror":
            index = np.minimum(index % (2 * size), (-1 - index) % (2 * size))
        indices.append(index.clip(0, size - 1) if wrap == "clamp" else index % size)
    return texture[indices[1], indices[0]] / np.float32(255)


def texels(picture: Image.Image) -> np.ndarray:
    """Return RGBA. Both formats ignore a picture's orientation and colour profile."""
    if picture.width * picture.height > MAX_PIXELS:
        raise ValueError(f"it is over the limit of {MAX_PIXELS // 10**6} megapixels")
    if picture.mode.startswith("I"):
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    rgba = picture.convert("RGBA")
    return np.asarray(rgba.reduce(2) if rgba.width * rgba.height > MOST_TEXELS else rgba)


def find_file(folder: Path, name: str) -> Path | None:
    """Find a file as it was named on another machine: with backslashes, in any case, or in full."""
    for spelling in dict.fromkeys([name, urllib.parse.unquote(name)]):
        written = Path(spelling.strip().strip('"').replace("\\", "/"))
        tails = [written.parts[start:] for start in range(len(written.parts))]
        for parts in (*tails, ("textures", written.name)):
            found = folder
            for part in parts:
                if not (found / part).exists() and found.is_dir():
                    alike = (each for each in found.iterdir() if each.name.lower() == part.lower())
                    part = next(alike, Path(part)).name
                found /= part
            if found.is_file():
                return found
    return None


def go_without(path: Path, what: str) -> None:
    """Say that a mesh is drawn without something that it names."""
    logging.getLogger(__name__).warning("%s is drawn without %s.", path, what)
