"""Gathers what the report shows of a replay."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from focal_ros.recordings.damage import Loss
from focal_ros.replay.album import Album
from focal_ros.replay.gaps import Coverage, Span
from focal_ros.replay.problems import Problem, find_problems
from focal_ros.replay.reading import position_in
from focal_ros.replay.scoring import ScoredFrame, Undecoded
from focal_ros.replay.timeline import UNDECODABLE, Rows, Timeline
from focal_ros.replay.travel import Travel
from focal_ros.search.types import Verdict

_MOST_LISTED = 200


@dataclasses.dataclass(frozen=True)
class Recording:
    """What is known of a bag once it has been read. Times are those of recording."""

    topic: str
    start_s: float
    end_s: float
    arrivals_s: Sequence[float]
    """Of every message of the camera, whether it was scored or not."""

    damage: Sequence[Loss] = ()
    is_ros1: bool = False
    tracked: str = ""
    world_frame: str = ""
    """What the poses are of, and in which frame."""


@dataclasses.dataclass(frozen=True)
class Findings:
    """Times count from the bag's start."""

    recording: Recording
    rows: Rows
    coverage: Coverage
    problems: list[Problem]

    @property
    def gaps(self) -> list[Span]:
        """The silences that are problems."""
        lost = [(each.start_s, each.end_s) for each in self.problems if each.kind == "lost"]
        return sorted({*self.coverage.gaps(), *lost})

    def facts(self) -> dict[str, object]:
        """Return its part of `summary.json`."""
        return {
            "start": self.recording.start_s,
            "run_s": [round(each, 6) for each in self.coverage.run],
            "problems": [each.summary() for each in self.problems],
        }


class Summary:
    """Takes a replay's frames in order."""

    def __init__(self) -> None:
        self.album, self.travel, self._timeline = Album(), Travel(), Timeline()
        self.frames, self.keyframes, self.duration_s, self._last_s = 0, 0, 0.0, np.nan
        self.dropped, self.first_error = 0, ""
        self.answers: list[tuple[float, Verdict]] = []
        """The first of them, each with its time of recording."""

    def add(self, scored: ScoredFrame, T_world_tracked: np.ndarray | None, progress: float) -> None:
        """Take the next frame, which lies at a share of the bag from 0 to 1."""
        time_s = scored.frame.time_s
        self.duration_s += max(time_s - self._last_s, 0) if self.frames else 0
        self._last_s, self.frames = time_s, self.frames + 1
        self.keyframes += bool(scored.keyframe)
        self.album.add(self._timeline.add(scored, position_in(T_world_tracked)), scored, progress)
        self.travel.add(time_s, T_world_tracked)
        if scored.answer and len(self.answers) < _MOST_LISTED:
            self.answers.append((time_s, scored.answer))

    def drop(self, failed: Undecoded, T_world_tracked: np.ndarray | None) -> None:
        """Take a frame that has no picture."""
        self.dropped, self.first_error = self.dropped + 1, self.first_error or failed.reason
        self._timeline.add_unseen(failed.frame, UNDECODABLE, position_in(T_world_tracked))

    def findings(self, recording: Recording) -> Findings:
        """Work out what went wrong."""
        start_s, length_s = recording.start_s, recording.end_s - recording.start_s
        lost = [
            (
                0 if each.start_s is None else each.start_s - start_s,
                length_s if each.end_s is None else each.end_s - start_s,
            )
            for loss in recording.damage
            for each in loss.lost
            if each.topic == recording.topic
        ]
        arrivals_s = (np.asarray(recording.arrivals_s) - start_s).round(6)
        coverage = Coverage.of(arrivals_s, [0, length_s, *(at for span in lost for at in span)])
        rows = self._timeline.rows(start_s)
        return Findings(recording, rows, coverage, find_problems(rows, coverage, lost))
