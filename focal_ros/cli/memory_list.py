"""`focal memory list`."""

import argparse
import json
from pathlib import Path

from focal_ros.cli.memories import read_time
from focal_ros.memory.store import Store

EXAMPLES = ["focal memory list things.db", "focal memory list things.db --since 2h --json"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    parser.add_argument("file", type=Path, help="A memory.")
    parser.add_argument(
        "--since",
        metavar="TIME",
        help="List only what appeared, moved or went, as in 2h or a date.",
    )
    parser.add_argument("--json", action="store_true", help="Print a JSON line for each record.")


def run(args: argparse.Namespace) -> None:
    """Print the records, oldest first."""
    since_s = None if args.since is None else read_time(args.since)
    for record in Store(args.file).records("1 order by id"):
        change = {} if since_s is None else {"change": record.change_since(since_s)}
        if all(change.values()):
            words = [f"{record.id:5}", *change.values(), record.label, str(record)]
            print(json.dumps({**record.summary(), **change}) if args.json else "  ".join(words))
