"""`focal identify`."""

import argparse
import json

from focal_ros.cli.flags import add_settings
from focal_ros.cli.pictures import add_paths, each_picture
from focal_ros.files import list_images
from focal_ros.recognition.settings import AnswerConfig
from focal_ros.scoring.scorer import ScorerConfig
from focal_ros.search.identifier import SETTINGS, Identifier

EXAMPLES = [
    "focal identify photos/ --prompts mug bowl teapot",
    "focal identify front.jpg side.jpg --together --examples parts/ --json",
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    add_paths(parser)
    parser.add_argument(
        "--together", action="store_true", help="They all show one thing: give one answer."
    )
    add_settings(parser, AnswerConfig, ScorerConfig)


def run(args: argparse.Namespace) -> None:
    """Print an answer for each picture, or for all of them."""
    paths = list_images(args.paths)
    identify = Identifier(**{name: value for name, value in vars(args).items() if name in SETTINGS})
    if args.together:
        verdict = identify(paths)
        print(json.dumps(verdict.summary()) if args.json else verdict.line())
        return
    for path, rgb in each_picture(paths):
        verdict = identify(rgb)
        fields = {"path": str(path), **verdict.summary()}
        print(json.dumps(fields) if args.json else f"{path}: {verdict.line()}")
