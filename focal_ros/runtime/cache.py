"""Where converted models and other things that can be made again are kept."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import platformdirs

T = TypeVar("T")


def cache_dir(*parts: str) -> Path:
    """Return a folder under `FOCAL_CACHE`, or else under the user's cache folder."""
    root = os.environ.get("FOCAL_CACHE") or platformdirs.user_cache_dir("focal_ros")
    folder = Path(root, *parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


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
