"""Keeps each finished part of a benchmark, so that an interrupted run can go on."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np

from focal_ros import __version__
from focal_ros.files import atomic
from focal_ros.progress import say, track
from focal_ros.runtime.cache import cache_dir, digest
from focal_ros.runtime.parallel import spread

T = TypeVar("T")
R = TypeVar("R")


def add_resume(parser: argparse.ArgumentParser) -> None:
    """Add `--resume`."""
    parser.add_argument("--resume", action="store_true", help="Keep what an earlier run finished.")


def remembered(key: object, resume: bool, compute: Callable[[], R], kind: type[R]) -> R:
    """Return what `compute` gives, a `kind`; with `resume`, what it gave an earlier run."""
    if not (resume and _is_stored(key)):
        _store(key, compute())
    return _load(key, kind)


def run_cells(
    title: str,
    function: Callable[[T], R],
    cells: Sequence[T],
    kind: type[R],
    depends_on: object,
    args: argparse.Namespace,
) -> list[R]:
    """As `remembered` for each cell, in parallel. A cell is known by its `repr`."""
    keys = [(title, cell, depends_on) for cell in cells]
    wanted = [i for i, key in enumerate(keys) if not (args.resume and _is_stored(key))]
    if len(wanted) < len(cells):
        say(f"{title}: {len(cells) - len(wanted)} of {len(cells)} are kept from an earlier run.")
    jobs = spread(function, [cells[i] for i in wanted], getattr(args, "ray_address", ""))
    for index, result in track(jobs, title, len(wanted)):
        _store(keys[wanted[index]], result)
    return [_load(key, kind) for key in keys]


def _path(key: object) -> Path:
    return cache_dir("bench") / f"{digest(key, __version__)}.json"


def _is_stored(key: object) -> bool:
    try:
        msgspec.json.decode(_path(key).read_bytes())
    except (FileNotFoundError, msgspec.DecodeError):
        return False
    return True


def _store(key: object, result: object) -> None:
    with atomic(_path(key)) as draft:
        draft.write_bytes(msgspec.json.encode(result, enc_hook=lambda array: array.tolist()))


def _load(key: object, kind: type[R]) -> R:
    return msgspec.json.decode(
        _path(key).read_bytes(), type=kind, dec_hook=lambda _, values: np.array(values)
    )
