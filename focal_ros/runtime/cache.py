"""Where converted models and other things that can be made again are kept."""

import hashlib
import os
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import platformdirs

from focal_ros.files import atomic
from focal_ros.progress import say

T = TypeVar("T")


def cache_dir(*parts: str) -> Path:
    """Return a folder under `FOCAL_CACHE`, or else under the user's cache folder."""
    root = os.environ.get("FOCAL_CACHE") or platformdirs.user_cache_dir("focal_ros")
    folder = Path(root, *parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def cached(path: Path, read: Callable[[Path], T], write: Callable[[Path], object]) -> T:
    """Read a cache file. If it is missing or damaged, `write` makes it first."""
    if path.exists():
        try:
            return read(path)
        except Exception:  # Damage can surface as any error of the reader.
            say(f"The cached {path} is damaged, and is made again.")
    with atomic(path) as draft:
        write(draft)
    return read(path)


def checksum(path: Path) -> int:
    """Return a file's CRC-32."""
    value = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            value = zlib.crc32(block, value)
    return value


def digest(*parts: object) -> str:
    """Name a cache entry after everything that it depends on."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


def file_stamps(name: str) -> list[tuple[str, int, int]]:
    """Identify the present contents of a local file or folder; empty for any other name."""
    path = Path(name.removeprefix("local-dir:"))
    files = sorted(path.iterdir()) if name and path.is_dir() else [path]
    return [
        (str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns)
        for file in files
        if file.is_file()
    ]


def offline_first(load: Callable[[], T]) -> T:
    """Call `load` on the local Hugging Face cache, and go online only if that fails."""
    from huggingface_hub import constants

    if not constants.HF_HUB_OFFLINE:
        constants.HF_HUB_OFFLINE = True
        try:
            return load()
        except (OSError, RuntimeError):
            pass
        finally:
            constants.HF_HUB_OFFLINE = False
    return load()
