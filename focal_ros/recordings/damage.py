"""Works out which topics and times a damaged bag has lost. All times are those of recording."""

import array
import collections
import dataclasses
import math
from collections.abc import Mapping

import numpy as np

from focal_ros.recordings.salvage import Salvage

_LATE = 1.5
"""A topic that is silent for this many of its periods has missed a message."""

_MOST_NAMED = 6


@dataclasses.dataclass(frozen=True)
class Contents:
    """What an index or metadata says was recorded."""

    counts: Mapping[str, int] = dataclasses.field(default_factory=dict)
    """Messages by topic; empty if that is not known."""

    start_s: float | None = None
    end_s: float | None = None


@dataclasses.dataclass(frozen=True)
class Lost:
    """Messages of one topic that cannot be read. What is None is not known."""

    topic: str
    start_s: float | None
    end_s: float | None
    count: int | None = None

    def __str__(self) -> str:
        count = "" if self.count is None else f"{self.count} on "
        start = "" if self.start_s is None else f" from {self.start_s:.3f}"
        end = "" if self.end_s is None else f" until {self.end_s:.3f}"
        return f"{count}{self.topic}{start}{end or (start and ' on')}"


@dataclasses.dataclass(frozen=True)
class Loss:
    """Something that is missing from a bag or unreadable, and the messages that it costs."""

    cause: str
    lost: tuple[Lost, ...] = ()

    @property
    def count(self) -> int:
        """How many messages are known to be lost."""
        return sum(each.count or 0 for each in self.lost)

    def __str__(self) -> str:
        named = "; ".join(map(str, self.lost[:_MOST_NAMED]))
        more = f"; and {rest} more" if (rest := len(self.lost) - _MOST_NAMED) > 0 else ""
        return f"{self.cause} Lost: {named}{more}." if named else self.cause


class Survey:
    """One pass through a file, which notes when each readable message was recorded."""

    def __init__(self, salvage: Salvage) -> None:
        self.counts: collections.Counter[tuple[str, str]] = collections.Counter()
        """Messages by topic and type."""

        times: dict[str, array.array[float]] = collections.defaultdict(lambda: array.array("d"))
        self._holes: list[tuple[float, float]] = []
        last_s, skips = -math.inf, 0
        for topic, msgtype, time_ns, _ in salvage:
            if salvage.skips > skips:
                self._holes.append((last_s, time_ns * 1e-9))
            last_s, skips = time_ns * 1e-9, salvage.skips
            self.counts[topic, msgtype] += 1
            times[topic].append(last_s)
        if not salvage.complete:
            self._holes.append((last_s, math.inf))
        self._times = {topic: np.sort(each) for topic, each in times.items()}
        self.start_s = min((float(each[0]) for each in self._times.values()), default=None)
        self.end_s = max((float(each[-1]) for each in self._times.values()), default=None)

    def lost(self, listed: Contents) -> tuple[Lost, ...]:
        """Compare it with what was recorded or, if that is unknown, with each topic's rhythm."""
        found: list[Lost] = []
        for topic in sorted(listed.counts or self._times):
            times = self._times.get(topic, np.empty(0))
            count = listed.counts[topic] - len(times) if listed.counts else None
            if count is not None and count <= 0:
                continue
            spans = self._silences(times, listed.end_s or math.inf)
            if count and not spans:  # It has no rhythm, so any of the holes may have taken them.
                holes = self._holes or [(-math.inf, math.inf)]
                spans = [(holes[0][0], holes[-1][1])]
            for start_s, end_s in spans:
                start = start_s if math.isfinite(start_s) else listed.start_s
                end = end_s if math.isfinite(end_s) else listed.end_s
                found.append(Lost(topic, start, end, count if len(spans) == 1 else None))
        return tuple(found)

    def _silences(self, times: np.ndarray, last_s: float) -> list[tuple[float, float]]:
        """Return a topic's messages either side of each hole in which one was due by `last_s`."""
        if len(times) < 2:
            return []
        late_s, spans = _LATE * np.median(np.diff(times)), []
        padded = np.concatenate([[-math.inf], times, [math.inf]])
        for start_s, end_s in self._holes:
            after = np.searchsorted(times, start_s, "right")
            before_s, after_s = padded[after : after + 2].tolist()
            ended = after_s == math.inf and start_s - before_s > 2 * late_s
            begun = before_s > -math.inf or start_s == -math.inf
            if (
                begun
                and not ended
                and min(after_s, end_s + late_s, last_s + late_s / 2) - before_s > late_s
            ):
                spans.append((before_s, after_s))
        return list(dict.fromkeys(spans))
