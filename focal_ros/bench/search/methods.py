"""The rival policies, and running any policy through the node's own search loop."""

import dataclasses
import functools
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from focal_ros.geometry.poses import bearing, wrap
from focal_ros.geometry.robot import Frame
from focal_ros.recognition.namer import confidence_terms
from focal_ros.recognition.steering import ClipSteering, Score
from focal_ros.scoring.scorer import ViewScorer
from focal_ros.search.identify import Identify
from focal_ros.search.loop import Run, Watcher
from focal_ros.search.models import Models
from focal_ros.search.settings import SearchConfig
from focal_ros.search.space import Space
from focal_ros.search.task import Ranking
from focal_ros.search.types import Answer, Outcome, Progress, Rig, View

BUDGET = SearchConfig().max_moves
UNHURRIED = SearchConfig(deadline_s=600)


@dataclasses.dataclass(frozen=True)
class Subject:
    """One object of the data."""

    index: int
    mesh: Path
    label: str
    vocabulary: tuple[str, ...]
    seed: int
    only: tuple[str, ...] = ()

    def wants(self, method: str) -> bool:
        """Tell whether to run a method. All are compared with `ours`, so that always runs."""
        return not self.only or method in ("ours", *self.only)

    @property
    def clip(self) -> ClipSteering:
        """The CLIP that every method shares."""
        return _clip(self.vocabulary)

    def models(self) -> Models:
        """Return that CLIP, with no memory of earlier frames."""
        return Models(self.clip).restarted()

    def is_named(self, score: Score) -> bool:
        """Tell whether one crop alone has the right label."""
        return self.clip.labels[score.probabilities.argmax()] == self.label


@functools.cache
def _clip(vocabulary: tuple[str, ...]) -> ClipSteering:
    return ClipSteering.of(ViewScorer(prompts=vocabulary, threads=1), pose_head="")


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


Trials = dict[str, list[Trial]]


class Sweep(Identify):
    """Spends its whole budget, with our crops and frames on the way, and averages similarities.

    With `random` it goes to random viewpoints; without, it circles the target in equal steps.
    """

    def __init__(
        self, models: Models, target: np.ndarray, random: np.random.Generator | None
    ) -> None:
        super().__init__(models, UNHURRIED, target)
        self._random, self._total = random, np.zeros(len(models.steering.labels))
        self._been: list[np.ndarray] = []

    def observe(self, frame: Frame, at_rest: bool) -> View | None:
        """Log probabilities are scaled similarities, less a constant for each view."""
        if view := super().observe(frame, at_rest):
            # Frames in which depth shows the target hidden count only until there is a better one.
            weight = 1 if self.sighting.visibility >= 0.5 else 1e-6
            self._total += weight * np.log(view.probabilities + 1e-38)
        self._been += [frame.stance.eye] if at_rest else []
        return view

    def answer(self) -> Answer:
        """It is never unsure."""
        return Answer(self._models.steering.labels[self._total.argmax()], 1.0)

    def done(self) -> bool:
        """It never stops early."""
        return False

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


def follow(rig: Rig, task: Identify, config: SearchConfig, label: str) -> Trial:
    """Run a task to its end. `unsure` counts as wrong."""
    trial, started = Trial(False, 0, 0.0), [0.0]

    def on_view(progress: Progress) -> None:
        right, evidence = progress.answer.label == label, task.evidence
        trial.trace.append((progress.moves, progress.travel_m, right))
        del trial.evidence[progress.moves :]
        terms = confidence_terms(evidence.naming.probability, len(evidence.views))
        trial.evidence.append((terms, right))
        started[0] = time.process_time()

    def on_ranking(_: Ranking) -> None:
        trial.choose_ms.append(1000 * (time.process_time() - started[0]))

    result = Run(rig, config, Watcher(on_view, on_ranking)).follow(lambda _: task)
    if result.error:
        raise result.error
    trial.right = result.outcome is Outcome.FOUND and result.answer.label == label
    trial.moves, trial.travel_m = result.moves, result.travel_m
    trial.confidence = result.answer.confidence
    return trial


def rivals(
    target: np.ndarray, random: np.random.Generator, models: Callable[[], Models]
) -> dict[str, tuple[Identify, SearchConfig]]:
    """Return `stay`, `random`, `orbit`, `ours` and `ours_distinct`, ready to follow."""
    sweeping = dataclasses.replace(UNHURRIED, max_moves=BUDGET + 1)  # One is kept for a return.
    distinct = dataclasses.replace(UNHURRIED, distinct_views=True)
    return {
        "stay": (Sweep(models(), target, None), dataclasses.replace(UNHURRIED, max_moves=0)),
        "random": (Sweep(models(), target, random), sweeping),
        "orbit": (Sweep(models(), target, None), sweeping),
        "ours": (Identify(models(), UNHURRIED, target), UNHURRIED),
        "ours_distinct": (Identify(models(), distinct, target), distinct),
    }


def teleported(right: bool | np.bool_, eyes: np.ndarray) -> Trial:
    """Describe a method that visits every one of `eyes`, in straight lines."""
    travel_m = float(np.linalg.norm(np.diff(eyes, axis=0), axis=1).sum())
    return Trial(bool(right), len(eyes) - 1, travel_m)
