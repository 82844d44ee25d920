"""Keeps a model as a backend wants it, so that a warm start needs no torch."""

import contextlib
import shutil
from collections.abc import Callable
from pathlib import Path

import filelock
import msgspec
import numpy as np

from focal_ros.files import atomic
from focal_ros.progress import say
from focal_ros.runtime.cache import cache_dir, checksum, digest
from focal_ros.runtime.model import ModelCard, Source

_CONTENTS = "contents.json"
_Contents = dict[str, tuple[int, int, int]]
"""Each file's size, time of change and checksum."""


def converted(
    load: Callable[[], Source], key: object, write: Callable[[Source, Path], None]
) -> tuple[ModelCard, np.ndarray, Path]:
    """Return a model's card, its own normalisation set, and the folder that `write` filled."""
    folder = cache_dir("models") / digest(key)
    with filelock.FileLock(folder.with_suffix(".lock")):
        if not _is_whole(folder):
            from focal_ros.runtime.norms import describe

            source = load()
            # A copy from version 0.2 has no list of contents: it is unchecked, not damaged.
            damaged = (folder / _CONTENTS).exists()
            why = "its cached copy is damaged" if damaged else "this happens once"
            say(f"Converting {source.name} for this CPU; {why}.")
            shutil.rmtree(folder, ignore_errors=True)
            with atomic(folder) as draft:
                draft.mkdir()
                write(source, draft)
                card, norms = describe(source)
                np.save(draft / "norms.npy", norms)
                (draft / "card.json").write_bytes(msgspec.json.encode(card))
                _list_contents(draft)
    card = msgspec.json.decode((folder / "card.json").read_bytes(), type=ModelCard)
    return card, np.load(folder / "norms.npy"), folder


def _list_contents(folder: Path) -> None:
    files = (file for file in folder.glob("[!.]*") if file.name != _CONTENTS)
    contents = {f.name: (f.stat().st_size, f.stat().st_mtime_ns, checksum(f)) for f in files}
    with atomic(folder / _CONTENTS) as draft:
        draft.write_bytes(msgspec.json.encode(contents))


def _is_whole(folder: Path) -> bool:
    """Only a file that was touched or copied is read through, so a warm start stays quick."""
    touched = False
    try:
        contents = msgspec.json.decode((folder / _CONTENTS).read_bytes(), type=_Contents)
        for name, (size, changed_ns, crc) in contents.items():
            if ((now := (folder / name).stat()).st_size, now.st_mtime_ns) != (size, changed_ns):
                touched = True
                if now.st_size != size or checksum(folder / name) != crc:
                    return False
    except (FileNotFoundError, msgspec.DecodeError):
        return False
    if touched:
        with contextlib.suppress(OSError):  # The cache may be read-only.
            _list_contents(folder)
    return True
