"""Reading pictures and writing outputs.

No output replaces a file that focal did not write. A command calls `check_outputs` before its long
work, and then writes with `write_json`, `write_image`, `write_figure` or `output`. What it writes
carries `MARK`, by which a later run knows that it may replace it.
"""

import contextlib
import fcntl
import functools
import io
import json
import logging
import mmap
import os
import re
import shutil
import tempfile
import time
import uuid
import zlib
from collections.abc import Iterable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, PngImagePlugin

from focal_ros.errors import DataError, FocalError, SettingError
from focal_ros.photos import as_shown, open_picture

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WRITABLE = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
IMAGE_SUFFIXES = {
    *_WRITABLE,
    *(".avif", ".gif", ".heic", ".heif", ".hif", ".jfif", ".jp2", ".jpe", ".mpo", ".pbm", ".pnm"),
}
UNREAD_SUFFIXES = {".arw", ".cr2", ".cr3", ".dng", ".jxl", ".nef", ".orf", ".raf", ".rw2"}
"""Raw and JPEG XL photos."""

HIDDEN = (".", "__MACOSX", "@eaDir")
"""How the names start that systems put among a user's files."""

WHOLE_PIXELS = 8192 * 6144
"""A larger picture is read at a half or a quarter of its size."""

MARK = "Written by focal_ros"
"""Put it anywhere in a file's metadata. Formats in `_SIGNATURES` are known by those instead."""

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
_UNREADABLE = (
    OSError,
    ValueError,
    EOFError,
    SyntaxError,
    RuntimeError,
    Image.DecompressionBombError,
)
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


def read_image(path: Path, most_pixels: int = WHOLE_PIXELS) -> np.ndarray:
    """Read a picture as a viewer shows it: RGB `uint8`, (H, W, 3), halved until it fits."""
    if path.suffix.lower() in UNREAD_SUFFIXES:
        raise DataError(f"{path} is a raw or JPEG XL photo. Export it as JPEG, PNG or HEIC.")
    try:
        with open_picture(path) as stored:
            rgb, factor = as_shown(stored, most_pixels)
    except _UNREADABLE as error:
        raise DataError(f"{path} is not a readable picture: {error}") from None
    if factor > 1 and most_pixels == WHOLE_PIXELS:
        _warn_once(f"{path} is very large, so it is read at {rgb.shape[1]}x{rgb.shape[0]}.")
    return rgb


def decode_image(data: bytes) -> np.ndarray:
    """As `read_image`, for a file's content."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "photo")).write_bytes(data)
        try:
            return read_image(path)
        except DataError:
            raise DataError(
                "The photo is not a readable picture. Send a JPEG or PNG file."
            ) from None


def read_depth(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    """Read a 16-bit picture of millimetres as metres, with NaN where it is zero."""
    try:
        with open_picture(path) as stored:
            if not stored.mode.startswith("I"):
                raise ValueError(f"its pixels are {stored.mode}")
            millimetres = np.asarray(stored, np.float32)
    except _UNREADABLE as error:
        raise DataError(f"{path} is not a 16-bit depth picture: {error}") from None
    if millimetres.shape != shape:
        raise DataError(f"{path} is {millimetres.shape}, but must be {shape} like its picture.")
    return np.where(millimetres > 0, millimetres / 1000, np.float32(np.nan))


def list_images(paths: Iterable[Path]) -> list[Path]:
    """Expand folders to the pictures below them, with `frame2` before `frame10`."""
    found = []
    for path in paths:
        if path.is_dir():
            files = sorted(_files_below(path, set()), key=natural_order)
            if not (inside := [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]):
                raise DataError(f"{path} holds no {', '.join(sorted(IMAGE_SUFFIXES))} files.")
            report_skipped(path, [f for f in files if f.suffix.lower() not in IMAGE_SUFFIXES])
            found += inside
        elif path.exists():
            found.append(path)
        else:
            raise DataError(f"{path} does not exist. Pass a picture or a folder of pictures.")
    return found


def report_skipped(folder: Path, files: Iterable[Path]) -> None:
    """Say in one line which of a folder's files are not read as pictures."""
    kinds: dict[str, list[Path]] = {}
    for file in files:
        kinds.setdefault(file.suffix.lower(), []).append(file)
    named = [
        f"{first.relative_to(folder)}" + f" and {len(rest)} more like it" * bool(rest)
        for first, *rest in kinds.values()
    ]
    if named:
        _warn_once(f"Skipped in {folder}, as no picture format that is read: {', '.join(named)}.")


def natural_order(path: Path) -> list[Decimal | str]:
    """Return a sort key in which numbers, decimal stamps included, compare by value."""
    parts = re.split(r"(\d+(?:\.\d+)?)", str(path))
    return [Decimal(part) if index % 2 else part for index, part in enumerate(parts)]


@functools.lru_cache(1000)
def _warn_once(message: str) -> None:
    logging.getLogger(__name__).warning(message)


def _files_below(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Links to folders are followed, each once."""
    seen.add(folder.resolve())
    for entry in sorted(folder.iterdir(), key=lambda each: (each.is_symlink(), each)):
        if entry.name.startswith(HIDDEN):
            continue
        if not entry.is_dir():
            yield entry
        elif not os.access(entry, os.R_OK | os.X_OK):
            _warn_once(f"Skipped {entry}, which may not be read.")
        elif entry.resolve() not in seen:
            yield from _files_below(entry, seen)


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
