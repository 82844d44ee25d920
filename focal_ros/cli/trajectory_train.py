"""`focal trajectory train`."""

import argparse
import itertools
from pathlib import Path

from focal_ros.cli.flags import add_settings, settings_from
from focal_ros.errors import ModelError
from focal_ros.runtime.device import resolve_device
from focal_ros.scoring.encoder import Encoder, EncoderConfig
from focal_ros.trajectory.footage import Footage, orbits, recorded
from focal_ros.trajectory.head import FORMAT, open_head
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
    from focal_ros.runtime.threads import torch_threads
    from focal_ros.trajectory import resnet, training

    (FORMAT if args.form == "head" else resnet.FORMAT).check_target(args.out)
    count = args.orbits if args.orbits is not None else 0 if args.sources else _ORBITS
    own = (recorded(path, args.topic) for path in args.sources)
    footage, device = (
        Footage.joined(itertools.chain(own, orbits(count, encoding.device) if count > 0 else ())),
        resolve_device(encoding.device),
    )
    with torch_threads(encoding.threads):
        if args.form == "resnet":
            training.train_resnet(footage, config, device).save(args.out)
        else:
            network = Encoder(encoding).network
            if len(network.outputs(footage.frames[:1])) < 2:
                raise ModelError(f"{network.card.name} has no mid-layer. Use a ViT.")
            shipped = open_head("", network)
            head = training.train_head(
                training.Encoded.of(network, footage),
                config,
                device,
                shipped.angles if shipped else None,
            )
            head.save(args.out, network)
    print(f"Wrote {args.out}, from {len(footage.triplets)} triplets.")
