"""What the commands that take pictures share."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from focal_ros.errors import DataError
from focal_ros.files import read_image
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
