"""`focal bench system`: all the nodes together, under occlusion, roll and changing corruption."""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from focal_ros.bench.cells import add_resume, run_cells
from focal_ros.bench.common import (
    Table,
    add_common,
    data_path,
    even_sample,
    interval,
    object_labels,
    object_vocabulary,
    positive,
    report,
)
from focal_ros.bench.search.methods import HALVES
from focal_ros.bench.system.scenes import Scene, Trial, write_scene
from focal_ros.bench.system.trials import METHODS, Shift, work_shift
from focal_ros.nodes.startup.environment import require_ros
from focal_ros.progress import track
from focal_ros.runtime.cache import file_stamps
from focal_ros.scoring.scorer import ViewScorer

_SCENES_A_SHIFT = 24
_COMPARED = ("fixed", "full", "orbit", "orbit_equal_travel", "perfect_sensors")

EXAMPLES = ["focal bench system --data DATA"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    add_common(parser)
    parser.add_argument("--objects", type=positive, default=24, help="An even sample of them.")
    parser.add_argument(
        "--half", choices=HALVES, help="Use only the objects of the fit, or only the others."
    )
    parser.add_argument("--scenes", type=positive, default=1, help="For each object.")
    parser.add_argument(
        "--methods", nargs="+", choices=METHODS, default=list(METHODS), help="Run only these."
    )
    parser.add_argument(
        "--own-labels",
        action="store_true",
        help="Choose among the objects' labels alone, without the ImageNet classes.",
    )
    parser.add_argument("--seed", type=int, default=0, help="Of the scenes.")
    add_resume(parser)


def run(args: argparse.Namespace) -> None:
    """Run one graph of nodes a core, and print a row for each method."""
    require_ros()
    named, scorer = object_labels(args), ViewScorer()
    prompts = object_vocabulary(named, () if args.own_labels else scorer.labels)
    scorer.embed_prompts(prompts)
    meshes = {name: data_path(args, f"objects/{name}/model.obj") for name in sorted(named)}
    methods = list(dict.fromkeys(args.methods))
    with tempfile.TemporaryDirectory(prefix="focal_ros_") as folder:
        scenes = [
            Scene(meshes[name], named[name], (abs(args.seed), index, number), Path(folder))
            for number in range(args.scenes)
            for index, name in even_sample(
                list(enumerate(meshes))[HALVES.get(args.half, slice(None))], args.objects
            )
        ]
        for scene in track(scenes, "Furnishing rooms"):
            write_scene(scene)
        shifts = [
            Shift(method, tuple(scenes[start : start + _SCENES_A_SHIFT]), prompts)
            for start in range(0, len(scenes), _SCENES_A_SHIFT)
            for method in methods
        ]
        stamps = [file_stamps(str(mesh)) for mesh in meshes.values()]
        done = run_cells("Searches", work_shift, shifts, list[Trial], stamps, args)
    trials: dict[str, list[Trial]] = {method: [] for method in methods}
    for shift, found in zip(shifts, done, strict=True):
        trials[shift.method] += found
    if {"full", "orbit"} <= trials.keys():
        pairs = zip(trials["orbit"], trials["full"], strict=True)
        trials["orbit_equal_travel"] = [orbit.cut_short(ours.travel_m) for orbit, ours in pairs]
    report(_summarise(trials, args.scenes), args)


def _summarise(trials: dict[str, list[Trial]], scenes: int) -> Table:
    """Intervals are over objects, and paired where they are of a difference."""

    def by_object(method: str, field: str) -> np.ndarray:
        values = [getattr(trial, field) for trial in trials[method]]
        return np.reshape(values, (scenes, -1)).mean(0)

    table: Table = {}
    for method in trials:
        row = table[method] = {}
        for metric in ("accuracy", "guess_accuracy", "seconds", "travel_m"):
            values = by_object(method, metric)
            row.update({metric: values.mean(), f"{metric}_ci95": interval(values)})
        row.update({each: by_object(method, each).mean() for each in ("moves", "aborted")})
        row["collided"] = sum(trial.collided for trial in trials[method])
        if found := [trial.accuracy for trial in trials[method] if trial.found]:
            row["precision"] = np.mean(found)
        errors_m = [trial.position_error_m for trial in trials[method]]
        if placed := [each for each in errors_m if each is not None]:
            row["median_position_error_m"] = np.median(placed)
        for rival in (each for each in _COMPARED if each in trials and each != method):
            for name, metric in (("over", "accuracy"), ("guess_over", "guess_accuracy")):
                lead = by_object(method, metric) - by_object(rival, metric)
                row[f"{name}_{rival}"], row[f"{name}_{rival}_ci95"] = lead.mean(), interval(lead)
        if "fixed" in trials and (error := 1 - by_object("fixed", "accuracy").mean()):
            row["error_ratio"] = (1 - row["accuracy"]) / error
    return table
