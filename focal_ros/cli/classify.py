"""`focal classify`."""

import argparse
import json
from pathlib import Path

from focal_ros.cli.flags import add_settings, settings_from
from focal_ros.errors import DataError
from focal_ros.files import list_images, read_image
from focal_ros.frost.classifier import Frost, FrostConfig, recognise, timm_network
from focal_ros.frost.codebook import shipped_codebook
from focal_ros.progress import say
from focal_ros.sim.corruptions import CLEAN


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="Pictures or folders.")
    parser.add_argument("--no-frost", action="store_true", help="Leave the model untouched.")
    parser.add_argument("--json", action="store_true", help="Print a JSON line per picture.")
    add_settings(parser, FrostConfig)


def run(args: argparse.Namespace) -> None:
    """Print each picture's label. An unreadable one is reported and the rest go on."""
    paths, config = list_images(args.paths), settings_from(args, FrostConfig)
    network = timm_network(config.model, config)
    optional = args.no_frost and not config.codebook
    codebook = shipped_codebook(network) if optional else Frost(config, network).codebook
    unreadable = 0
    for path in paths:
        try:
            pixels = network.pixels([read_image(path)])
        except DataError as error:
            if len(paths) == 1:
                raise
            say(str(error))
            unreadable += 1
            continue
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
    if unreadable:
        raise DataError(f"{unreadable} of {len(paths)} pictures could not be read.")
