"""What goes into a search, what it drives, and what comes out."""

import dataclasses
import enum
import math
from collections.abc import Generator
from typing import TYPE_CHECKING, Protocol

import numpy as np

from focal_ros.errors import FocalError, SettingError, suggest
from focal_ros.geometry.robot import Frame, Point, Stance, Viewpoint
from focal_ros.search.space import Space

if TYPE_CHECKING:
    from focal_ros.search.things import Thing

KINDS = ("identify", "find", "explore", "inventory")
_MAX_TEXT = 1000


class Outcome(str, enum.Enum):
    """How a search ended; the values are those of `FindView`."""

    FOUND = "found"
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
        if kind == "inventory" and text:
            raise SettingError("An inventory lists everything, so it takes no text.")
        if kind in ("find", "explore") and self.target is not None:
            raise SettingError(f"A {kind} goal takes no target. Leave it out.")
        if len(text) > _MAX_TEXT:
            raise SettingError(f"The text is over the limit of {_MAX_TEXT} characters.")
        if self.target is not None and not all(
            math.isfinite(x) and abs(x) < 1e7 for x in self.target
        ):
            raise SettingError(f"The target {self.target} is not a finite point.")
        object.__setattr__(self, "kind", kind)
        object.__setattr__(self, "text", text)


@dataclasses.dataclass(frozen=True, eq=False)
class View:
    """One scored frame, credited to the pose that was measured at its stamp."""

    stamp_s: float
    stance: Stance
    box: tuple[float, float, float]
    """The centre column, centre row and side of the square that was scored."""

    energy: float
    probabilities: np.ndarray
    merit: float
    """The logarithm of its weight as evidence: low energy, and a sharp, whole, close sight."""

    gaze: np.ndarray
    """The world point that it is a view of."""

    embedding: np.ndarray | None = None
    """Pose-aware."""

    quality: float = 1.0
    """How far FROST trusts the frame."""


@dataclasses.dataclass(frozen=True)
class Progress:
    """The state after one more view."""

    frame: Frame
    view: View
    label: str
    confidence: float
    moves: int
    travel_m: float


@dataclasses.dataclass(frozen=True)
class Result:
    """`best` is None only if no frame was scored."""

    outcome: Outcome
    message: str
    best: View | None
    label: str
    confidence: float
    moves: int
    travel_m: float
    advice: Viewpoint | None = None
    things: tuple["Thing", ...] = ()
    """Of an inventory."""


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
