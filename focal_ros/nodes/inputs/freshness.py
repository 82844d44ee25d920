"""Tells on the wall clock whether an input is alive, and whether ROS time has jumped."""

import collections
import math
import time
from collections.abc import Callable

from focal_ros.nodes.base import BaseNode
from focal_ros.nodes.inputs.senders import Rivals, Sender
from focal_ros.nodes.settings import NodeConfig

_CLOCK_PERIOD_S = 0.05
_FASTEST_SIMULATION = 20.0


class InputFreshness:
    """Only a message from one publisher, with a stamp that is new and near the present, counts."""

    def __init__(self, node: BaseNode, name: str, most_lag_s: float = 0.0) -> None:
        """A stamp may be off by `most_lag_s`, or by one and a half `stale_s` if that is more."""
        self._node, self.name, self._stale_s = node, name, node.config(NodeConfig).stale_s
        self._most_lag_s = max(most_lag_s, 1.5 * self._stale_s)
        self._stamp_s, self._wall_s, self._rivals = 0.0, -math.inf, Rivals()
        self._lags_s: collections.deque[float] = collections.deque(maxlen=10)
        self.why = ""
        """What was wrong with the last message."""

        self.heard = False
        """Whether any message has come, usable or not."""

    @property
    def age_s(self) -> float:
        """Wall time since the last sign of life."""
        return time.monotonic() - self._wall_s

    def is_doubled(self, sender: Sender) -> bool:
        """Note who sent a message. With two senders the input is lost at once."""
        if doubled := self._rivals.hear(sender):
            self._wall_s = -math.inf
            self.refuse("Two nodes publish it. Stop one, or give each its own topic.")
        return doubled

    def accept(self, stamp_s: float) -> bool:
        """Note a message, and tell whether it counts. One without a stamp is taken to be new."""
        self.heard, repeated, self._stamp_s = True, stamp_s == self._stamp_s, stamp_s
        lag_s = self._node.now_s - stamp_s if stamp_s else 0.0
        if abs(lag_s) > self._most_lag_s:
            self.refuse(f"Its stamps are {describe_lag(lag_s)}")
        elif stamp_s and repeated:
            self.refuse("Its stamps have stopped advancing.")
        else:
            self._wall_s, self.why = time.monotonic(), ""
            self._lags_s.append(lag_s)
        return not self.why

    def refuse(self, why: str) -> None:
        """Note a message that is of no use."""
        self.heard, self.why = True, why

    def problem(self) -> str:
        """Say what is wrong; empty while it is alive."""
        if self.age_s <= self._stale_s:
            return ""
        if self.why:
            return f"{self.name} is of no use. {self.why}"
        return f"{self.name} is stale: nothing has come for {self._stale_s:g} s."

    def doubt(self) -> str:
        """Say so if its stamps are usable, but always well off."""
        lag_s = min(self._lags_s, key=abs, default=0.0)
        off = abs(lag_s) > self._most_lag_s / 4
        return f"{self.name} works, but its stamps are {describe_lag(lag_s)}" if off else ""


def describe_lag(lag_s: float) -> str:
    """End a sentence on stamps that trail this node's clock, or lead it."""
    return (
        f"{abs(lag_s):.1f} s {'behind' if lag_s > 0 else 'ahead'}. "
        "Check that the computers' clocks agree, the network's delay, and use_sim_time."
    )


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
