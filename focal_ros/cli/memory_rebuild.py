"""`focal memory rebuild`."""

import argparse
from pathlib import Path

from focal_ros.cli.memories import add_models, open_memory
from focal_ros.progress import track

EXAMPLES = ["focal memory rebuild things.db --answer-model ViT-B-16-SigLIP"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    parser.add_argument("file", type=Path, help="A memory.")
    add_models(parser)


def run(args: argparse.Namespace) -> None:
    """Embed the stored pictures again. The file changes only once all are done."""
    memory = open_memory(args, args.file).memory
    assert memory
    memory.rebuild(lambda records: track(records, "Embedding"))
    print(f"{args.file} now belongs to {memory.encoder[0]}.")
