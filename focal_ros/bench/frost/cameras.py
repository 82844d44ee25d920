"""FROST away from the code that it was fitted with: another generator, and real photos."""

import argparse
import functools
import zlib

import numpy as np

from focal_ros.bench.cells import run_cells
from focal_ros.bench.common import Table, data_path, labelled_photos
from focal_ros.bench.frost.ffmpeg_camera import KINDS, LEVELS, damage
from focal_ros.bench.frost.methods import Entrants, Hits
from focal_ros.corruption_names import CLEAN
from focal_ros.files import list_images, read_image
from focal_ros.frost.classifier import Frost
from focal_ros.frost.health import picture_fault
from focal_ros.runtime.cache import digest

_REAL = {
    "dark": ("night", "low_light"),
    "hazy": ("haze",),
    "blurred": ("blur/defocus", "blur/motion"),
    "day_and_sharp": ("day", "blur/sharp"),
}


def other_generator(args: argparse.Namespace, entrants: Entrants, key: object) -> Table:
    """Give each kind and level its own share of the photos, and all of them to `clean`."""
    kinds = [(kind, level) for kind in KINDS for level in LEVELS]
    photos, labels = labelled_photos(args, "flickr", args.photos * len(kinds))
    order = np.random.default_rng(0).permutation(len(photos))
    shown = np.resize(order, (len(kinds), args.photos))
    cells = [(*kind, tuple(rows)) for kind, rows in zip(kinds, shown.tolist(), strict=True)]
    cells += [(CLEAN, 0, tuple(x.tolist())) for x in np.array_split(range(len(photos)), len(kinds))]
    measure = functools.partial(_cell, photos=photos, labels=labels, entrants=entrants)
    results = run_cells("Cameras", measure, cells, Hits, digest(key, labels.tobytes()), args)
    table: Table = {}
    for name in results[0]:
        model, method = name.split("/")
        if method == "right_group":
            continue
        damaged, clean, plain, plain_clean = (
            join([each[which] for each in part]).astype(float)
            for which in (name, f"{model}/unadapted")
            for join, part in (
                (np.stack, results[: len(kinds)]),
                (np.hstack, results[len(kinds) :]),
            )
        )
        by_kind = damaged.reshape(len(KINDS), -1).mean(1)
        row = table[f"cameras/{name}"] = {
            "accuracy": damaged.mean(),
            "accuracy_clean": clean.mean(),
        }
        row.update({f"accuracy_{kind}": x for kind, x in zip(KINDS, by_kind, strict=True)})
        if method not in ("unadapted", "flagged"):
            added, gained = (plain_clean[shown] - plain).ravel(), (damaged - plain).ravel()
            share = row["added_error_removed"] = gained.sum() / max(added.sum(), 1)
            spread = np.linalg.norm(gained - share * added) / max(added.sum(), 1)
            row["added_error_removed_ci95"] = 1.96 * spread
    return table


def real_photos(args: argparse.Namespace) -> Table:
    """Return the share of each kind of real photo that is not called clean."""
    frost, row = Frost(), {}
    for name, folders in _REAL.items():
        files = list_images([data_path(args, f"degraded/{folder}") for folder in folders])
        flagged = [
            bool(picture_fault(rgb))
            or frost.codebook.diagnose(frost.network.pixels([rgb])[0]).corruption != CLEAN
            for rgb in map(read_image, files)
        ]
        row.update({f"flagged_{name}": float(np.mean(flagged)), f"photos_{name}": len(files)})
    return {"real/resnet50": row}


def _cell(
    cell: tuple[str, int, tuple[int, ...]],
    photos: list[np.ndarray],
    labels: np.ndarray,
    entrants: Entrants,
) -> Hits:
    kind, level, rows = cell
    random = np.random.default_rng([zlib.crc32(kind.encode()), level])
    frames = [damage(photos[row], kind, level, random) if level else photos[row] for row in rows]
    return entrants.hits(frames, labels[list(rows)], kind)
