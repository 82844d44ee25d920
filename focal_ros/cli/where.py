"""`focal where`."""

import argparse
import json
from pathlib import Path

from focal_ros.cli.memories import add_models, open_memory
from focal_ros.files import read_image
from focal_ros.memory.recall import LEAST_CONFIDENCE
from focal_ros.progress import say
from focal_ros.search.types import Goal

EXAMPLES = ['focal where things.db "the ladder"', "focal where things.db --photo drill.jpg --json"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    parser.add_argument("file", type=Path, help="A memory.")
    parser.add_argument("text", nargs="*", help="Words, or a label that --examples teaches.")
    parser.add_argument("--photo", type=Path, help="A picture of the very thing.")
    parser.add_argument(
        "--least", type=float, default=LEAST_CONFIDENCE, help="The least confidence to list."
    )
    parser.add_argument("--json", action="store_true", help="Print a JSON line for each match.")
    add_models(parser)


def run(args: argparse.Namespace) -> None:
    """Print the matches, best first."""
    goal = Goal("find", text=" ".join(args.text), photo=args.photo and read_image(args.photo))
    matches = open_memory(args, args.file).seeking(goal).recall(least=args.least)
    for match in matches:
        print(json.dumps(match.summary()) if args.json else match)
    if not matches:
        say(f"Nothing that is remembered looks like {goal.text}.")
