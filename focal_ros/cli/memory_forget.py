"""`focal memory forget`."""

import argparse
from pathlib import Path

from focal_ros.cli.memories import read_time
from focal_ros.errors import SettingError
from focal_ros.memory.store import Store

EXAMPLES = ["focal memory forget things.db 12 31", "focal memory forget things.db --before 30d"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    parser.add_argument("file", type=Path, help="A memory.")
    parser.add_argument("ids", nargs="*", type=int, metavar="ID", help="As the list shows them.")
    parser.add_argument("--before", metavar="TIME", help="Forget what was last seen before then.")
    parser.add_argument("--gone", action="store_true", help="Forget what has gone.")


def run(args: argparse.Namespace) -> None:
    """Delete the records that meet every condition, with their pictures."""
    if not (args.ids or args.before or args.gone):
        raise SettingError("Say what to forget: some ids, --before TIME or --gone.")
    before_s, store = read_time(args.before) if args.before else float("inf"), Store(args.file)
    records = store.by_id(args.ids) if args.ids else store.records()
    if missing := sorted(set(args.ids) - {each.id for each in records}):
        raise SettingError(f"{args.file} has no record {missing[0]}, so nothing was forgotten.")
    ids = [
        it.id for it in records if it.last_seen < before_s and not (args.gone and it.gone is None)
    ]
    store.forget(ids)
    print(f"Forgot {len(ids)} records.")
