"""One find with a known answer: running it, judging it, and summing many up."""

import dataclasses
import time
from collections.abc import Sequence

import numpy as np

from focal_ros.geometry.robot import Point
from focal_ros.search.loop import Watcher, search
from focal_ros.search.mapping import Mapper
from focal_ros.search.models import Models
from focal_ros.search.rigs import SimulatedRig
from focal_ros.search.settings import SearchConfig
from focal_ros.search.types import Goal, Outcome

RIGHT_M = 0.25
"""A find is right this close to the thing's middle, or anywhere on a large thing."""

_ON_M = 0.1
_FRAME_SPACING = 1.6
"""A find skips the frames in between anyway."""


@dataclasses.dataclass(frozen=True)
class Trial:
    """How one method did in one episode."""

    text: str
    place: Point | None
    """Where the thing was; None if it was absent."""

    outcome: str
    claimed: Point | None
    success: bool
    spl: float
    """Success, times the shortest way over the way taken."""

    travel_m: float
    seconds: float
    """Simulated, without the time for computing."""

    collisions: int = 0
    choose_ms: tuple[float, ...] = ()

    @property
    def false_find(self) -> bool:
        """Whether it said `found` of something else."""
        return self.outcome == Outcome.FOUND.value and not self.success


@dataclasses.dataclass(frozen=True, eq=False)
class Episode:
    """What is sought, and where the robot starts."""

    text: str
    start: tuple[float, float, float]
    boxes: Sequence[np.ndarray] = ()
    """The corners of each right answer; none if the thing is absent."""

    shortest_m: float = 0.0

    def judge(
        self, outcome: Outcome, claimed: Point | None, travel_m: float, seconds: float
    ) -> Trial:
        """Compare an answer with the truth."""
        success = outcome is Outcome.FOUND and any(is_at(claimed, box) for box in self.boxes)
        spl = success * min(max(self.shortest_m, 0.1) / max(travel_m, 0.1), 1)
        place = tuple(self.boxes[0].mean(0).tolist()) if self.boxes else None
        return Trial(self.text, place, outcome.value, claimed, success, spl, travel_m, seconds)

    def run(
        self, rig: SimulatedRig, models: Models, config: SearchConfig, mapper: Mapper | None = None
    ) -> Trial:
        """Search from wherever the rig stands."""
        body, viewed_s, choose_ms = rig.simulator.body, [0.0], []
        before = (body.time_s, body.collisions)

        def on_view(_: object) -> None:
            viewed_s[0] = time.process_time()

        def on_ranking(_: object) -> None:
            choose_ms.append(1000 * (time.process_time() - viewed_s[0]))

        rig.frame_spacing = _FRAME_SPACING
        rig.restart_deadline("find")
        result = search(
            rig, models, Goal("find", text=self.text), config, Watcher(on_view, on_ranking), mapper
        )
        if result.error:
            raise result.error
        seconds, collisions = body.time_s - before[0], body.collisions - before[1]
        trial = self.judge(result.outcome, result.answer.position, result.travel_m, seconds)
        return dataclasses.replace(trial, collisions=collisions, choose_ms=tuple(choose_ms))


def is_at(point: Point | None, box: np.ndarray) -> bool:
    """Tell whether a position is that of a thing with these corners."""
    if point is None:
        return False
    outside_m = np.linalg.norm(point - np.clip(point, *box))
    return bool(np.linalg.norm(point - box.mean(0)) < RIGHT_M or outside_m < _ON_M)


def summarise(trials: Sequence[Trial]) -> dict[str, float]:
    """Return the rates, as fractions, and the mean costs. What has no episode is left out."""
    present, absent = ([t for t in trials if bool(t.place) is wanted] for wanted in (True, False))
    columns: dict[str, Sequence[float]] = {
        "success": [each.success for each in present],
        "spl": [each.spl for each in present],
        "false_finds": [each.false_find for each in trials],
        "not_found_when_absent": [each.outcome == Outcome.NOT_FOUND.value for each in absent],
        "not_found_when_present": [each.outcome == Outcome.NOT_FOUND.value for each in present],
        "travel_m": [each.travel_m for each in present],
        "travel_m_when_absent": [each.travel_m for each in absent],
        "ms": [1000 * each.seconds for each in present],
        "ms_when_absent": [1000 * each.seconds for each in absent],
    }
    means = {name: float(np.mean(values)) for name, values in columns.items() if values}
    counts = {"present": len(present), "absent": len(absent)}
    return {**counts, **means, "collisions": sum(each.collisions for each in trials)}
