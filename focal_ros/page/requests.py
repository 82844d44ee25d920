"""Hands what the user asks for from the page's thread to whoever runs the searches."""

import threading
from typing import NamedTuple

from focal_ros.search.types import Goal


class Request(NamedTuple):
    """A goal that replaces any other or, without one, a stop."""

    goal: Goal | None = None


class Requests:
    """Holds only the newest, so that nothing which was asked before a stop can start after it."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self.newest: Request | None = None
        """The one that has not been taken yet."""

    def put(self, request: Request) -> None:
        """Replace the one that waits."""
        with self._changed:
            self.newest = request
            self._changed.notify()

    def take(self, timeout_s: float = 0.0) -> Request | None:
        """Remove the one that waits, if one comes in time."""
        with self._changed:
            self._changed.wait_for(lambda: self.newest is not None, timeout_s)
            request, self.newest = self.newest, None
            return request
