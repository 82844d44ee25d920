"""`focal bench batclip`: online adaptation against BATCLIP as published, and TENT."""

import argparse

from focal_ros.bench.batclip import speed
from focal_ros.bench.batclip.accuracy import Runs
from focal_ros.bench.batclip.methods import METHODS
from focal_ros.bench.cells import add_resume
from focal_ros.bench.common import Table, add_common, add_parts, positive, report
from focal_ros.corruption_names import CORRUPTIONS

PARTS = ("batched", "correlated", "clean", "one_scene", "lighting", "steps", "time", "latency")
_THREE = ("gaussian_noise", "defocus_blur", "jpeg_compression")

EXAMPLES = ["focal bench batclip --data DATA"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    add_common(parser)
    parser.add_argument("--set", choices=("cifar10", "cifar100", "flickr"), default="cifar10")
    parser.add_argument("--images", type=positive, default=1280, help="For each corruption.")
    parser.add_argument("--all", action="store_true", help="Take 15 corruptions, not three.")
    add_parts(parser, PARTS)
    parser.add_argument(
        "--methods",
        nargs="+",
        choices=(*METHODS, "frost"),
        default=METHODS,
        help="`frost` is ours with nothing learned.",
    )
    add_resume(parser)


def run(args: argparse.Namespace) -> None:
    """Print accuracy as `<stream>/<method>`. `batched` also has each corruption's, and `ms`."""
    runs, table = Runs(args, CORRUPTIONS if args.all else _THREE), Table()
    for part in args.only:
        if part == "time":
            for method, ms in speed.per_image(runs.shifted(_THREE[0]), args.methods).items():
                table.setdefault(f"batched/{method}", {})["ms"] = ms
        elif part == "latency":
            table.update(speed.latency(runs.shifted(_THREE[0])))
        else:
            for key, row in getattr(runs, part)().items():
                table.setdefault(f"{part}/{key}", {}).update(row)
    report(table, args)
