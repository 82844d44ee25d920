"""`focal bench frost`: the shipped codebooks on corrupted photos that they were not fitted on."""

import argparse
import functools
import zlib
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageOps

from focal_ros.bench.cells import add_resume, run_cells
from focal_ros.bench.common import Table, add_common, labelled_photos, positive, race, report
from focal_ros.corruption_names import CLEAN, CORRUPTIONS
from focal_ros.frost.classifier import Frost, run_with_sets
from focal_ros.frost.codebook import GENERIC, SHIPPED, Codebook, open_codebook
from focal_ros.runtime.cache import digest, file_stamps
from focal_ros.runtime.network import Network
from focal_ros.scoring.scorer import ViewScorer
from focal_ros.sim.corruptions import corrupt

LEFT_OUT = ("speckle_noise", "spatter")
"""Corruptions that the shipped codebooks have never seen."""

_MILD, _SEVERE = (1, 2), (4, 5)
_BATCH = 32
Cell = tuple[str, int]
Hits = dict[str, np.ndarray]
"""For each `<model>/<method>`, which photos it got right."""

EXAMPLES = ["focal bench frost --data DATA"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    add_common(parser)
    parser.add_argument(
        "--photos", type=positive, default=256, help="For each corruption and severity."
    )
    parser.add_argument("--only", choices=("accuracy", "speed"), help="Run one half.")
    add_resume(parser)


def run(args: argparse.Namespace) -> None:
    """Measure speed first, while the machine is idle, and then accuracy."""
    photos, labels = labelled_photos(args, "flickr", args.photos)
    table: Table = {} if args.only == "accuracy" else _speed(photos[0])
    if args.only != "speed":
        # As in ImageNet-C: resize to 256, crop to 224, then corrupt.
        pixels = np.stack(
            [
                np.asarray(ImageOps.fit(Image.fromarray(photo), (256, 256)))[16:240, 16:240]
                for photo in photos
            ]
        )
        key = digest(pixels.tobytes(), labels.tobytes(), file_stamps(str(SHIPPED)))
        cells = [(CLEAN, 0), *((name, level) for name in CORRUPTIONS for level in range(1, 6))]
        cells += [(name, level) for name in LEFT_OUT for level in _SEVERE]
        measure = functools.partial(_cell, photos=pixels, labels=labels)
        results = run_cells("Cells", measure, cells, Hits, key, args)
        table.update(_summarise(dict(zip(cells, results, strict=True))))
        table["resnet50/right_group"]["groups"] = len(Frost().codebook.groups) - 1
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
            "selection": lambda pixels=pixels: np.array(
                codebook.sets[codebook.diagnose(pixels[0]).norm_set]
            ),  # type: ignore[misc]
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


@functools.cache
def _models() -> dict[str, tuple[Network, Codebook, Callable[[np.ndarray], np.ndarray]]]:
    """Each worker loads both models once, on one thread."""
    frost, scorer = Frost(threads=1), ViewScorer(threads=1)
    clip = scorer.encoder.network
    return {
        "resnet50": (frost.network, frost.codebook, np.asarray),
        "clip": (clip, open_codebook("", clip), scorer.vocabulary.similarity),
    }


@functools.cache
def _per_batch() -> Callable[[np.ndarray], np.ndarray]:
    """The usual rival: normalise each batch of one corruption by its own statistics."""
    import torch

    from focal_ros.runtime.norms import FromPixels
    from focal_ros.runtime.precision import reduced_precision

    network = _models()["resnet50"][0]
    model = FromPixels(network.load().module, network.card.spec).train()
    model.model.to(memory_format=torch.channels_last)

    def logits(pixels: np.ndarray) -> np.ndarray:
        with torch.no_grad(), reduced_precision("cpu"):
            batches = np.array_split(pixels, max(len(pixels) // _BATCH, 1))
            return (
                torch.cat([model(torch.from_numpy(batch))[0] for batch in batches]).float().numpy()
            )

    return logits


def _cell(cell: Cell, photos: np.ndarray, labels: np.ndarray) -> Hits:
    (name, severity), count = cell, len(photos)
    random = np.random.default_rng([zlib.crc32(name.encode()), severity])
    pixels = np.stack(
        [corrupt(np.array(photo), name, severity, int(random.integers(2**31))) for photo in photos]
    )
    order, hits = random.permutation(count), {}
    hits["resnet50/per_batch"] = (_per_batch()(pixels[order]).argmax(1) == labels[order])[
        order.argsort()
    ]
    for model, (network, codebook, to_logits) in _models().items():
        if model == "clip" and severity == 3:
            continue  # Skipping this, and its generic set at mild severities, shortens the run.
        seen = [codebook.diagnose(frame) for frame in pixels]
        methods = {
            "unadapted": [CLEAN] * count,
            "frost": [each.norm_set for each in seen],
            "told": [codebook.set_for(name)] * count,
        }
        if model != "clip" or severity not in _MILD:
            methods[GENERIC] = [GENERIC] * count
        pairs = sorted({pair for sets in methods.values() for pair in enumerate(sets)})
        rows, sets = map(list, zip(*pairs, strict=True))
        answers = to_logits(run_with_sets(network, codebook, pixels[rows], sets)).argmax(1)
        right = dict(zip(pairs, answers == labels[rows], strict=True))
        hits.update(
            {
                f"{model}/{method}": np.array([right[pair] for pair in enumerate(chosen)])
                for method, chosen in methods.items()
            }
        )
        hits[f"{model}/right_group"] = np.array([name in each.group.split("+") for each in seen])
    return hits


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
        parts = {part: span for part, span in parts.items() if key in cells[span[0][0], span[1][0]]}
        row = table[key] = {
            f"accuracy_{part}": hits(key, *span).mean() for part, span in parts.items()
        }
        if key != plain and not key.endswith("right_group"):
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
