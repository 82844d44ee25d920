"""`focal bench answers`: how often the search says yes and no rightly, for lists of any length."""

import argparse
import dataclasses

import numpy as np

from focal_ros.bench.answers import fitting
from focal_ros.bench.answers.scenes import draw_list, scenes
from focal_ros.bench.cells import add_resume, remembered, run_cells
from focal_ros.bench.common import Table, add_common, interval, positive, report
from focal_ros.bench.search.methods import HALVES, UNHURRIED, Subject, load_subjects
from focal_ros.bench.search.open_air import Jumps
from focal_ros.bench.search.summary import calibration_error
from focal_ros.recognition.zero_shot import CLIP_ALONE, WITH_SIGLIP2
from focal_ros.search.loop import search
from focal_ros.search.types import Goal, Outcome

EXAMPLES = ["focal bench answers --data DATA", "focal bench answers --data DATA --fit"]

_LENGTHS = (1, 2, 10, 1000)
_PHOTOS = 200


@dataclasses.dataclass(frozen=True)
class Asked:
    """One search. `case` is listed, unlisted, empty or degraded."""

    case: str
    length: int
    outcome: Outcome
    named: bool
    """Whether its label, or for a no its nearest label, was the object's."""

    confidence: float

    @property
    def right(self) -> bool:
        """Whether what it said was true, however unsure it was."""
        noes = {Outcome.NONE_OF_THESE: "unlisted", Outcome.NOTHING_THERE: "empty"}
        return noes[self.outcome] == self.case if self.outcome in noes else self.named


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    add_common(parser)
    parser.add_argument("--fit", action="store_true", help="Fit the fusion's weights instead.")
    parser.add_argument("--half", choices=HALVES, default="held-out", help="Of the objects.")
    parser.add_argument("--objects", type=positive, help="Use only the first few.")
    parser.add_argument("--rooms", type=positive, default=2, help="For each object.")
    add_resume(parser)


def run(args: argparse.Namespace) -> None:
    """Report on one half of the objects, or fit on the other."""
    everyone = load_subjects(args)
    subjects = everyone[HALVES["fitted" if args.fit else args.half]][: args.objects]
    if args.fit:
        report(_fit(subjects, args), args)
        return
    cells = [(each, tuple(sorted({s.label for s in everyone})), args.rooms) for each in subjects]
    report(_summarise(run_cells("Objects", _ask, cells, list[Asked], WITH_SIGLIP2, args)), args)


def _fit(subjects: list[Subject], args: argparse.Namespace) -> Table:
    kind, count = list[fitting.Seen], _PHOTOS * len(subjects) // 21
    scans = run_cells("Scans", fitting.collect, subjects, kind, None, args)
    photos = remembered(
        ("photos", count),
        args.resume,
        lambda: fitting.collect_photos(args, subjects[0], count),
        kind,
    )
    asked = fitting.questions([each for part in (*scans, photos) for each in part], subjects[0])
    starts = {"with_siglip2": WITH_SIGLIP2, "clip_alone": CLIP_ALONE}
    return {name: fitting.fit(asked, start)._asdict() for name, start in starts.items()}


def _ask(cell: tuple[Subject, tuple[str, ...], int]) -> list[Asked]:
    """Short lists are drawn from the other objects' labels, and long ones from ImageNet's too."""
    subject, things, rooms = cell
    random, asked = np.random.default_rng([subject.index, 3]), []
    for scene in scenes(subject, rooms):
        cases = (
            ["empty"] if scene.empty else ["degraded"] if scene.degraded else ["listed", "unlisted"]
        )
        for case in cases:
            for length in _LENGTHS:
                pool = things if length < len(things) else subject.vocabulary
                listed = case in ("listed", "degraded")
                labels = draw_list(pool, subject.label, length, listed, random)
                models = dataclasses.replace(subject.models(), listed=tuple(labels))
                goal = Goal(target=tuple(scene.target.tolist()))
                result = search(Jumps(scene.frames, 0), models, goal, UNHURRIED)
                if result.error:
                    raise result.error
                answer = result.answer
                named = (
                    answer.label or "".join(each for each, _ in answer.runners_up[:1])
                ) == subject.label
                asked.append(Asked(case, length, result.outcome, named, answer.confidence))
    return asked


def _summarise(objects: list[list[Asked]]) -> Table:
    """Intervals are 95%, over objects."""
    table: Table = {}
    for length in _LENGTHS:
        for case in ("listed", "unlisted", "empty", "degraded"):
            groups = [[a for a in each if (a.case, a.length) == (case, length)] for each in objects]
            found = np.array([np.mean([a.outcome is Outcome.FOUND for a in g]) for g in groups])
            every = [a for group in groups for a in group]
            row = table[f"{case}/{length}"] = {"found": found.mean(), "found_ci95": interval(found)}
            for no in (Outcome.NONE_OF_THESE, Outcome.NOTHING_THERE):
                row[no.value] = np.mean([a.outcome is no for a in every])
            if true := [a.outcome is Outcome.FOUND for a in every if a.named]:
                row.update(
                    true_kept=np.mean(true),
                    precision=sum(true) / max(found.sum() * len(groups[0]), 1),
                )
            row["calibration_error"] = calibration_error([(a.confidence, a.right) for a in every])
            row["trials"] = len(every)
    return table
