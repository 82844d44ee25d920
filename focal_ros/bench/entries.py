"""`focal bench entries`: each command, Python entry point and service, cold and warm."""

import argparse
import functools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np

import focal_ros
from focal_ros.bench.common import (
    Table,
    add_common,
    add_parts,
    data_path,
    labelled_photos,
    race,
    report,
)
from focal_ros.bench.pipeline import own_domain
from focal_ros.errors import FocalError
from focal_ros.files import write_image
from focal_ros.nodes.startup.processes import Processes
from focal_ros.progress import track

_SIZES = {"vga": (640, 480), "4k": (3840, 2160)}
_MANY = 64
_VIEW = "--eye -2.4 -3.4 0.4 --at 2 -3.6 -0.1 -o view.png"
_COMMANDS = {
    "help": ("--help", ""),
    "doctor": ("doctor", ""),
    "classify": ("classify vga.jpg", "classify many"),
    "canonicalize": ("canonicalize vga.jpg", "canonicalize many"),
    "segment": ("segment vga.jpg", "segment many"),
    "render": (f"render plant.splat {_VIEW}", f"render apartment {_VIEW} --size 3840 2160"),
    "scene info": ("scene info plant.splat", "scene info apartment"),
    "search": ("search", "search apartment --start -2.4 -3.4 0 --text sofa"),
    "replay": ("replay svo_posed.bag", ""),
    "export": ("export --classifier", "export --codebook"),
    "prepare": ("prepare", ""),
}
"""Each on a small input, and on a large one. `bench replay` has long bags."""

EXAMPLES = ["focal bench entries --data DATA"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    add_common(parser)
    add_parts(parser, _PARTS)
    parser.add_argument("--warm", action="store_true", help="Leave out the runs with empty caches.")


def run(args: argparse.Namespace) -> None:
    """Print times in ms. Cold means with only the downloads cached."""
    report(
        {f"{part}/{k}": row for part in args.only for k, row in _PARTS[part](args).items()}, args
    )


def _commands(args: argparse.Namespace) -> Table:
    table = Table()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for index, photo in enumerate(labelled_photos(args, "flickr", _MANY)[0]):
            write_image(folder / f"many/{index}.jpg", cv2.resize(photo, (1920, 1080)))
        write_image(folder / "vga.jpg", cv2.resize(photo, _SIZES["vga"]))
        for each in ("splats/plant.splat", "splats/apartment", "bags/svo_posed.bag"):
            (folder / Path(each).name).symlink_to(data_path(args, each).absolute())
        for command, (small, large) in track(_COMMANDS.items(), "Commands", len(_COMMANDS)):
            _command_ms(small, folder)
            row = table[command] = {"ms": _command_ms(small, folder)}
            row.update({"ms_large": _command_ms(large, folder)} if large else {})
            if not args.warm:
                with tempfile.TemporaryDirectory() as empty:
                    row["ms_cold"] = _command_ms(
                        small, folder, FOCAL_CACHE=empty, NUMBA_CACHE_DIR=empty
                    )
    return table


def _command_ms(words: str, folder: Path, **environment: str) -> float:
    command, started_s = [sys.executable, "-m", "focal_ros", *words.split()], time.perf_counter()
    ended = subprocess.run(
        command, cwd=folder, env={**os.environ, **environment}, capture_output=True, text=True
    )
    if ended.returncode:
        raise FocalError(f"`focal {words}` failed: {ended.stderr[-300:]}")
    return 1000 * (time.perf_counter() - started_s)


def _python(args: argparse.Namespace) -> Table:
    photo, table = labelled_photos(args, "flickr", 1)[0][0], Table()
    entries: dict[str, Callable[[Any, np.ndarray], Any]] = {
        "ViewScorer": lambda scorer, rgb: scorer.energy([rgb]),
        "Frost": lambda frost, rgb: frost.classify([rgb]),
        "Canonicalizer": lambda repair, rgb: repair(np.rot90(rgb)).image,
        "Segmenter": lambda segmenter, rgb: segmenter.image(rgb).labels,
    }
    for name, call in entries.items():
        entry = getattr(focal_ros, name)()
        calls = {
            f"ms_{size}": functools.partial(call, entry, cv2.resize(photo, _SIZES[size]))
            for size in _SIZES
        }
        table[name] = race(calls, 2)
    return table


def _services(args: argparse.Namespace) -> Table:
    own_domain()
    from std_srvs.srv import SetBool, Trigger

    from focal_ros.nodes.testing.client import Client
    from focal_ros.srv import StateFile

    namespace, started_s = f"bench_{os.getpid()}", time.perf_counter()
    with (
        tempfile.TemporaryDirectory() as folder,
        Processes({"focal": {"batclip": True}}, namespace) as processes,
        Client("timer", namespace, processes.check) as ros,
    ):
        ros.until(lambda: ros.state("focal") == "active")
        table = {"start_with_batclip": {"ms": 1000 * (time.perf_counter() - started_s)}}
        state = StateFile.Request(path=f"{folder}/state.safetensors")
        calls = {
            f"batclip_{name}": functools.partial(ros.call, kind, f"focal/batclip/{name}", request)
            for name, kind, request in (
                ("freeze", SetBool, SetBool.Request()),
                ("reset", Trigger, Trigger.Request()),
                ("save", StateFile, state),
                ("load", StateFile, state),
            )
        }
        calls["set_parameter"] = functools.partial(ros.set, "focal", max_moves=4)
        calls["accept_goal"] = functools.partial(ros.send, preempt=True)
        return {**table, **{name: {"ms": ms} for name, ms in race(calls, 2).items()}}


_PARTS = {"commands": _commands, "python": _python, "services": _services}
