"""What goes into a search, what it drives, and what comes out."""

import dataclasses
import enum
from collections.abc import Generator
from typing import Protocol

import numpy as np

from focal_ros.errors import FocalError, SettingError, suggest
from focal_ros.geometry.robot import Frame, Point, Stance, Viewpoint
from focal_ros.recognition.examples import check_label
from focal_ros.recognition.steering import Score
from focal_ros.search.sighting import Box
from focal_ros.search.space import Space
from focal_ros.search.things import Thing

KINDS = ("identify", "find", "explore", "inventory", "teach")
_MAX_TEXT = 1000


class Outcome(str, enum.Enum):
    """How a search ended; the values are those of `FindView`."""

    FOUND = "found"
    NONE_OF_THESE = "none_of_these"
    NOTHING_THERE = "nothing_there"
    UNSURE = "unsure"
    ADVISED = "advised"
    CANCELLED = "cancelled"
    PREEMPTED = "preempted"
    DEADLINE = "deadline"
    NO_INPUT = "no_input"
    MOTION_FAILED = "motion_failed"
    ERROR = "error"


class Interrupted(FocalError):
    """Raised by a rig to end the search at once."""

    def __init__(self, outcome: Outcome, message: str) -> None:
        super().__init__(message)
        self.outcome = outcome


class Advised(Interrupted):
    """Raised by a rig that may not move, in place of going to `viewpoint`."""

    def __init__(self, viewpoint: Viewpoint, message: str) -> None:
        super().__init__(Outcome.ADVISED, message)
        self.viewpoint = viewpoint


@dataclasses.dataclass(frozen=True)
class Goal:
    """With no `kind`, a text alone means find, and anything else identify."""

    kind: str = ""
    target: Point | None = None
    text: str = ""

    def __post_init__(self) -> None:
        text = self.text.strip()
        kind = self.kind or ("find" if text and self.target is None else "identify")
        if kind not in KINDS:
            raise SettingError(f"Unknown kind of goal '{kind}'. {suggest(kind, KINDS)}")
        if kind == "find" and not text:
            raise SettingError("A find goal needs a text, such as 'the sofa'.")
        if kind == "teach":
            check_label(text)
        if kind == "inventory" and text:
            raise SettingError("An inventory lists everything, so it takes no text.")
        if kind in ("find", "explore") and self.target is not None:
            raise SettingError(f"A {kind} goal takes no target. Leave it out.")
        if len(text) > _MAX_TEXT:
            raise SettingError(f"The text is over the limit of {_MAX_TEXT} characters.")
        if self.target is not None and not all(abs(x) < 1e7 for x in self.target):  # Or NaN.
            raise SettingError(f"The target {self.target} is not a finite point.")
        object.__setattr__(self, "kind", kind)
        object.__setattr__(self, "text", text)


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class View(Score):
    """A scored crop, credited to the pose that was measured at its frame's stamp."""

    stamp_s: float
    stance: Stance
    box: Box
    gaze: np.ndarray
    """The world point that it is a view of."""

    @classmethod
    def of(
        cls, score: Score, frame: Frame, *, box: Box, gaze: np.ndarray, log_sight: float = 0.0
    ) -> "View":
        """`log_sight` adds to the log weight, and is negative for a small or partial sight."""
        rated = {**vars(score), "log_weight": score.log_weight + float(log_sight)}
        return cls(**rated, stamp_s=frame.stamp_s, stance=frame.stance, box=box, gaze=gaze)


@dataclasses.dataclass(frozen=True)
class Answer:
    """What a search holds the thing to be, and where."""

    label: str = ""
    """Empty for a no."""

    confidence: float = 0.0
    """The chance that this answer is right, be it a label or a no."""

    position: Point | None = None
    """Its middle in the world; None without depth."""

    size: Point | None = None
    """Its extent along the world's axes."""

    runners_up: tuple[tuple[str, float], ...] = ()
    """The next likeliest labels, with their chances."""

    no: Outcome | None = None
    """`NONE_OF_THESE` or `NOTHING_THERE`, if that is the answer."""

    def __str__(self) -> str:
        said = self.no.value.replace("_", " ") if self.no else self.label
        return f"{said} ({self.confidence:.0%})"

    def summary(self) -> dict[str, str | float]:
        """Return its fields in `result.json` and in `FindView`."""
        return {"label": self.label, "confidence": self.confidence}


@dataclasses.dataclass(frozen=True)
class Progress:
    """The state after one more view."""

    frame: Frame
    view: View
    answer: Answer
    moves: int
    travel_m: float


@dataclasses.dataclass(frozen=True)
class Result:
    """`best` is None only if no frame was scored."""

    outcome: Outcome
    message: str
    best: View | None = None
    answer: Answer = Answer()
    moves: int = 0
    travel_m: float = 0.0
    advice: Viewpoint | None = None
    things: tuple[Thing, ...] = ()
    """Of an inventory."""

    error: Exception | None = None
    """What caused the outcome `error`."""

    def __str__(self) -> str:
        effort = f"moves: {self.moves}, travel: {self.travel_m:.1f} m"
        return f"{self.outcome.value}: {self.answer}; {effort}. {self.message}"

    def summary(self) -> dict[str, str | float]:
        """Return the plain fields that `result.json` and `FindView` share."""
        ending = {"outcome": self.outcome.value, "message": self.message}
        return {**ending, **self.answer.summary(), "moves": self.moves, "travel_m": self.travel_m}


class Rig(Protocol):
    """A camera that can be moved: a robot under ROS, a simulator, or a free camera.

    Any method may raise `Interrupted`.
    """

    @property
    def travel_m(self) -> float:
        """How far it has gone."""

    def look(self) -> Frame:
        """Return a frame that was taken at rest, after the last move."""

    def space(self) -> Space:
        """Return where it can go from here."""

    def travel(self, viewpoint: Viewpoint) -> Generator[Frame, None, None]:
        """Move, yielding frames on the way. Closing the generator stops; `Blocked` is failure."""
