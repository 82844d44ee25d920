"""What is remembered of one thing, and in which frame."""

import dataclasses
import datetime
import re
import uuid
from typing import Any, NamedTuple

import numpy as np

from focal_ros.geometry.robot import Point

_LASTING = re.compile(r"(.*[/_])?(map|world|earth|utm)")


class Place(NamedTuple):
    """A frame in which positions can be compared."""

    frame: str
    run: str = ""
    """Empty for a frame that outlasts a restart. Otherwise each run has a frame of its own."""

    @classmethod
    def of(cls, frame: str, lasting: bool = False, run: str = "") -> "Place":
        """Take only a frame that is named like a map for one, unless it is said to be `lasting`."""
        return cls(
            frame, "" if lasting or _LASTING.fullmatch(frame) else run or uuid.uuid4().hex[:8]
        )

    def __str__(self) -> str:
        return f"{self.frame} of run {self.run}" if self.run else self.frame


class Embeddings(NamedTuple):
    """A picture's unit vectors."""

    steering: np.ndarray
    answering: np.ndarray
    instance: np.ndarray
    """DINOv2's, for photos and taught labels."""


@dataclasses.dataclass(frozen=True)
class Record:
    """One thing. Times are seconds since 1970."""

    place: Place
    position: Point
    size: Point
    eye: Point
    """Where the camera was for its picture."""

    side_px: float
    """How large it is in that picture."""

    label: str
    """The likeliest everyday name, only for people to browse by."""

    first_seen: float
    last_seen: float
    moved: float | None = None
    was: Point | None = None
    """When it was first seen at this position, if it was elsewhere before; and where."""

    gone: float | None = None
    """When its place was found to be without it."""

    id: int = 0

    @property
    def bounds(self) -> np.ndarray:
        """Its lowest and highest corner."""
        return np.asarray(self.position + np.outer((-0.5, 0.5), self.size))

    def change_since(self, time_s: float) -> str:
        """Return `went`, `moved` or `appeared`; empty if it is as it was."""
        events = {"went": self.gone, "appeared": self.first_seen, "moved": self.moved}
        return next((name for name, at in events.items() if at is not None and at >= time_s), "")

    def summary(self) -> dict[str, Any]:
        """Return its fields in JSON."""
        fields = {name: value for name, value in vars(self).items() if name != "side_px"}
        return {"id": self.id, **fields.pop("place")._asdict(), **fields}

    def __str__(self) -> str:
        position = ", ".join(f"{x:.2f}" for x in self.position)
        gone = "" if self.gone is None else f"; gone by {_clock(self.gone)}"
        return f"at ({position}) m in {self.place}, last seen {_clock(self.last_seen)}{gone}"


def _clock(time_s: float) -> str:
    return datetime.datetime.fromtimestamp(time_s).strftime("%Y-%m-%d %H:%M:%S")
