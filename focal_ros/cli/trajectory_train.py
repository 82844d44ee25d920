"""`focal trajectory train`."""

import argparse
import itertools
from pathlib import Path

from focal_ros.cli.flags import add_settings, settings_from
from focal_ros.scoring.encoder import EncoderConfig
from focal_ros.trajectory.footage import Footage, orbits, recorded
from focal_ros.trajectory.head import FORMAT
from focal_ros.trajectory.settings import TrainingConfig

_ORBITS = 150

EXAMPLES = ["focal trajectory train run.mcap -o head.safetensors --steps 2000"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    parser.add_argument(
        "sources",
        nargs="*",
        type=Path,
        metavar="SOURCE",
        help="Bags, or folders that each hold one sequence.",
    )
    parser.add_argument(
        "-o", "--out", type=Path, required=True, help="The .safetensors file to write."
    )
    parser.add_argument(
        "--form",
        choices=("head", "resnet"),
        default="head",
        help="A small head on CLIP (the default), or a ResNet.",
    )
    parser.add_argument(
        "--orbits",
        type=int,
        help=f"Simulated orbits to add. Default: {_ORBITS} if there is no source.",
    )
    parser.add_argument("--topic", default="", help="The camera, if a bag has several.")
    add_settings(parser, TrainingConfig, EncoderConfig)


def run(args: argparse.Namespace) -> None:
    """Pick triplets, train and write. The same command goes on from where it was interrupted."""
    config, encoding = settings_from(args, TrainingConfig), settings_from(args, EncoderConfig)
    from focal_ros.trajectory import resnet, training

    (FORMAT if args.form == "head" else resnet.FORMAT).check_target(args.out)
    count = args.orbits if args.orbits is not None else 0 if args.sources else _ORBITS
    own = (recorded(path, args.topic) for path in args.sources)
    simulated = orbits(count, encoding.device) if count > 0 else ()
    footage = Footage.joined(itertools.chain(own, simulated))
    training.train_and_save(args.form, footage, config, encoding, args.out)
    print(f"Wrote {args.out}, from {len(footage.triplets)} triplets.")
