"""Reading pictures and writing outputs.

No output replaces a file that focal did not write. A command calls `check_outputs` before its long
work, and then writes with `write_json`, `write_image`, `write_figure` or `output`. What it writes
carries `MARK`, by which a later run knows that it may replace it.
"""

import contextlib
import fcntl
import io
import json
import mmap
import os
import re
import shutil
import time
import uuid
import zlib
from collections.abc import Iterable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageOps, PngImagePlugin

from focal_ros.errors import DataError, FocalError, SettingError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}

MARK = "Written by focal_ros"
"""Put it anywhere in a file's metadata. Formats in `_SIGNATURES` are known by those instead."""

_WRITABLE = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
_SIGNATURES = {
    # Text is known by its start, since a user's own file may quote ours.
    ".json": rb'\A{\n  "format_version": \d+,\n  "(generator": "%b"|inputs": "\w{20}"|'
    rb'outcome": "\w+",\n  "message": )' % MARK.encode(),
    ".jsonl": rb'\A{"stamp": [^,]+, "topic": "[^"]*", "label": .{,2000}"probability": ',
    ".html": rb"(?s)\A\s*<!doctype html>.{,300}img-src data:;.{,2000}: replay</title>",
    ".mcap": rb"(?s)\A\x89MCAP0\r\n.{13}ros2.{4}focal_ros",
    ".onnx": rb'(?s)\x0a\x09focal_ros\x12.{1,5}{"format_version": ',
    ".safetensors": rb'(?s)\A.{8}{"__metadata__":{"[\w.]+":"{\\"format_version\\": ',
}
_DRAFT = ".focal-draft-"
_HOST = f"{zlib.crc32(os.uname().nodename.encode()):08x}"
_ABANDONED_S = 3600
"""Locks may not reach across hosts, so another host's draft must also have lain this long."""

_swept: set[Path] = set()


def check_outputs(*paths: Path) -> None:
    """Refuse unless each path is free or focal's own. Also clear away a killed run's drafts."""
    for path in paths:
        _refuse_foreign(path)
    for folder in {path.resolve().parent for path in paths}:
        _remove_drafts(folder)


@contextlib.contextmanager
def output(path: Path) -> Iterator[Path]:
    """As `atomic`, for a path that a user chose: only a file of focal's own is replaced."""
    _refuse_foreign(path)
    with atomic(path) as draft:
        yield draft
        _refuse_foreign(path)


@contextlib.contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a name for a file or folder that becomes `path` only on success.

    It replaces any file, so it is for caches. Elsewhere use `output`.
    """
    suffix, path = path.suffix, path.resolve()
    with scratch(path.parent, suffix) as draft:
        yield draft
        # Or a power cut could leave the new name with no content.
        for written in filter(Path.is_file, (draft, *draft.rglob("*"))):
            with written.open("rb") as file:
                os.fsync(file.fileno())
        draft.replace(path)


@contextlib.contextmanager
def scratch(folder: Path, suffix: str = "") -> Iterator[Path]:
    """Yield a free name in a folder. It is deleted afterwards or, after a kill, by the next run."""
    folder.mkdir(parents=True, exist_ok=True)
    if folder not in _swept:
        _remove_drafts(folder)
    draft = folder / f"{_DRAFT}{_HOST}-{uuid.uuid4().hex[:12]}{suffix}"
    with _locked(folder, fcntl.LOCK_SH, tries=100):
        try:
            yield draft
        finally:
            _delete(draft)


def shared_file(name: str) -> Path:
    """Find a file such as `config/sim.yaml`, in a checkout or under the install prefix."""
    parents = Path(__file__).absolute().parents
    for folder in (parents[1], *(parent / "share/focal_ros" for parent in parents)):
        if (folder / name).is_file():
            return folder / name
    raise FocalError(f"{name} is missing from this install. Install focal_ros again.")


def write_json(path: Path, content: object) -> None:
    """Write indented JSON. A dict with a `format_version` is ours, and gains a `generator`."""
    if isinstance(content, dict) and "format_version" in content:
        content = {"format_version": content["format_version"], "generator": MARK, **content}
    with output(path) as draft:
        draft.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n")


def write_image(path: Path, rgb: np.ndarray) -> None:
    """Write a picture, or a 16-bit mask, in the format that the suffix names."""
    if (suffix := path.suffix.lower()) not in _WRITABLE:
        raise DataError(f"{path} does not end in a picture format. Use .png or .jpg.")
    file, text, mark = io.BytesIO(), PngImagePlugin.PngInfo(), MARK.encode()
    text.add_text("Software", MARK)
    marks = {"pnginfo": text, "comment": MARK, "software": MARK}  # Each format takes its own.
    webp = {"xmp": mark} if suffix == ".webp" else {}
    Image.fromarray(rgb).save(file, Image.registered_extensions()[suffix], **marks, **webp)
    data = file.getvalue()
    if suffix in (".pgm", ".ppm"):
        data = data.replace(b"\n", b"\n# %b\n" % mark, 1)
    with output(path) as draft:
        draft.write_bytes(data + mark if suffix == ".bmp" else data)


def write_figure(path: Path, figure: "Figure", dpi: float = 100) -> None:
    """Write a matplotlib figure as a picture, a PDF or an SVG."""
    if path.suffix.lower() in (".pdf", ".svg"):
        with output(path) as draft:
            figure.savefig(draft, dpi=dpi, metadata={"Creator": MARK})
        return
    figure.savefig(file := io.BytesIO(), format="tiff", dpi=dpi)
    write_image(path, np.asarray(Image.open(file).convert("RGB")))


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


def _refuse_foreign(path: Path) -> None:
    if not path.exists() or (path.is_file() and _is_ours(path)):
        return
    what = "is not marked as written by focal" if path.is_file() else "is not a file"
    raise SettingError(f"{path} {what}, so it is kept. Write elsewhere, or move it away.")


def _is_ours(path: Path) -> bool:
    if not path.stat().st_size:  # There is nothing to lose.
        return True
    signature = _SIGNATURES.get(path.suffix.lower(), MARK.encode())
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return bool((re.match if rb"\A" in signature else re.search)(signature, data))


def _remove_drafts(folder: Path) -> None:
    """Each writer holds a shared lock on its folder, which the kernel frees if it is killed."""
    _swept.add(folder)
    if not (drafts := list(folder.glob(f"{_DRAFT}*"))):
        return
    with _locked(folder, fcntl.LOCK_EX, tries=1) as no_writer:
        pass
    for draft in drafts if no_writer else ():
        with contextlib.suppress(OSError):
            if _HOST in draft.name or time.time() - draft.stat().st_mtime > _ABANDONED_S:
                _delete(draft)


@contextlib.contextmanager
def _locked(folder: Path, kind: int, tries: int) -> Iterator[bool]:
    """Yield whether the lock is held. It never waits long: another program may hold the folder."""
    with contextlib.ExitStack() as stack:
        held = False
        with contextlib.suppress(OSError):
            stack.callback(os.close, handle := os.open(folder, os.O_RDONLY))
            while not held and (tries := tries - 1) >= 0:
                try:
                    fcntl.flock(handle, kind | fcntl.LOCK_NB)
                    held = True
                except BlockingIOError:
                    time.sleep(0.001 * bool(tries))
        yield held


def _delete(draft: Path) -> None:
    if draft.is_dir():
        shutil.rmtree(draft)
    draft.unlink(missing_ok=True)
