"""Runs the page's requests on a simulated rig in this process, in real time."""

import contextlib
import time
from collections.abc import Callable
from pathlib import Path

from focal_ros.errors import describe_error
from focal_ros.memory.records import Place
from focal_ros.page.keeping import Reports
from focal_ros.page.page import Page
from focal_ros.page.settings import ViewerConfig
from focal_ros.progress import say
from focal_ros.search.loop import Watcher
from focal_ros.search.report import SearchReport
from focal_ros.search.rigs import SimulatedRig
from focal_ros.search.task import Ranking
from focal_ros.search.types import Goal, Interrupted, Outcome, Progress, Result
from focal_ros.sim.simulator import STEP_S

_PICTURE_S, _IDLE_S = 0.15, 0.5
_RENDERING_SHARE = 0.3
"""The most of the time that goes into pictures which only the page needs."""


RunGoal = Callable[[Goal, Watcher], SearchReport]
"""Searches with the rig, or with a free camera in its world."""


def serve(
    rig: SimulatedRig,
    config: ViewerConfig,
    memory: str,
    place: Place,
    run_goal: RunGoal,
    first: Goal,
    out: Path | None,
) -> None:
    """Run a first goal and then the page's, until Ctrl-C. Each one's report is kept in `out`."""
    page = Page(rig.simulator.world, rig.simulator.robot, config, memory, place)
    with contextlib.ExitStack() as stack:
        stack.callback(page.close)
        reports = stack.enter_context(contextlib.closing(Reports(out, page.warn))) if out else None
        stack.enter_context(contextlib.suppress(KeyboardInterrupt))
        host = _Host(page, rig, run_goal, reports)
        say(f"Open {page.url}; Ctrl-C ends.")
        host.run(first)
        while True:
            if (request := page.requests.take(_IDLE_S)) and request.goal:
                host.run(request.goal)


class _Host:
    """Reports a search to the page, and ends it when the page has another request."""

    def __init__(
        self, page: Page, rig: SimulatedRig, run_goal: RunGoal, reports: Reports | None
    ) -> None:
        self._page, self._rig, self._run_goal, self._reports = page, rig, run_goal, reports
        self._searching = False
        self._step_due_s = self._picture_due_s = 0.0
        rig.on_step.append(self._on_step)

    def run(self, goal: Goal) -> None:
        self._page.begin(goal)
        self._searching = True
        try:
            report = self._run_goal(goal, Watcher(self._on_view, self._on_ranking))
            result = report.result
            if self._reports:
                self._reports.keep(report)
        except Exception as error:  # The page outlives a request that cannot be run.
            result = Result(Outcome.ERROR, describe_error(error), error=error)
        self._searching = False
        if result.error:
            say(result.message)
        self._brake()
        self._page.end(result)

    def _brake(self) -> None:
        """Come to rest now, or the next search would begin with the rest of this one's speed."""
        simulator = self._rig.simulator
        while simulator.body.velocity.any():
            simulator.body.command_velocity(0, 0, 0)
            simulator.step()
            for callback in self._rig.on_step:
                callback()

    def _on_step(self) -> None:
        simulator, started_s = self._rig.simulator, time.monotonic()
        self._page.show_robot(simulator.stance)
        if self._page.watched and started_s >= self._picture_due_s:
            self._page.show_picture(simulator.capture().rgb)
            took_s = time.monotonic() - started_s
            self._picture_due_s = started_s + max(_PICTURE_S, took_s / _RENDERING_SHARE)
        self._step_due_s = max(self._step_due_s + STEP_S, time.monotonic())
        time.sleep(max(self._step_due_s - time.monotonic(), 0))
        self._check()

    def _on_view(self, progress: Progress) -> None:
        frame, simulator = progress.frame, self._rig.simulator
        if flies := not simulator.body.time_s:  # A free camera never steps the simulator.
            self._page.show_robot(frame.stance)
            time.sleep(_PICTURE_S)
        if flies or not simulator.body.velocity.any():
            self._page.show_picture(frame.rgb)
        self._page.advance(progress.answer, progress.travel_m, progress.searched)
        self._check()

    def _on_ranking(self, ranking: Ranking) -> None:
        self._page.show_candidates(*ranking.arrows())
        self._check()

    def _check(self) -> None:
        if self._searching and (request := self._page.requests.newest):
            if request.goal:
                raise Interrupted(Outcome.PREEMPTED, "A new goal replaced this one.")
            raise Interrupted(Outcome.CANCELLED, "The goal was cancelled.")
