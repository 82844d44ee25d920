"""The rival policies, and running any policy through the node's own search loop."""

import argparse
import dataclasses
import functools
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.special import logit

from focal_ros.bench.common import data_path, object_labels, object_vocabulary
from focal_ros.bench.search.remembering import remember
from focal_ros.geometry.poses import bearing, wrap
from focal_ros.geometry.robot import Frame
from focal_ros.recognition.own import OwnSteering
from focal_ros.recognition.steering import ClipSteering, Score
from focal_ros.scoring.encoder import Encoder
from focal_ros.scoring.scorer import ScorerConfig, ViewScorer
from focal_ros.search.identify import Identify
from focal_ros.search.loop import Run, Watcher
from focal_ros.search.models import Models, load_answering
from focal_ros.search.settings import USUAL_MOVES, SearchConfig
from focal_ros.search.space import Space
from focal_ros.search.task import Ranking
from focal_ros.search.types import Answer, Outcome, Progress, Rig, View

HALVES = {"fitted": slice(0, None, 2), "held-out": slice(1, None, 2)}
"""Only the first half of the objects takes any part in fitting or tuning."""

BUDGET = USUAL_MOVES
UNHURRIED = SearchConfig(deadline_s=600)
SWEEPING = dataclasses.replace(UNHURRIED, max_moves=BUDGET + 1)  # One is kept for a return.


@dataclasses.dataclass(frozen=True)
class Subject:
    """One object of the data."""

    index: int
    mesh: Path
    label: str
    vocabulary: tuple[str, ...]
    seed: int = 0
    only: tuple[str, ...] = ()
    answer_model: str = SearchConfig.answer_model
    placements: int = 2
    starts: int = 0
    """In each cluttered room; 0 is the usual number."""

    def wants(self, method: str) -> bool:
        """Tell whether to run a method. All are compared with `ours`, so that always runs."""
        return not self.only or method in ("ours", *self.only)

    @property
    def clip(self) -> ClipSteering:
        """The CLIP that every method shares."""
        return _clip(self.vocabulary)

    def models(self) -> Models:
        """Return that CLIP, with no memory of earlier frames."""
        return Models(self.clip, answering=_answering(self.answer_model)).for_goal("")

    def is_named(self, score: Score) -> bool:
        """Tell whether one crop alone has the right label."""
        return self.models().namer.name([score]).label == self.label


def load_subjects(args: argparse.Namespace, own_labels: bool = False) -> list[Subject]:
    """Return every object, among ImageNet's labels and the objects' own, or among these alone."""
    named, scorer = object_labels(args), ViewScorer()
    vocabulary = object_vocabulary(named, () if own_labels else scorer.labels)
    scorer.embed_prompts(vocabulary)
    return [
        Subject(
            index, data_path(args, f"objects/{name}/model.obj").absolute(), named[name], vocabulary
        )
        for index, name in enumerate(sorted(named))
    ]


@functools.cache
def _clip(vocabulary: tuple[str, ...]) -> ClipSteering:
    scorer = ViewScorer(prompts=vocabulary, threads=1)
    remember(scorer.encoder.network)
    return ClipSteering.of(scorer, pose_head="")


@functools.cache
def _answering(name: str) -> Encoder | OwnSteering | None:
    model = load_answering(SearchConfig(answer_model=name), ScorerConfig(threads=1))
    if isinstance(model, Encoder):
        remember(model.network)
    return model


@dataclasses.dataclass
class Trial:
    """How one method did from one start."""

    right: bool
    moves: float
    travel_m: float
    collisions: int = 0
    confidence: float | None = None
    trace: list[tuple[int, float, bool]] = dataclasses.field(default_factory=list)
    """Moves, travel and whether the answer was right, after each view."""

    evidence: list[tuple[np.ndarray, bool]] = dataclasses.field(default_factory=list)
    """The terms of the confidence, and whether the answer was right, at each stop."""

    choose_ms: list[float] = dataclasses.field(default_factory=list)
    outcome: str = "found"
    position_error_m: float | None = None

    @property
    def first_choice(self) -> bool:
        """Whether its likeliest label was right, however unsure it was."""
        return self.trace[-1][2] if self.trace else self.right


Trials = dict[str, list[Trial]]


class Sweep(Identify):
    """Has our crops, frames on the way and answering model, but no policy.

    With `random` it goes to random viewpoints; without, it circles the target in equal steps.
    It goes on until its moves are used up, or until `spent`.
    """

    def __init__(
        self,
        models: Models,
        target: np.ndarray,
        random: np.random.Generator | None,
        spent: Callable[[], bool] = lambda: False,
    ) -> None:
        super().__init__(models, UNHURRIED, target)
        self._random, self._spent, self._been = random, spent, list[np.ndarray]()

    def observe(self, frame: Frame, at_rest: bool) -> View | None:
        """See `Task`."""
        self._been += [frame.stance.eye] if at_rest else []
        return super().observe(frame, at_rest)

    def answer(self, may_say_no: bool = False) -> Answer:
        """It is never unsure."""
        return dataclasses.replace(super().answer(False), confidence=1.0)

    def done(self) -> bool:
        """No evidence stops it."""
        return self._spent()

    def worth_returning(self, present: View) -> bool:
        """It is not charged for a way back."""
        return False

    def rank(self, space: Space) -> Ranking:
        """Rank the viewpoints that it has not been to."""
        options = self.options(space)
        apart = np.linalg.norm(options.eyes[:, None] - np.array(self._been), axis=2).min(1)
        options = options.where(apart > 0.1 * np.linalg.norm(options.eyes - self.target, axis=1))
        if self._random:
            liking = self._random.random(len(options))
        else:
            yaw, pitch = bearing(options.eyes - self.target)
            first = bearing(self._been[0] - self.target)[0]
            wanted = first + 2 * np.pi * len(self._been) / (BUDGET + 1)
            liking = -abs(wrap(yaw - wanted)) - abs(pitch + np.radians(30))
        return Ranking(options, np.zeros(len(options)), 10 + liking)


def follow(
    rig: Rig, task: Identify, config: SearchConfig, label: str, centre: np.ndarray | None = None
) -> Trial:
    """Run a task to its end. Only `found` with the very label counts as right."""
    trial, started = Trial(False, 0, 0.0), [0.0]

    def on_view(progress: Progress) -> None:
        naming = task.evidence.naming
        right = naming.label == label
        trial.trace.append((progress.moves, progress.travel_m, right))
        del trial.evidence[progress.moves :]
        odds = logit(np.clip(naming.confidence, 1e-4, 1 - 1e-4))
        trial.evidence.append((np.array([1, odds, np.log(task.evidence.views_read or 1)]), right))
        started[0] = time.process_time()

    def on_ranking(_: Ranking) -> None:
        trial.choose_ms.append(1000 * (time.process_time() - started[0]))

    result = Run(rig, config, Watcher(on_view, on_ranking)).follow(lambda _: task)
    if result.error:
        raise result.error
    trial.right = result.outcome is Outcome.FOUND and result.answer.label == label
    trial.moves, trial.travel_m = result.moves, result.travel_m
    trial.confidence, trial.outcome = task.answer(may_say_no=False).confidence, result.outcome.value
    if centre is not None and result.answer.position:
        trial.position_error_m = float(np.linalg.norm(centre - result.answer.position))
    return trial


def rivals(
    target: np.ndarray, random: np.random.Generator, models: Callable[[], Models]
) -> dict[str, tuple[Identify, SearchConfig]]:
    """Return `stay`, `random`, `orbit`, `ours` and `ours_distinct`, ready to follow."""
    distinct = dataclasses.replace(UNHURRIED, distinct_views=True)
    return {
        "stay": (Sweep(models(), target, None), dataclasses.replace(UNHURRIED, max_moves=0)),
        "random": (Sweep(models(), target, random), SWEEPING),
        "orbit": (Sweep(models(), target, None), SWEEPING),
        "ours": (Identify(models(), UNHURRIED, target), UNHURRIED),
        "ours_distinct": (Identify(models(), distinct, target), distinct),
    }


def equal_orbit(rig: Rig, subject: Subject, target: np.ndarray, ours: Trial) -> Trial:
    """Circle the target for as far as our policy went from the same start."""
    task = Sweep(subject.models(), target, None, lambda: rig.travel_m >= ours.travel_m)
    return follow(rig, task, SWEEPING, subject.label)


def teleported(right: bool | np.bool_, eyes: np.ndarray) -> Trial:
    """Describe a method that visits every one of `eyes`, in straight lines."""
    travel_m = float(np.linalg.norm(np.diff(eyes, axis=0), axis=1).sum())
    return Trial(bool(right), len(eyes) - 1, travel_m)
