"""Tells on the wall clock whether an input is alive, and whether ROS time has jumped."""

import math
import time
from collections.abc import Callable

from focal_ros.nodes.base import BaseNode
from focal_ros.nodes.settings import NodeConfig

_CLOCK_PERIOD_S = 0.05
_FASTEST_SIMULATION = 20.0


class InputFreshness:
    """Only a message whose stamp is new, and near the present, counts as a sign of life."""

    def __init__(self, node: BaseNode, name: str, most_lag_s: float = 0.0) -> None:
        """A stamp may be off by `most_lag_s`, or by one and a half `stale_s` if that is more."""
        self._node, self.name, self._stale_s = node, name, node.config(NodeConfig).stale_s
        self._most_lag_s = max(most_lag_s, 1.5 * self._stale_s)
        self._stamp_s, self._wall_s, self.why = 0.0, -math.inf, ""
        self.heard = False
        """Whether any message has come, usable or not."""

    @property
    def age_s(self) -> float:
        """Wall time since the last sign of life."""
        return time.monotonic() - self._wall_s

    def beat(self, stamp_s: float, wall_s: float | None = None) -> bool:
        """Note a message, and tell whether it counts. One without a stamp is taken to be new."""
        self.heard, repeated, self._stamp_s = True, stamp_s == self._stamp_s, stamp_s
        if stamp_s and abs(lag_s := self._node.now_s - stamp_s) > self._most_lag_s:
            self.refuse(f"Its stamps are {lag_s:.1f} s behind. Check the clocks and use_sim_time.")
        elif stamp_s and repeated:
            self.refuse("Its stamps have stopped advancing.")
        else:
            self._wall_s, self.why = wall_s or time.monotonic(), ""
        return not self.why

    def refuse(self, why: str) -> None:
        """Note a message that is of no use."""
        self.heard, self.why = True, why

    def problem(self) -> str:
        """Say what is wrong; empty while it is alive."""
        if self.age_s <= self._stale_s:
            return ""
        return f"{self.name} is stale: nothing usable for {self._stale_s:g} s. {self.why}".strip()


def watch_clock(node: BaseNode, on_jump: Callable[[str], None]) -> None:
    """Call back, with a sentence, when ROS time goes back or leaps ahead of the wall clock."""
    pace = _FASTEST_SIMULATION if node.get_parameter("use_sim_time").value else 1.0
    slack_s, last = node.config(NodeConfig).stale_s, (node.now_s, time.monotonic())

    def compare() -> None:
        nonlocal last
        (before_s, wall_s), last = last, (node.now_s, time.monotonic())
        step_s = last[0] - before_s
        # Simulated time is 0 until its first tick.
        if before_s and not -1e-3 < step_s < slack_s + pace * (last[1] - wall_s):
            on_jump(f"Time jumped {'back' if step_s < 0 else 'ahead'} by {abs(step_s):.1f} s.")

    node.every(_CLOCK_PERIOD_S, compare)
