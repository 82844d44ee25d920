"""`focal frost fit`."""

import argparse
import dataclasses
from pathlib import Path

from focal_ros.cli.flags import add_settings, settings_from
from focal_ros.errors import SettingError
from focal_ros.frost.classifier import timm_network
from focal_ros.frost.codebook import open_codebook
from focal_ros.frost.settings import MAX_FRAMES, FitConfig, FrostConfig
from focal_ros.progress import say
from focal_ros.recordings.frames import sample_frames
from focal_ros.runtime.device import RuntimeConfig
from focal_ros.scoring.energy import LOGIT_SCALE
from focal_ros.scoring.scorer import ViewScorer

EXAMPLES = [
    "focal frost fit clean_frames/ --model clip -o mine.safetensors",
    "focal frost fit drive.mcap --base --condition dusty=dusty.mcap -o dusty.safetensors",
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    parser.add_argument("frames", type=Path, help="A folder or a bag of clean frames.")
    parser.add_argument(
        "-o", "--out", type=Path, default=Path("codebook.safetensors"), help="The file to write."
    )
    parser.add_argument(
        "--model",
        default=FrostConfig.model,
        help="A timm model; `clip` for the default CLIP, or `clip:ARCHITECTURE/WEIGHTS`.",
    )
    parser.add_argument(
        "--condition",
        action="append",
        default=[],
        metavar="NAME=PATH",
        help="Add a condition from a folder or a bag recorded in it. May be repeated.",
    )
    parser.add_argument(
        "--base",
        nargs="?",
        const="",
        metavar="FILE",
        help="Keep the sets of this codebook (alone: the shipped one) and only add conditions.",
    )
    parser.add_argument("--topic", default="", help="The camera topic, if a bag has several.")
    add_settings(parser, FitConfig, RuntimeConfig)


def run(args: argparse.Namespace) -> None:
    """Fit and save a codebook."""
    config, runtime = settings_from(args, FitConfig), settings_from(args, RuntimeConfig)
    recorded = {name: path for name, _, path in (text.partition("=") for text in args.condition)}
    if not all(recorded.values()) or len(recorded) < len(args.condition):
        raise SettingError(
            "Each --condition needs its own name and a path, as in dusty=aisle.mcap."
        )
    if args.out.is_dir():
        raise SettingError(f"{args.out} is a folder. Give --out a file name.")

    class_vectors = None
    if args.model.partition(":")[0] == "clip":
        model, _, pretrained = args.model.partition(":")[2].partition("/")
        names = {"model": model, "pretrained": pretrained} if model else {}
        scorer = ViewScorer(**dataclasses.asdict(runtime), **names)
        network, class_vectors = scorer.encoder.network, LOGIT_SCALE * scorer.vocabulary.vectors
    else:
        network = timm_network(args.model, runtime)
    base = None if args.base is None else open_codebook(args.base, network)

    side = 2 * max(network.card.spec.height, network.card.spec.width)
    frames, *others = (
        sample_frames(Path(path).expanduser(), MAX_FRAMES, side, args.topic)
        for path in (args.frames, *recorded.values())
    )
    from focal_ros.frost.fit import fit_codebook

    conditions = dict(zip(recorded, others, strict=True))
    fit_codebook(network, frames, config, conditions, base, class_vectors).save(args.out)
    say(f"Wrote {args.out}")
