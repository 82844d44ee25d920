"""Takes a running `sim` set-up through one scene after another, for the system benchmark."""

import contextlib
from collections.abc import Iterator, Mapping

import numpy as np
from nav_msgs.msg import OccupancyGrid
from std_msgs.msg import Bool

from focal_ros.errors import FocalError
from focal_ros.nodes.ros import FRAMES, LATCHED
from focal_ros.nodes.searching.answers import read_result
from focal_ros.nodes.startup.processes import Processes
from focal_ros.nodes.testing.client import Client
from focal_ros.recordings import messages
from focal_ros.search.types import Result

_CLOCK_WATCH_S = 0.15
"""Long enough for every node to have noticed that time began again."""


class Rehearsal(Client):
    """The `sim` node must not start by itself."""

    def __init__(self, namespace: str, processes: Processes) -> None:
        super().__init__("rehearsal", namespace, processes.check)
        self._costmaps = self.collect(OccupancyGrid, "planner/costmap", LATCHED)
        self._touches = self.collect(Bool, "collision", FRAMES)
        for node in processes.children.keys() - {"sim"}:
            self.until(lambda node=node: self.state(node) == "active", 600)  # type: ignore[misc]

    @contextlib.contextmanager
    def scene(self, parameters: Mapping[str, object]) -> Iterator[None]:
        """Run the simulator with these parameters."""
        if not (answer := self.set("sim", **parameters)).successful:
            raise FocalError(answer.reason)
        self._change("configure", "activate")
        self.spin(_CLOCK_WATCH_S)
        self._costmaps.clear()
        self.until(self._costmaps.copy, what="the planner")
        self._touches.clear()
        yield
        self._change("deactivate", "cleanup")

    def identify(self, target: np.ndarray) -> tuple[Result, float, bool]:
        """Return the result, the simulated time from first view to last, and if it collided."""
        handle, views = self.send(kind="identify", target={"point": messages.xyz(target)})
        result = read_result(self.result(handle, 900))
        stamps = [messages.seconds(view.pose.header.stamp) for view in views] or [0]
        return result, stamps[-1] - stamps[0], any(each.data for each in self._touches)

    def _change(self, *transitions: str) -> None:
        for transition in transitions:
            if not self.transition("sim", transition):
                raise FocalError(f"The sim node cannot {transition}; its message is above.")
