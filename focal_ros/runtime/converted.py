"""Keeps a model as a backend wants it, so that a warm start needs no torch."""

from collections.abc import Callable
from pathlib import Path

import filelock
import msgspec
import numpy as np

from focal_ros.files import atomic
from focal_ros.progress import say
from focal_ros.runtime.cache import cache_dir, digest
from focal_ros.runtime.model import ModelCard, Source


def converted(
    load: Callable[[], Source], key: object, write: Callable[[Source, Path], None]
) -> tuple[ModelCard, np.ndarray, Path]:
    """Return a model's card, its own normalisation set, and the folder that `write` filled."""
    folder = cache_dir("models") / digest(key)
    with filelock.FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            from focal_ros.runtime.norms import describe

            source = load()
            say(f"Converting {source.name} for this CPU; this happens once.")
            with atomic(folder) as draft:
                draft.mkdir()
                write(source, draft)
                card, norms = describe(source)
                np.save(draft / "norms.npy", norms)
                (draft / "card.json").write_bytes(msgspec.json.encode(card))
    card = msgspec.json.decode((folder / "card.json").read_bytes(), type=ModelCard)
    return card, np.load(folder / "norms.npy"), folder
