"""`focal scene export`."""

import argparse
from pathlib import Path

from focal_ros.cli.flags import add_settings, settings_from
from focal_ros.recordings.dataset import ExportConfig, export_dataset

EXAMPLES = ["focal scene export drive.mcap -o dataset"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    parser.add_argument("bag", type=Path, help="A ROS 1 or ROS 2 bag.")
    parser.add_argument("-o", "--out", type=Path, default=Path("dataset"), help="A new folder.")
    add_settings(parser, ExportConfig)


def run(args: argparse.Namespace) -> None:
    """Write the data set."""
    content = export_dataset(args.bag, args.out, settings_from(args, ExportConfig))
    seeds = "with" if "ply_file_path" in content else "without"
    print(
        f"Wrote {len(content['frames'])} keyframes in the frame '{content['world_frame']}' to "
        f"{args.out}, {seeds} seed points."
    )
