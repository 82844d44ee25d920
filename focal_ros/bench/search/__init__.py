"""`focal bench search`: our policy against its rivals, on scanned objects."""

import argparse
from pathlib import Path

from focal_ros.bench.cells import add_resume, run_cells
from focal_ros.bench.common import (
    add_common,
    data_path,
    object_labels,
    object_vocabulary,
    positive,
    report,
)
from focal_ros.bench.search import cluttered, open_air
from focal_ros.bench.search.methods import Subject, Trials
from focal_ros.bench.search.summary import plot, summarise
from focal_ros.cli.flags import add_settings
from focal_ros.runtime.cache import file_stamps
from focal_ros.runtime.parallel import ClusterConfig
from focal_ros.scoring.scorer import ViewScorer

_METHODS = ("stay", "random", "orbit", "ours_distinct", "ours_imagined")
SETTINGS = {"open": open_air.trials, "cluttered": cluttered.trials}

EXAMPLES = ["focal bench search --data DATA"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    add_common(parser)
    parser.add_argument("--setting", choices=SETTINGS, help="Run only one.")
    parser.add_argument("--objects", type=positive, help="Use only the first few.")
    parser.add_argument(
        "--methods", nargs="+", choices=_METHODS, default=(), help="Run only these and `ours`."
    )
    parser.add_argument("--seed", type=int, default=0, help="Of the starts and placements.")
    parser.add_argument(
        "--plot", type=Path, help="Draw accuracy against moves and travel to this PNG."
    )
    add_resume(parser)
    add_settings(parser, ClusterConfig)


def run(args: argparse.Namespace) -> None:
    """Run every method on every object, one process a core, here or on Ray."""
    named = object_labels(args)
    vocabulary = object_vocabulary(named, (scorer := ViewScorer()).labels)
    scorer.embed_prompts(vocabulary)
    names, seed, only = sorted(named)[: args.objects], abs(args.seed), tuple(args.methods)
    meshes = [data_path(args, f"objects/{name}/model.obj").absolute() for name in names]
    subjects = [
        Subject(i, meshes[i], named[n], vocabulary, seed, only) for i, n in enumerate(names)
    ]
    stamps = [file_stamps(str(mesh)) for mesh in meshes]
    results = {
        setting: run_cells(setting, SETTINGS[setting], subjects, Trials, stamps, args)
        for setting in ([args.setting] if args.setting else SETTINGS)
    }
    report(summarise(results), args)
    if args.plot:
        plot(results, args.plot)
