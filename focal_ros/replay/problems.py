"""Finds what went wrong in a run, and when."""

import collections
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np

from focal_ros.corruption_names import CLEAN, FAULTS
from focal_ros.replay.gaps import Coverage, Span
from focal_ros.replay.timeline import UNDECODABLE, UNJUDGED, Rows

Kind = Literal["lost", "gap", "undecodable", "fault", "degraded", "no_pose", "time_jump"]

_WEIGHTS = {"degraded": 0.4, "no_pose": 0.2}
"""How much a second counts, against one in which the robot saw nothing."""

_BRIDGE_S = 0.5
"""A stretch goes on past an interruption that is no longer."""

_BRIEF_S, _LEAST_DENSITY, _MOST_BRIEF = 0.25, 1 / 3, 0.1
"""FROST misjudges single frames, so degraded stretches that are shorter or thinner are left out,
unless together they are more than that share of the frames."""

_STEADY_S, _RARE = 1.0, 0.1
"""A corruption that lasts this long begins a new stretch, if it was this rare in the old one."""

_NO_POSE_S, _JUMP_S = 2.0, 0.5


@dataclasses.dataclass(frozen=True)
class Problem:
    """A bad stretch. Its times count from the bag's start."""

    kind: Kind
    start_s: float
    end_s: float
    frames: int = 0
    """How many scored frames have it; for a gap, how many came all the same."""

    names: Sequence[str] = ()
    """Its frames' diagnoses, commonest first."""

    @property
    def duration_s(self) -> float:
        """How long it lasts."""
        return self.end_s - self.start_s

    @property
    def harm(self) -> float:
        """Its seconds, weighted by how bad they are."""
        return self.duration_s * _WEIGHTS.get(self.kind, 1)

    def summary(self) -> dict[str, object]:
        """Return its fields in JSON."""
        return {**vars(self), "start_s": round(self.start_s, 6), "end_s": round(self.end_s, 6)}

    def __str__(self) -> str:
        names = ", ".join(name.replace("_", " ") for name in self.names[:3])
        return {
            "lost": "Frames lost to damage in the bag",
            "gap": "Too few frames from the camera" if self.frames else "No frames from the camera",
            "undecodable": "Frames cannot be decoded",
            "fault": f"Picture is {names}",
            "degraded": f"Picture is degraded: {names}",
            "no_pose": "No pose for the camera",
            "time_jump": "Header stamps jump back",
        }[self.kind]


def find_problems(rows: Rows, coverage: Coverage, lost: Sequence[Span]) -> list[Problem]:
    """Return them worst first. `lost` is when the bag is known to have lost camera messages."""
    frames = _Stretches(rows, coverage.ends(rows.offset_s))
    found = [*_gaps(coverage, rows, lost), *frames.degraded(), *frames.unposed()]
    for name in (*FAULTS, UNDECODABLE):
        kind: Kind = "fault" if name in FAULTS else "undecodable"
        found += [frames.problem(kind, each) for each in frames.of(rows.diagnosed(name))]
    for at_s in rows.offset_s[1:][np.diff(rows.stamp_s) < -_JUMP_S].tolist():
        found.append(Problem("time_jump", at_s, at_s))
    return sorted(found, key=lambda each: (-round(each.harm, 3), each.start_s))


def bad_seconds(problems: Sequence[Problem]) -> float:
    """Return how long at least one of them lasts."""
    return sum(b - a for a, b in _joined(sorted((it.start_s, it.end_s) for it in problems), 0))


def _joined(spans: Sequence[Span], bridge_s: float) -> list[Span]:
    joined: list[Span] = []
    for start_s, end_s in spans:
        if joined and start_s - joined[-1][1] <= bridge_s:
            joined[-1] = joined[-1][0], max(joined[-1][1], end_s)
        else:
            joined.append((start_s, end_s))
    return joined


def _gaps(coverage: Coverage, rows: Rows, lost: Sequence[Span]) -> Iterator[Problem]:
    damaged = {it for it in coverage.silences if any(a < it[1] and it[0] <= b for a, b in lost)}
    yield from (Problem("lost", *span) for span in damaged)
    for start_s, end_s in _joined([it for it in coverage.gaps() if it not in damaged], _BRIDGE_S):
        first, last = np.searchsorted(rows.offset_s, [start_s, end_s - 1e-5])
        yield Problem("gap", start_s, end_s, int(last - first))


class _Stretches:
    """Groups frames. A stretch is an array of indices into the rows."""

    def __init__(self, rows: Rows, ends_s: np.ndarray) -> None:
        self._rows, self._starts_s, self._ends_s = rows, rows.offset_s, ends_s

    def of(self, chosen: np.ndarray) -> list[np.ndarray]:
        at = np.flatnonzero(chosen)
        apart = self._starts_s[at[1:]] - self._ends_s[at[:-1]] > _BRIDGE_S + 1e-4
        return np.split(at, np.flatnonzero(apart) + 1) if len(at) else []

    def problem(self, kind: Kind, stretch: np.ndarray) -> Problem:
        counts = collections.Counter(self._rows.diagnosis[stretch].tolist()).most_common()
        common = [index for index, count in counts if count >= _RARE * counts[0][1]]
        names = [self._rows.diagnoses[it] for it in common if kind in ("fault", "degraded")]
        span = float(self._starts_s[stretch[0]]), float(self._ends_s[stretch[-1]])
        return Problem(kind, *span, len(stretch), names)

    def degraded(self) -> list[Problem]:
        chosen = ~self._rows.diagnosed(CLEAN, UNJUDGED, UNDECODABLE, *FAULTS)
        stretches = self.of(chosen)
        lasting = list(filter(self._lasts, stretches))
        brief = chosen.sum() - sum(map(len, lasting))
        listed = stretches if brief > _MOST_BRIEF * len(chosen) else lasting
        return [self.problem("degraded", part) for it in listed for part in self._by_cause(it)]

    def unposed(self) -> list[Problem]:
        """Only a bag that has some poses can lack any."""
        missing = np.isnan(self._rows.position[:, 0])
        runs = [] if missing.all() else _runs(np.arange(len(missing)), missing)
        found = (self.problem("no_pose", run) for run in runs if missing[run[0]])
        return [each for each in found if each.duration_s > _NO_POSE_S]

    def _seconds(self, stretch: np.ndarray) -> float:
        return float((self._ends_s[stretch] - self._starts_s[stretch]).sum())

    def _lasts(self, stretch: np.ndarray) -> bool:
        dense = len(stretch) >= _LEAST_DENSITY * (stretch[-1] - stretch[0] + 1)
        return bool(len(stretch) > 1 and dense and self._seconds(stretch) > _BRIEF_S)

    def _by_cause(self, stretch: np.ndarray) -> Iterator[np.ndarray]:
        """Cut it where one corruption gives way to another, but not where their names flicker."""
        part, counts, part_s = list[np.ndarray](), collections.Counter[int](), 0.0
        for run in _runs(stretch, self._rows.diagnosis[stretch]):
            name, run_s = int(self._rows.diagnosis[run[0]]), self._seconds(run)
            steady = len(run) > 1 and min(part_s, run_s) > _STEADY_S - 1e-4
            if steady and counts[name] < _RARE * counts.total():
                yield np.concatenate(part)
                part, counts, part_s = [], collections.Counter(), 0.0
            part.append(run)
            counts[name] += len(run)
            part_s += run_s
        yield np.concatenate(part)


def _runs(indices: np.ndarray, values: np.ndarray) -> list[np.ndarray]:
    """Cut `indices` wherever their value changes."""
    return np.split(indices, np.flatnonzero(values[1:] != values[:-1]) + 1)
