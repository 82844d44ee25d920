"""`focal classify`."""

import argparse
import json

from focal_ros.cli.flags import add_settings, settings_from
from focal_ros.cli.pictures import add_paths, each_picture
from focal_ros.corruption_names import CLEAN
from focal_ros.files import list_images
from focal_ros.frost.classifier import Frost, recognise, timm_network
from focal_ros.frost.codebook import shipped_codebook
from focal_ros.frost.settings import FrostConfig

EXAMPLES = ["focal classify photos/ --json"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    add_paths(parser)
    parser.add_argument("--no-frost", action="store_true", help="Leave the model untouched.")
    add_settings(parser, FrostConfig)


def run(args: argparse.Namespace) -> None:
    """Print each picture's label."""
    paths, config = list_images(args.paths), settings_from(args, FrostConfig)
    network = timm_network(config.model, config)
    optional = args.no_frost and not config.codebook
    codebook = shipped_codebook(network) if optional else Frost(config, network).codebook
    for path, rgb in each_picture(paths):
        pixels = network.pixels([rgb])
        seen = codebook.diagnose(pixels[0]) if codebook else None
        norm_set = CLEAN if args.no_frost or not seen else seen.norm_set
        logits = network(pixels, codebook.sets[norm_set] if codebook else None)[0]
        (answer,) = recognise(logits, network.card.labels)
        line = {
            "path": str(path),
            "corruption": seen and seen.corruption,
            "group": seen and seen.group,
            "corruption_confidence": seen and seen.confidence,
            "norm_set": norm_set,
            **vars(answer),
        }
        text = f"{path}: {answer.label} ({answer.probability:.0%}), {line['corruption']}"
        print(json.dumps(line) if args.json else text)
