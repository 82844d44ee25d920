"""What happened in a search, as `result.json`."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from focal_ros.geometry.grid import OccupancyGrid
from focal_ros.geometry.poses import quat_xyzw
from focal_ros.search.types import Progress, Result

FORMAT_VERSION = 1


@dataclasses.dataclass(frozen=True, eq=False)
class Step:
    """One scored frame, with the answer from all frames up to it."""

    stamp_s: float
    T_world_optical: np.ndarray
    rgb: np.ndarray
    box: Sequence[float]
    energy: float
    label: str
    confidence: float
    travel_m: float

    @classmethod
    def of(cls, progress: Progress) -> "Step":
        """Keep what is needed of the search's progress."""
        view = progress.view
        seen = (
            view.stamp_s,
            view.stance.T_world_reported,
            progress.frame.rgb,
            view.box,
            view.energy,
        )
        return cls(*seen, progress.label, progress.confidence, progress.travel_m)

    def __str__(self) -> str:
        return (
            f"{self.travel_m:5.2f} m  energy {self.energy:.4f}  {self.label} "
            f"({self.confidence:.0%})"
        )

    def summary(self) -> dict[str, Any]:
        """Return the step without its picture."""
        return {
            "stamp": self.stamp_s,
            "position": self.T_world_optical[:3, 3].tolist(),
            "quat_xyzw": quat_xyzw(self.T_world_optical).tolist(),
            **{name: getattr(self, name) for name in ("energy", "label", "confidence", "travel_m")},
        }


@dataclasses.dataclass(frozen=True)
class Story:
    """A finished search, from the library or from the action's messages."""

    outcome: str
    message: str
    label: str
    confidence: float
    moves: int
    travel_m: float
    best_stamp_s: float
    steps: Sequence[Step]
    grid: OccupancyGrid
    extras: dict[str, Any]

    @classmethod
    def of(
        cls, result: Result, steps: Sequence[Step], grid: OccupancyGrid, **extras: Any
    ) -> "Story":
        """Tell the story of a library search."""
        answer = (
            result.outcome.value,
            result.message,
            result.label,
            result.confidence,
            result.moves,
            result.travel_m,
        )
        extras.update(
            {"things": [each.summary() for each in result.things]} if result.things else {}
        )
        return cls(*answer, result.best.stamp_s if result.best else 0.0, steps, grid, extras)

    @property
    def best(self) -> Step:
        """The step that the search chose."""
        return min(self.steps, key=lambda step: abs(step.stamp_s - self.best_stamp_s))

    def __str__(self) -> str:
        effort = f"moves: {self.moves}, travel: {self.travel_m:.1f} m"
        return f"{self.outcome}: {self.label} ({self.confidence:.0%}); {effort}. {self.message}"

    def summary(self) -> dict[str, Any]:
        """Return the content of `result.json`."""
        return {
            "format_version": FORMAT_VERSION,
            **{
                name: getattr(self, name)
                for name in ("outcome", "message", "label", "confidence", "moves", "travel_m")
            },
            "first": self.steps[0].summary() if self.steps else None,
            "best": self.best.summary() if self.steps else None,
            **self.extras,
            "views": [step.summary() for step in self.steps],
        }
