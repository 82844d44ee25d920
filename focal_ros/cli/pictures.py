"""What the commands that take pictures share."""

import argparse
import collections
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from focal_ros.errors import DataError, SettingError
from focal_ros.files import check_outputs, read_image
from focal_ros.geometry.camera import Pinhole
from focal_ros.progress import say


def add_paths(parser: argparse.ArgumentParser) -> None:
    """Add the pictures and `--json`."""
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="Pictures or folders.")
    parser.add_argument("--json", action="store_true", help="Print a JSON line per picture.")


def each_picture(paths: list[Path]) -> Iterator[tuple[Path, np.ndarray]]:
    """An unreadable picture is reported and the rest go on; at the end, that is an error."""
    unreadable = 0
    for path in paths:
        try:
            rgb = read_image(path)
        except DataError as error:
            if len(paths) == 1:
                raise
            say(str(error))
            unreadable += 1
        else:
            yield path, rgb
    if unreadable:
        raise DataError(f"{unreadable} of {len(paths)} pictures could not be read.")


def add_depth(parser: argparse.ArgumentParser) -> None:
    """Add `--depth` and `--fov-deg`."""
    parser.add_argument("--depth", type=Path, help="One picture's depth: a 16-bit PNG in mm.")
    parser.add_argument(
        "--fov-deg", type=float, default=65, help="The horizontal field of view for --depth."
    )


def depth_camera(args: argparse.Namespace, rgb: np.ndarray) -> Pinhole:
    """Return the camera that `--fov-deg` describes."""
    if not 5 <= args.fov_deg <= 170:
        raise SettingError(f"--fov-deg must be from 5 to 170, not {args.fov_deg}.")
    return Pinhole.with_fov(rgb.shape[1], rgb.shape[0], args.fov_deg)


def targets_in(out: Path, paths: list[Path], endings: Sequence[str]) -> dict[Path, list[Path]]:
    """Mirror the pictures' folders, keeping whole names: `a.jpg` becomes `a.jpg.png`."""
    root = os.path.commonpath([path.parent.resolve() for path in paths])
    inside = {path: out / path.parent.resolve().relative_to(root) / path.name for path in paths}
    targets = {
        path: [name if name.suffix == ending else Path(f"{name}{ending}") for ending in endings]
        for path, name in inside.items()
    }
    if {each.resolve() for some in targets.values() for each in some} & set(
        map(Path.resolve, paths)
    ):
        raise SettingError(f"Writing to {out} would replace the pictures. Choose another --out.")
    written = collections.Counter(each for some in targets.values() for each in some)
    if twice := [each for each, count in written.items() if count > 1]:
        raise SettingError(f"Two pictures would both be written to {twice[0]}. Rename one.")
    check_outputs(*written)
    return targets
