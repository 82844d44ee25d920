"""`focal classify`."""

import argparse
import json

from focal_ros.cli.flags import add_settings, settings_from
from focal_ros.cli.pictures import add_paths, each_picture
from focal_ros.files import list_images
from focal_ros.frost.classifier import frame_classifier
from focal_ros.frost.settings import FrostConfig

EXAMPLES = ["focal classify photos/ --json"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    add_paths(parser)
    parser.add_argument("--no-frost", action="store_true", help="Leave the model untouched.")
    add_settings(parser, FrostConfig)


def run(args: argparse.Namespace) -> None:
    """Print each picture's label."""
    paths = list_images(args.paths)
    classify = frame_classifier(settings_from(args, FrostConfig), adapt=not args.no_frost)
    for path, rgb in each_picture(paths):
        answer, seen, norm_set = classify(rgb)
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
