"""What the search loop asks of each kind of goal."""

import dataclasses
from typing import Protocol

import numpy as np

from focal_ros.geometry.robot import Frame, Viewpoint
from focal_ros.search.space import Options, Space
from focal_ros.search.types import Answer, View

_SAME_M = 0.2


@dataclasses.dataclass(frozen=True)
class Ranking:
    """Reachable viewpoints, with the energy expected at each and its gain per second."""

    options: Options
    energy: np.ndarray
    gain_per_s: np.ndarray

    def arrows(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return tails, tips and RGB colours, from green at the lowest energy to red."""
        towards = self.options.gazes - self.options.eyes
        tips = self.options.eyes + 0.2 * towards / np.linalg.norm(towards, axis=1, keepdims=True)
        above = self.energy - self.energy.min(initial=np.inf)
        share = above[:, None] / (above.max(initial=0) + 1e-9)
        return self.options.eyes, tips, (1 - share) * (0.1, 0.75, 0.3) + share * (0.9, 0.15, 0.1)

    def without(self, blocked: list[Viewpoint]) -> "Ranking":
        """Drop the viewpoints at places that could not be reached."""
        kept = np.ones(len(self.options), bool)
        for viewpoint in blocked:
            kept &= np.linalg.norm(self.options.eyes - viewpoint.eye, axis=1) > _SAME_M
        return Ranking(self.options.where(kept), self.energy[kept], self.gain_per_s[kept])


class Task(Protocol):
    """Scores frames and ranks moves for one goal."""

    def observe(self, frame: Frame, at_rest: bool) -> View | None:
        """Score a frame. One taken on the way may be passed over."""

    def answer(self) -> Answer:
        """Return the answer so far."""

    def done(self) -> bool:
        """Tell whether the evidence is enough."""

    def rank(self, space: Space) -> Ranking:
        """Rate the next moves."""

    def best(self) -> View:
        """Return the view to end at."""

    def worth_returning(self, present: View) -> bool:
        """Tell whether `best` is clearly better than the present view."""
