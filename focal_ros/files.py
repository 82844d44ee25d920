"""Reading pictures and writing outputs."""

import contextlib
import json
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from decimal import Decimal
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from focal_ros.errors import DataError, FocalError

IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}


@contextlib.contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a name beside `path` for a file or folder that becomes `path` only on success."""
    path = path.absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.stem}.{uuid.uuid4().hex[:8]}{path.suffix}")
    try:
        yield draft
        draft.replace(path)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)


def remove_drafts(folder: Path) -> None:
    """Delete the files that `atomic` left in a folder when its process was killed."""
    for draft in folder.glob(f".*.{8 * '[0-9a-f]'}.*"):
        draft.unlink()


def shared_file(name: str) -> Path:
    """Find a file such as `config/sim.yaml`, in a checkout or under the install prefix."""
    parents = Path(__file__).absolute().parents
    for folder in (parents[1], *(parent / "share/focal_ros" for parent in parents)):
        if (folder / name).is_file():
            return folder / name
    raise FocalError(f"{name} is missing from this install. Install focal_ros again.")


def write_json(path: Path, content: object) -> None:
    """Write `content` as indented JSON."""
    with atomic(path) as draft:
        draft.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n")


def write_image(path: Path, rgb: np.ndarray) -> None:
    """Write a picture, or a 16-bit mask, in the format that the suffix names."""
    if path.suffix.lower() not in IMAGE_SUFFIXES:
        raise DataError(f"{path} does not end in a picture format. Use .png or .jpg.")
    with atomic(path) as draft:
        Image.fromarray(rgb).save(draft)


def read_image(path: Path) -> np.ndarray:
    """Read a picture as upright RGB `uint8`, (H, W, 3)."""
    try:
        with Image.open(path) as stored:
            picture = ImageOps.exif_transpose(stored)
            if picture.mode.startswith("I"):  # Pillow would clip 16-bit grey instead of scaling it.
                picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
            return np.asarray(picture.convert("RGB"))
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise DataError(f"{path} is not a readable picture: {error}") from None


def read_depth(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    """Read a 16-bit picture of millimetres as metres, with NaN where it is zero."""
    try:
        with Image.open(path) as stored:
            if not stored.mode.startswith("I"):
                raise ValueError(f"its pixels are {stored.mode}")
            millimetres = np.asarray(stored, np.float32)
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise DataError(f"{path} is not a 16-bit depth picture: {error}") from None
    if millimetres.shape != shape:
        raise DataError(f"{path} is {millimetres.shape}, but must be {shape} like its picture.")
    return np.where(millimetres > 0, millimetres / 1000, np.float32(np.nan))


def list_images(paths: Iterable[Path]) -> list[Path]:
    """Expand folders to the pictures below them, with `frame2` before `frame10`."""
    found = []
    for path in paths:
        if path.is_dir():
            pictures = (file for file in path.rglob("*") if file.suffix.lower() in IMAGE_SUFFIXES)
            inside = [file for file in pictures if "/." not in f"/{file.relative_to(path)}"]
            if not inside:
                raise DataError(f"{path} holds no {', '.join(sorted(IMAGE_SUFFIXES))} files.")
            found += sorted(inside, key=natural_order)
        elif path.exists():
            found.append(path)
        else:
            raise DataError(f"{path} does not exist. Pass a picture or a folder of pictures.")
    return found


def natural_order(path: Path) -> list[Decimal | str]:
    """Return a sort key in which numbers, decimal stamps included, compare by value."""
    parts = re.split(r"(\d+(?:\.\d+)?)", str(path))
    return [Decimal(part) if index % 2 else part for index, part in enumerate(parts)]
