"""`focal scene train`."""

import argparse
import shlex
from pathlib import Path

from focal_ros.errors import SceneError, SettingError
from focal_ros.splats.nerfstudio import commands, train

EXAMPLES = ["focal scene train dataset -o lab --env ~/nerfstudio_env"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    parser.add_argument("dataset", type=Path, help="A folder from `focal scene export`.")
    parser.add_argument(
        "-o", "--out", type=Path, default=Path("scene"), help="The folder to write."
    )
    parser.add_argument("--env", type=Path, help="The environment that nerfstudio is installed in.")
    parser.add_argument("--iterations", type=int, default=30_000, help="Training steps.")
    parser.add_argument("--dry-run", action="store_true", help="Only print the command lines.")


def run(args: argparse.Namespace) -> None:
    """Train and export."""
    if not (args.dataset / "transforms.json").is_file():
        raise SceneError(
            f"{args.dataset} has no transforms.json. Make it with `focal scene export BAG`."
        )
    if args.iterations < 1:
        raise SettingError("--iterations must be at least 1.")
    if args.dry_run:
        print(
            "\n".join(
                map(shlex.join, commands(args.dataset, args.out / "training", args.iterations)[:2])
            )
        )
    else:
        print(
            f"Wrote {train(args.dataset, args.out, args.env, args.iterations)}, "
            "in the bag's world frame."
        )
