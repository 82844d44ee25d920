"""`focal bench transport`: how many raw frames cross DDS with the shipped settings."""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np

from focal_ros.bench.common import Table, add_common, positive, report
from focal_ros.bench.pipeline import SIZES, own_domain
from focal_ros.files import write_image
from focal_ros.nodes.startup.processes import Processes

EXAMPLES = ["focal bench transport --json"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    add_common(parser)
    parser.add_argument(
        "--frames", type=positive, default=300, help="For each size and reliability."
    )


def run(args: argparse.Namespace) -> None:
    """Stream numbered frames at 30 Hz from the real `camera` node to another process."""
    own_domain()
    from focal_ros.nodes.testing.probes import NUMBERS, count_frames

    table: Table = {}
    for name, (width, height) in SIZES.items():
        with tempfile.TemporaryDirectory() as folder:
            for number in range(NUMBERS):
                write_image(
                    Path(folder, f"{number}.bmp"), np.full((height, width, 3), number, np.uint8)
                )
            namespace = f"bench_{os.getpid()}_{name}"
            with Processes({"camera": {"source": folder, "rate_hz": 30.0}}, namespace) as processes:
                for reliability in ("reliable", "best_effort"):
                    table[f"{name}/{reliability}"] = count_frames(
                        namespace, reliability == "reliable", args.frames, processes.check
                    )
    report(table, args)
