"""Finds where a camera's topic is silent."""

import dataclasses
from collections.abc import Sequence

import numpy as np

Span = tuple[float, float]
"""From when until when, in seconds from the bag's start."""

_GAP_S, _GAP_PERIODS = 0.25, 2.5
"""A silence is a gap if it is longer than both."""

_START_S, _END_S = 2.0, 1.0
"""A recorder takes about this long to find every topic, and to stop."""

_LONE_PERIOD_S = 0.1


@dataclasses.dataclass(frozen=True)
class Coverage:
    """Which parts of a run the camera's messages cover."""

    run: Span
    period_s: float
    """The usual time between two messages."""

    silences: tuple[Span, ...]
    """Each from when a message was due. They include the time before and after the camera."""

    @classmethod
    def of(cls, offsets_s: np.ndarray, known: Sequence[float]) -> "Coverage":
        """Take the time of every message, and other times that are known to be of the run."""
        times = np.sort(offsets_s)
        steps = np.diff(times)
        moving = steps[steps > 0]
        period_s = (
            float(np.quantile(moving, 0.5, method="lower")) if len(moving) else _LONE_PERIOD_S
        )
        first_s, last_s = float(times[0]), float(times[-1]) + period_s
        run = min(first_s, *known), max(last_s, *known)
        late = np.flatnonzero(steps > max(_GAP_S, _GAP_PERIODS * period_s))
        inner = [(float(times[at]) + period_s, float(times[at + 1])) for at in late]
        spans = [(run[0], first_s), *inner, (last_s, run[1])]
        return cls(run, period_s, tuple((a, b) for a, b in spans if b > a))

    def gaps(self) -> list[Span]:
        """Return the silences that are not to be expected."""

        def allowed_s(start_s: float, end_s: float) -> float:
            edge_s = _START_S * (start_s == self.run[0]) + _END_S * (end_s == self.run[1])
            return edge_s and max(edge_s, _GAP_PERIODS * self.period_s)

        return [(a, b) for a, b in self.silences if b - a > allowed_s(a, b)]

    def ends(self, offsets_s: np.ndarray) -> np.ndarray:
        """Return until when each of some frames stands for the camera; they are in order."""
        stops = np.array([*(start_s for start_s, _ in self.silences), self.run[1]])
        next_stop = stops[np.searchsorted(stops, offsets_s, "right").clip(max=len(stops) - 1)]
        return np.asarray(np.minimum(np.append(offsets_s[1:], np.inf), next_stop))
