"""`focal bench frost`: the shipped codebooks on corrupted photos that they were not fitted on."""

import argparse
import functools
import zlib
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageOps

from focal_ros.bench.cells import add_resume, run_cells
from focal_ros.bench.common import (
    Table,
    add_common,
    add_parts,
    labelled_photos,
    positive,
    race,
    report,
)
from focal_ros.bench.frost.cameras import other_generator, real_photos
from focal_ros.bench.frost.methods import METHODS, MODELS, Entrants, Hits
from focal_ros.corruption_names import CLEAN, CORRUPTIONS
from focal_ros.frost.classifier import Frost
from focal_ros.frost.codebook import SHIPPED
from focal_ros.runtime.cache import digest, file_stamps
from focal_ros.sim.corruptions import corrupt

LEFT_OUT = ("speckle_noise", "spatter")
"""Corruptions that the shipped codebooks have never seen."""

_MILD, _SEVERE = (1, 2), (4, 5)
Cell = tuple[str, int]

EXAMPLES = ["focal bench frost --data DATA"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    add_common(parser)
    parser.add_argument(
        "--photos", type=positive, default=256, help="For each corruption and severity."
    )
    add_parts(parser, ("speed", "real", "cameras", "accuracy"))
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS, help="Run some.")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS, help="Run some.")
    parser.add_argument("--severe", action="store_true", help="Leave out severities 1 to 3.")
    parser.add_argument(
        "--rivals", default="", metavar="DIR", help="Also run the codebooks in this folder."
    )
    add_resume(parser)


def run(args: argparse.Namespace) -> None:
    """Measure speed first, while the machine is idle, and then accuracy."""
    photos, labels = labelled_photos(args, "flickr", args.photos)
    entrants = Entrants(tuple(args.models), tuple(args.methods), args.rivals)
    key = (entrants, file_stamps(str(SHIPPED)), file_stamps(args.rivals))
    table: Table = _speed(photos[0]) if "speed" in args.only else {}
    if "real" in args.only:
        table.update(real_photos(args))
    if "cameras" in args.only:
        table.update(other_generator(args, entrants, key))
    if "accuracy" in args.only:
        # As in ImageNet-C: resize to 256, crop to 224, then corrupt.
        pixels = np.stack(
            [
                np.asarray(ImageOps.fit(Image.fromarray(photo), (256, 256)))[16:240, 16:240]
                for photo in photos
            ]
        )
        levels = _SEVERE if args.severe else range(1, 6)
        cells = [(CLEAN, 0), *((name, level) for name in CORRUPTIONS for level in levels)]
        cells += [(name, level) for name in LEFT_OUT for level in _SEVERE]
        measure = functools.partial(_cell, photos=pixels, labels=labels, entrants=entrants)
        results = run_cells("Cells", measure, cells, Hits, digest(pixels.tobytes(), key), args)
        table.update(_summarise(dict(zip(cells, results, strict=True))))
        table[f"{args.models[0]}/right_group"]["groups"] = len(Frost().codebook.groups) - 1
    report(table, args)


def _speed(photo: np.ndarray) -> Table:
    import timm
    import torch

    frost = Frost()
    network, codebook, model = frost.network, frost.codebook, frost.network.load().module
    model.to(network.device)
    preprocess = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    table: Table = {}
    for name, size in (("photo", photo.shape[1::-1]), ("vga", (640, 480)), ("1080p", (1920, 1080))):
        frame = corrupt(np.asarray(Image.fromarray(photo).resize(size)), "gaussian_noise", 5, 0)
        pixels = network.pixels([frame])
        runners: dict[str, Callable[[], object]] = {
            "frost": lambda frame=frame: frost.classify([frame]),  # type: ignore[misc]
            "timm_fp32": torch.no_grad()(
                lambda frame=frame: int(
                    model(preprocess(Image.fromarray(frame))[None].to(network.device)).argmax()
                )
            ),
            "selection": lambda pixels=pixels: codebook.norms(codebook.diagnose(pixels[0]).blend),  # type: ignore[misc]
            "classifier": functools.partial(network, pixels),
        }
        ms = race(runners, rounds=6, repeats=5)
        table[f"speed_{name}/frost"] = {"ms": ms["frost"], "speedup": ms["timm_fp32"] / ms["frost"]}
        table[f"speed_{name}/timm_fp32"] = {"ms": ms["timm_fp32"]}
        table[f"speed_{name}/selection"] = {
            "ms": ms["selection"],
            "share": ms["selection"] / ms["classifier"],
        }
    return table


def _cell(cell: Cell, photos: np.ndarray, labels: np.ndarray, entrants: Entrants) -> Hits:
    name, severity = cell
    random = np.random.default_rng([zlib.crc32(name.encode()), severity])
    frames = [corrupt(np.array(x), name, severity, int(random.integers(2**31))) for x in photos]
    return entrants.hits(frames, labels, name)


def _summarise(cells: dict[Cell, Hits]) -> Table:
    def hits(key: str, names: tuple[str, ...], levels: tuple[int, ...]) -> np.ndarray:
        """Each photo's mean over some cells."""
        return np.mean([cells[name, level][key] for name in names for level in levels], axis=0)

    table: Table = {}
    for key in cells[CLEAN, 0]:
        plain = f"{key.split('/')[0]}/unadapted"
        parts = {
            CLEAN: ((CLEAN,), (0,)),
            "4_5": (CORRUPTIONS, _SEVERE),
            "1_2": (CORRUPTIONS, _MILD),
            "3": (CORRUPTIONS, (3,)),
        }
        for name in CORRUPTIONS:
            parts.update({f"{name}_1_2": ((name,), _MILD), f"{name}_4_5": ((name,), _SEVERE)})
        parts.update({f"left_out_{name}_4_5": ((name,), _SEVERE) for name in LEFT_OUT})
        parts = {part: span for part, span in parts.items() if (span[0][0], span[1][0]) in cells}
        row = table[key] = {
            f"accuracy_{part}": hits(key, *span).mean() for part, span in parts.items()
        }
        if key != plain and not key.endswith(("right_group", "flagged")):
            error = 1 - hits(plain, *parts["4_5"]).mean()
            gains = [
                hits(key, *span) - hits(plain, *span)
                for part, span in parts.items()
                if "left_out" not in part
            ]
            worst = min(gains, key=np.mean)
            row["error_reduction_4_5"] = (row["accuracy_4_5"] - 1 + error) / max(error, 1e-9)
            row["worst_change"] = worst.mean()
            row["worst_change_ci95"] = 1.96 * worst.std() / np.sqrt(len(worst))
    return table
