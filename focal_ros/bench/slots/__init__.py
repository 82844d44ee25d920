"""`focal bench slots`: segmentation of unfamiliar scenes, before and after adapting."""

import argparse

from focal_ros.bench.common import Table, add_common, add_parts, positive, report
from focal_ros.bench.slots import parts
from focal_ros.bench.slots.scenes import Scenes
from focal_ros.slots.settings import SCENES, STEPS

PARTS = {
    "accuracy": parts.accuracy,
    "familiar": parts.familiar,
    "time": parts.against_the_paper,
    "inventory": parts.inventory,
    "ablation": parts.ablation,
}

EXAMPLES = ["focal bench slots --data DATA"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    add_common(parser)
    add_parts(parser, PARTS)
    parser.add_argument(
        "--scenes", type=positive, default=60, help="To test on. The slow parts take a third."
    )
    parser.add_argument(
        "--training",
        nargs=2,
        type=positive,
        default=(SCENES, STEPS),
        metavar=("SCENES", "STEPS"),
        help="Of the ablation.",
    )


def run(args: argparse.Namespace) -> None:
    """Print `fg_ari` as `<form>/<method>`, for the shipped models."""
    scenes, table = Scenes(args), Table()
    for part in args.only:
        table.update(PARTS[part](scenes))
    report(table, args)
