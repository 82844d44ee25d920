"""`focal bench search`: our policy against its rivals, on scanned objects."""

import argparse
import dataclasses
from pathlib import Path

from focal_ros.bench.cells import add_resume, run_cells
from focal_ros.bench.common import (
    add_common,
    positive,
    report,
)
from focal_ros.bench.common import data_path as data_path
from focal_ros.bench.common import object_labels as object_labels
from focal_ros.bench.common import object_vocabulary as object_vocabulary
from focal_ros.bench.search import cluttered, open_air
from focal_ros.bench.search.methods import HALVES, Subject, Trials, load_subjects
from focal_ros.bench.search.summary import plot, summarise
from focal_ros.cli.flags import add_settings
from focal_ros.runtime.cache import file_stamps
from focal_ros.runtime.parallel import ClusterConfig
from focal_ros.scoring.scorer import ViewScorer as ViewScorer

_METHODS = ("stay", "random", "orbit", "orbit_equal", "ours_distinct", "ours_imagined")
SETTINGS = {"open": open_air.trials, "cluttered": cluttered.trials}

EXAMPLES = ["focal bench search --data DATA"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    add_common(parser)
    parser.add_argument("--setting", choices=SETTINGS, help="Run only one.")
    parser.add_argument("--objects", type=positive, help="Use only the first few.")
    parser.add_argument(
        "--methods",
        nargs="+",
        choices=(*_METHODS, *cluttered.VARIANTS),
        default=(),
        help="Run only these and `ours`.",
    )
    parser.add_argument(
        "--half", choices=HALVES, help="Use only the objects of the fit, or only the others."
    )
    parser.add_argument("--own-labels", action="store_true", help="List only the objects' labels.")
    parser.add_argument(
        "--answer-model", default=Subject.answer_model, help="Empty leaves CLIP to answer."
    )
    parser.add_argument(
        "--placements", type=positive, default=Subject.placements, help="Rooms for each object."
    )
    parser.add_argument("--starts", type=positive, default=0, help="In each cluttered room.")
    parser.add_argument("--seed", type=int, default=0, help="Of the starts and placements.")
    parser.add_argument(
        "--plot", type=Path, help="Draw accuracy against moves and travel to this PNG."
    )
    add_resume(parser)
    add_settings(parser, ClusterConfig)


def run(args: argparse.Namespace) -> None:
    """Run every method on every object, one process a core, here or on Ray."""
    common = {
        "seed": abs(args.seed),
        "only": tuple(args.methods),
        "answer_model": args.answer_model,
        "placements": args.placements,
        "starts": args.starts,
    }
    subjects = [
        dataclasses.replace(each, **common)
        for each in load_subjects(args, args.own_labels)[HALVES.get(args.half, slice(None))]
    ][: args.objects]
    stamps = [file_stamps(str(each.mesh)) for each in subjects]
    results = {
        setting: run_cells(setting, SETTINGS[setting], subjects, Trials, stamps, args)
        for setting in ([args.setting] if args.setting else SETTINGS)
    }
    report(summarise(results), args)
    if args.plot:
        plot(results, args.plot)
