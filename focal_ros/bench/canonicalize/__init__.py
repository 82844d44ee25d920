"""`focal bench canonicalize`: the repair of single frames against its rivals."""

import argparse

from focal_ros.bench.canonicalize import beyond, photos, speed
from focal_ros.bench.common import Table, add_common, add_parts, positive, report

PARTS = {
    "rotation": photos.rotation,
    "colour": photos.colour,
    "contrast": photos.contrast,
    "untouched": photos.untouched,
    "stream": speed.stream,
    "time": speed.against_the_preset,
    "rolled": beyond.rolled_camera,
    "cifar": beyond.cifar,
    "viewpoint": beyond.viewpoints,
    "night": beyond.night,
    "boxes": beyond.boxes,
}

EXAMPLES = ["focal bench canonicalize --data DATA"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    add_common(parser)
    add_parts(parser, PARTS)
    parser.add_argument(
        "--photos", type=positive, default=320, help="For rotation; the other parts scale with it."
    )


def run(args: argparse.Namespace) -> None:
    """Run the parts with the shipped energy, which never saw these pictures."""
    table: Table = {}
    kit = photos.SharedModels(args)
    for part in args.only:
        table.update({f"{part}/{method}": row for method, row in PARTS[part](kit).items()})
    report(table, args)
