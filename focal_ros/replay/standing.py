"""Sums a run up, from its `summary.json` alone."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from focal_ros.replay.gaps import Span
from focal_ros.replay.problems import Problem, bad_seconds
from focal_ros.replay.wording import counted, duration, percent


@dataclasses.dataclass(frozen=True)
class Standing:
    """How a run went. As text, it is the report's headline."""

    problems: list[Problem]
    losses: list[str]
    run: Span

    @classmethod
    def of(cls, facts: Mapping[str, Any]) -> "Standing":
        """Read the content of `summary.json`."""
        problems = [Problem(**each) for each in facts["problems"]]
        return cls(problems, facts["losses"], tuple(facts["run_s"]))

    @property
    def healthy(self) -> bool:
        """Whether nothing went wrong."""
        return not (self.problems or self.losses)

    @property
    def length_s(self) -> float:
        """How long the run was."""
        return self.run[1] - self.run[0]

    @property
    def badness(self) -> tuple[float, bool]:
        """Sorts runs, by the share of them that is spoilt."""
        return sum(each.harm for each in self.problems) / self.length_s, not self.healthy

    def __str__(self) -> str:
        if not self.problems:
            return "Part of the bag could not be used." if self.losses else "Nothing went wrong."
        count, bad_s = counted(len(self.problems), "problem"), bad_seconds(self.problems)
        share = f"{duration(bad_s)} of {duration(self.length_s)} ({percent(bad_s / self.length_s)})"
        return f"{count}, for {share}." if bad_s else f"{count}."
