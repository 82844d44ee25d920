"""`focal bench teach`: naming what three pictures taught, and telling look-alikes apart.

The weights are fitted on the objects at even places in the sorted lists. The rest are reported.
"""

import argparse

import numpy as np
from scipy.stats import beta

from focal_ros.bench.common import (
    Table,
    Tally,
    add_common,
    add_parts,
    data_path,
    interval,
    object_labels,
    positive,
    report,
)
from focal_ros.bench.teach import fitting, lookalikes, naming
from focal_ros.bench.teach.pictures import Specimen, eth_specimen, scan_specimen
from focal_ros.errors import SettingError
from focal_ros.files import list_images
from focal_ros.progress import track
from focal_ros.recognition.instances import Lesson
from focal_ros.recognition.looks import Looker
from focal_ros.recognition.steering import ClipSteering
from focal_ros.runtime.device import RuntimeConfig
from focal_ros.scoring.scorer import ViewScorer
from focal_ros.search.models import Models

_FITTED, _REPORTED = 0, 1
_ETH_SHARE = 0.25
"""Every ETH-80 object has near copies in the list, which is rarer in use, so it weighs less."""

EXAMPLES = ["focal bench teach --data DATA"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    add_common(parser)
    add_parts(parser, _PARTS)
    parser.set_defaults(only=[part for part in _PARTS if part != "fit"])
    parser.add_argument("--objects", type=positive, help="Use only the first few of each set.")
    parser.add_argument("--designs", type=positive, default=3, help="Of the look-alike cartons.")


def run(args: argparse.Namespace) -> None:
    """Print rates, each with its 95% interval."""
    if args.objects == 1:
        raise SettingError("--objects must be at least 2, since one is offered as untaught.")
    report(
        {f"{part}/{k}": row for part in args.only for k, row in _PARTS[part](args).items()}, args
    )


def _models() -> Models:
    return Models(ClipSteering.of(ViewScorer()))


def _scans(args: argparse.Namespace, half: int) -> list[Specimen]:
    chosen = list(enumerate(sorted(object_labels(args))))[half::2][: args.objects]
    backdrops, models = list_images([data_path(args, "photos/flickr")]), _models().for_goal("")
    return [
        scan_specimen(data_path(args, f"objects/{name}/model.obj"), index, backdrops, models)
        for index, name in track(chosen, "Scans", len(chosen))
    ]


def _eth80(args: argparse.Namespace, half: int) -> list[Specimen]:
    folders = sorted(data_path(args, "eth80").glob("*/*"))[half::2][: args.objects]
    return list(map(eth_specimen, folders))


def _lookalikes(args: argparse.Namespace) -> Table:
    tally, models = Tally(), _models()
    for design in track(range(args.designs), "Cartons", args.designs):
        lookalikes.trials(models, 2 * design + _REPORTED, tally)
    return _with_intervals(tally)


def _fit(args: argparse.Namespace) -> Table:
    looker, random = Looker(RuntimeConfig()), np.random.default_rng(0)
    scans, eth80 = _scans(args, _FITTED), _eth80(args, _FITTED)
    cases, real = (
        naming.cases(naming.lessons(each, looker), [it.encounters for it in each], looker)
        for each in (scans, eth80)
    )
    for one, other in ((0, 1), (1, 0)):  # As a robot teaches: by crops from the same room.
        shown = [looker.at_scores(naming.clear_views(each.encounters[one])) for each in scans]
        taught = [Lesson(str(at), looks) for at, looks in enumerate(shown)]
        cases += naming.cases(taught, [[each.encounters[other]] for each in scans], looker)
    offers = fitting.lists(cases, random)
    offers += [each for each in fitting.lists(real, random) if random.random() < _ETH_SHARE]
    weights = [*fitting.fit_foreground(scans, looker), fitting.fit_matches(offers)]
    return {
        name: {str(at): weight for at, weight in enumerate(each)}
        for name, each in zip(("IN_A_PHOTO", "IN_A_CROP", "WEIGHTS"), weights, strict=True)
    }


def _with_intervals(tally: Tally) -> Table:
    """Rates get Jeffreys' interval, which holds at 0 and 1 too."""
    table = tally.table()
    for method, row in tally.rows.items():
        for metric, values in row.items():
            if metric in ("moves", "travel_m"):
                table[method][f"{metric}_ci"] = interval(np.array(values))
                continue
            hits, misses = sum(values), len(values) - sum(values)
            low, high = beta.interval(0.95, hits + 0.5, misses + 0.5)
            table[method][f"{metric}_low"] = low if hits else 0.0
            table[method][f"{metric}_high"] = high if misses else 1.0
    return table


def _named(specimens: list[Specimen]) -> Table:
    return _with_intervals(naming.measure(specimens, Looker(RuntimeConfig())))


_PARTS = {
    "scans": lambda args: _named(_scans(args, _REPORTED)),
    "eth80": lambda args: _named(_eth80(args, _REPORTED)),
    "lookalikes": _lookalikes,
    "fit": _fit,
}
