"""`focal memory export`."""

import argparse
import contextlib
from pathlib import Path

from focal_ros.errors import DataError
from focal_ros.files import check_outputs, output, write_json
from focal_ros.memory.store import FORMAT_VERSION, Store

EXAMPLES = ["focal memory export things.db --out things"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    parser.add_argument("file", type=Path, help="A memory.")
    parser.add_argument("--out", type=Path, required=True, help="The folder to write to.")


def run(args: argparse.Namespace) -> None:
    """Write `records.json`, and each record's picture."""
    store, listed = Store(args.file), []
    pictures = {record: args.out / f"{record.id}.jpg" for record in store.records("1 order by id")}
    check_outputs(args.out / "records.json", *pictures.values())
    for record, path in pictures.items():
        with (
            contextlib.suppress(DataError),
            output(path) as draft,
        ):  # It may be forgotten meanwhile.
            draft.write_bytes(store.jpeg(record.id))
        listed.append({**record.summary(), "picture": path.name if path.exists() else None})
    write_json(args.out / "records.json", {"format_version": FORMAT_VERSION, "records": listed})
    print(f"Wrote {len(listed)} records to {args.out / 'records.json'}, with their pictures.")
