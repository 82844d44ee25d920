"""What goes into a search, what it drives, and what comes out."""

import dataclasses
import enum
import math
from collections.abc import Generator
from typing import Any, NamedTuple, Protocol

import numpy as np

from focal_ros.errors import FocalError, SettingError, suggest
from focal_ros.files import IMAGE_SUFFIXES
from focal_ros.geometry.grid import OccupancyGrid
from focal_ros.geometry.poses import pose_summary
from focal_ros.geometry.region import Region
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
    NOT_FOUND = "not_found"
    UNSURE = "unsure"
    ADVISED = "advised"
    CANCELLED = "cancelled"
    PREEMPTED = "preempted"
    DEADLINE = "deadline"
    NO_INPUT = "no_input"
    MOTION_FAILED = "motion_failed"
    ERROR = "error"


NOES = {
    Outcome.NONE_OF_THESE: "not in the list",
    Outcome.NOTHING_THERE: "no thing in sight",
    Outcome.NOT_FOUND: "nowhere in sight",
}
"""The answers that have no label, and what people are shown in its place."""

ANSWERED = (Outcome.FOUND, *NOES, Outcome.UNSURE)
"""The outcomes of a search that ran to its end."""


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
    """With no `kind`, a text or photo without a target means find, and anything else identify."""

    kind: str = ""
    target: Point | None = None
    text: str = ""
    photo: np.ndarray | None = dataclasses.field(default=None, compare=False, repr=False)
    """A picture of the very thing that is sought. The text is then only its label."""

    find_all: bool = False
    region: Region | None = None
    size_m: float = 0.0
    """The least size of the thing to find; 0 guesses it from the text."""

    def __post_init__(self) -> None:
        text = self.text.strip() or ("" if self.photo is None else "the thing in the photo")
        kind = self.kind or ("find" if text and self.target is None else "identify")
        if kind not in KINDS:
            raise SettingError(f"Unknown kind of goal '{kind}'. {suggest(kind, KINDS)}")
        if kind == "find" and not text:
            raise SettingError("A find goal needs a text, such as 'the sofa', or a photo.")
        if kind != "find" and (self.find_all or self.region or self.size_m):
            raise SettingError("Only a find goal takes a region, a size, or asks for all.")
        if self.photo is not None and kind not in ("find", "identify"):
            raise SettingError("Only a find or an identify goal takes a photo.")
        if not 0 <= self.size_m < 100:
            raise SettingError(f"size_m cannot be {self.size_m}. Give metres, or 0 for a guess.")
        if kind == "teach":
            check_label(text)
        if kind == "inventory" and text:
            raise SettingError("An inventory lists everything, so it takes no text.")
        if kind in ("find", "explore") and self.target is not None:
            raise SettingError(f"A {kind} goal takes no target. Leave it out.")
        if len(text) > _MAX_TEXT:
            raise SettingError(f"The text is over the limit of {_MAX_TEXT} characters.")
        if text.lower().endswith(tuple(IMAGE_SUFFIXES)):
            raise SettingError(
                f"The text '{text}' names a picture, but must be words. To show what a thing "
                "looks like, give --photo FILE, or --examples DIR with photos in DIR/<label>/."
            )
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
    """One of `NOES`, if that is the answer."""

    def __str__(self) -> str:
        return f"{NOES[self.no] if self.no else self.label or 'no label'} ({self.confidence:.0%})"

    def in_full(self) -> str:
        """Describe it with its place and its runners-up."""
        text = str(self)
        if self.position:
            text += f" at ({', '.join(f'{round(x, 2) + 0:.2f}' for x in self.position)}) m"
        if self.size and any(self.size):
            text += f", {' x '.join(f'{100 * x:.0f}' for x in self.size)} cm"
        others = ", ".join(f"{label} ({chance:.0%})" for label, chance in self.runners_up)
        return f"{text}; next: {others}" if others else text

    def outcome_at(self, needed: float) -> Outcome:
        """Return how a search ends with this answer, if a label needs that confidence."""
        return self.no or (Outcome.FOUND if self.confidence >= needed else Outcome.UNSURE)

    def summary(self) -> dict[str, Any]:
        """Return its fields in JSON."""
        runners_up = [{"label": label, "confidence": chance} for label, chance in self.runners_up]
        place = {"position": self.position, "size": self.size}
        return {
            "label": self.label,
            "confidence": self.confidence,
            **place,
            "runners_up": runners_up,
        }


@dataclasses.dataclass(frozen=True)
class Verdict(Answer):
    """An answer that needed no moving, with its outcome."""

    outcome: Outcome = Outcome.UNSURE
    """One of `ANSWERED`."""

    @classmethod
    def of(cls, answer: Answer, needed: float) -> "Verdict":
        """See `Answer.outcome_at`."""
        return cls(**vars(answer), outcome=answer.outcome_at(needed))

    def line(self) -> str:
        """Describe it as the commands print it."""
        return f"{self.outcome.value}: {self.in_full()}"

    def summary(self) -> dict[str, Any]:
        """Return its fields in JSON."""
        return {"outcome": self.outcome.value, **super().summary()}


class Gap(NamedTuple):
    """A part that a find has not searched, with a point in it."""

    x: float
    y: float
    area_m2: float


@dataclasses.dataclass(frozen=True)
class Searched:
    """How much of the floors, table tops and shelves a find has seen closely enough."""

    share: float = 0.0
    area_m2: float = 0.0
    unreached: tuple[Gap, ...] = ()
    """The largest of the other parts."""

    grid: OccupancyGrid | None = None
    """From above: free where all is searched, occupied where something is not."""

    def __str__(self) -> str:
        text = f"It searched {self.area_m2:.0f} m², {self.share:.0%} of what it knows of."
        gaps = [f"{area:.1f} m² at ({x:.1f}, {y:.1f})" for x, y, area in self.unreached[:3]]
        return f"{text} Not seen: {', '.join(gaps)}." if gaps else text

    def summary(self) -> dict[str, Any]:
        """Return its fields in JSON."""
        gaps = [each._asdict() for each in self.unreached]
        return {"share": self.share, "area_m2": self.area_m2, "unreached": gaps}


@dataclasses.dataclass(frozen=True)
class Progress:
    """The state after one more view."""

    frame: Frame
    view: View
    answer: Answer
    moves: int
    travel_m: float
    searched: Searched | None = None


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
    """Of an inventory, or of a find for all."""

    searched: Searched | None = None
    approach: np.ndarray | None = dataclasses.field(default=None, compare=False)
    """`T_world_base` at a place where the robot has been, facing the thing."""

    error: Exception | None = None
    """What caused the outcome `error`."""

    def __str__(self) -> str:
        effort = f"moves: {self.moves}, travel: {self.travel_m:.1f} m"
        text = f"{self.outcome.value}: {self.answer.in_full()}; {effort}. {self.message}"
        shown = self.searched and (self.outcome is not Outcome.FOUND or self.things)
        return f"{text} {self.searched}" if shown else text

    def located(self) -> dict[int, Answer]:
        """Return what has a position: its things by their ids, or the answer as 0."""
        answers = {} if self.things else {0: self.answer}
        for each in self.things:
            side = 2 * each.radius_m / math.sqrt(3)  # Of the cube with that half diagonal.
            no = None if each.label else Outcome.NONE_OF_THESE
            answers[each.id] = Answer(
                each.label, each.confidence, each.position, (side,) * 3, no=no
            )
        return {number: each for number, each in answers.items() if each.position}

    def summary(self) -> dict[str, Any]:
        """Return its plain fields in `result.json`."""
        ending = {"outcome": self.outcome.value, "message": self.message}
        approach = None if self.approach is None else pose_summary(self.approach)
        more = {"approach": approach, "searched": self.searched and self.searched.summary()}
        effort = {"moves": self.moves, "travel_m": self.travel_m}
        return {**ending, **self.answer.summary(), **more, **effort}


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
