"""What the benchmarks share: arguments, data, timing and reports."""

import argparse
import collections
import json
import os
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from focal_ros.errors import DataError, SettingError
from focal_ros.files import list_images, read_image

T = TypeVar("T")
Table = dict[str, dict[str, float]]
"""`{method: {metric: number}}`. Accuracies and rates are fractions."""


class Tally:
    """Collects a value for each picture or scene, and gives the means."""

    def __init__(self) -> None:
        self.rows: dict[str, dict[str, list[float]]] = collections.defaultdict(
            lambda: collections.defaultdict(list)
        )

    def add(self, method: str, **values: ArrayLike) -> None:
        """Note some metrics, each as one value or as several."""
        for metric, value in values.items():
            self.rows[method][metric] += np.ravel(value).astype(float).tolist()

    def table(self) -> Table:
        """Return the means, and the number of samples."""
        return {
            method: {
                **{metric: np.mean(values or [0]) for metric, values in row.items()},
                "samples": max(map(len, row.values())),
            }
            for method, row in self.rows.items()
        }


def add_common(parser: argparse.ArgumentParser) -> None:
    """Add `--data` and `--json`."""
    parser.add_argument(
        "--data",
        type=Path,
        default=os.environ.get("FOCAL_DATA"),
        help="The data folder; by default $FOCAL_DATA.",
    )
    parser.add_argument("--json", action="store_true", help="Print JSON.")


def add_parts(parser: argparse.ArgumentParser, parts: Iterable[str]) -> None:
    """Add `--only`."""
    names = list(parts)
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="Run some parts.")


def positive(text: str) -> int:
    """Read a count from the command line."""
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def data_path(args: argparse.Namespace, name: str) -> Path:
    """Return a file or folder of the data, which must exist."""
    if args.data is None:
        raise SettingError(
            "Give the data folder with --data DIR. docs/benchmarks.md has its layout."
        )
    if not (path := Path(args.data, name)).exists():
        raise DataError(f"{path} does not exist. docs/benchmarks.md has the data folder's layout.")
    return path


def labelled_photos(
    args: argparse.Namespace, folder: str, most: int
) -> tuple[list[np.ndarray], np.ndarray]:
    """Return an even sample of `photos/<folder>/<wnid>/`, with ImageNet class indices."""
    classes = json.loads(data_path(args, "photos/classes.json").read_bytes())
    index = {wnid: number for number, (wnid, _) in enumerate(classes)}
    files = [
        file
        for file in list_images([data_path(args, f"photos/{folder}")])
        if file.parent.name in index
    ]
    if not files:
        raise DataError(f"photos/{folder} has no pictures in folders named as in classes.json.")
    files = even_sample(files, most)
    return list(map(read_image, files)), np.array([index[file.parent.name] for file in files])


def even_sample(items: list[T], most: int) -> list[T]:
    """Return up to `most` items, evenly spaced."""
    return [items[i * len(items) // most] for i in range(most)] if len(items) > most else items


def interval(values: np.ndarray) -> float:
    """Return half the width of the mean's 95% interval."""
    from scipy import stats

    return (
        float(stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)) if len(values) > 1 else 1.0
    )


def object_labels(args: argparse.Namespace) -> dict[str, str]:
    """Return each scanned object's label, by the name of its folder."""
    return dict(json.loads(data_path(args, "objects/labels.json").read_bytes()))


def object_vocabulary(named: Mapping[str, str], known: tuple[str, ...]) -> tuple[str, ...]:
    """Return the known labels, and then those of the objects that they lack."""
    return (*known, *sorted(set(named.values()) - set(known)))


def race(
    runners: Mapping[str, Callable[[], object]], rounds: int, repeats: int = 3
) -> dict[str, float]:
    """Return each runner's median time in ms. They take turns, so that all meet the same load."""
    times: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(rounds):
        for name, runner in runners.items():
            time.sleep(0.05)  # The last runner's threads stop spinning.
            runner()
            for _ in range(repeats):
                started = time.perf_counter()
                runner()
                times[name].append(1000 * (time.perf_counter() - started))
    return {name: float(np.median(values)) for name, values in times.items()}


def report(table: Table, args: argparse.Namespace) -> None:
    """Print the results."""
    rounded = {
        key: {name: round(float(value), 4) for name, value in row.items()}
        for key, row in table.items()
    }
    if args.json:
        print(json.dumps(rounded, indent=1, allow_nan=False))
        return
    for key, row in rounded.items():
        print(f"{key:32}", "  ".join(f"{name} {value:g}" for name, value in row.items()))
