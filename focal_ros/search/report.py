"""What happened in a search, as `result.json`."""

import dataclasses
from collections.abc import Sequence

import cv2
import numpy as np

from focal_ros.geometry.grid import OccupancyGrid
from focal_ros.geometry.poses import pose_summary
from focal_ros.search.types import Answer, Progress, Result

FORMAT_VERSION = 1
REPORT_FILES = ("result.json", "before_after.png", "search.gif")


def packed(rgb: np.ndarray) -> np.ndarray:
    """Return a frame as a `Step` holds it."""
    return np.asarray(cv2.imencode(".jpg", rgb[..., ::-1])[1])


@dataclasses.dataclass(frozen=True, eq=False)
class Step:
    """One scored frame, with the answer from all frames up to it."""

    stamp_s: float
    T_world_optical: np.ndarray
    jpeg: np.ndarray
    """The frame, kept small, since a find may score thousands."""

    box: Sequence[float]
    energy: float
    answer: Answer
    travel_m: float
    covered: OccupancyGrid | None = None

    @classmethod
    def of(cls, progress: Progress) -> "Step":
        """Keep what is needed of the search's progress."""
        view, jpeg = progress.view, packed(progress.frame.rgb)
        seen = (view.stamp_s, view.stance.T_world_reported, jpeg, view.box, view.energy)
        covered = progress.searched.grid if progress.searched else None
        return cls(*seen, progress.answer, progress.travel_m, covered)

    def picture(self) -> np.ndarray:
        """Return the frame."""
        return np.asarray(cv2.imdecode(self.jpeg, cv2.IMREAD_COLOR))[..., ::-1]

    def __str__(self) -> str:
        return f"{self.travel_m:5.2f} m  energy {self.energy:.4f}  {self.answer}"

    def summary(self) -> dict[str, object]:
        """Return the step without its picture. Its `position` is the camera's."""
        return {
            "stamp": self.stamp_s,
            **pose_summary(self.T_world_optical),
            "energy": self.energy,
            "label": self.answer.label,
            "confidence": self.answer.confidence,
            "travel_m": self.travel_m,
        }


@dataclasses.dataclass(frozen=True)
class SearchReport:
    """A finished search, from the library or from the action's messages."""

    result: Result
    best_stamp_s: float
    steps: Sequence[Step]
    grid: OccupancyGrid
    extras: dict[str, object]

    @property
    def best(self) -> Step:
        """The step that the search chose."""
        return min(self.steps, key=lambda step: abs(step.stamp_s - self.best_stamp_s))

    def summary(self) -> dict[str, object]:
        """Return the content of `result.json`."""
        things = [dataclasses.asdict(each) for each in self.result.things]
        return {
            "format_version": FORMAT_VERSION,
            **self.result.summary(),
            "first": self.steps[0].summary() if self.steps else None,
            "best": self.best.summary() if self.steps else None,
            **self.extras,
            **({"things": things} if things else {}),
            "views": [step.summary() for step in self.steps],
        }
