"""Says how the camera moved, as far as its poses show."""

import math

import numpy as np

from focal_ros.replay.reading import is_on_robot

STILL_M = 0.02

_STEP_M = 0.05
"""Shorter steps are not added up, since a pose that jitters would seem to travel."""

_SILENCE_S = 2.0
"""The way between two poses that are further apart in time is not known."""


class Travel:
    """Follows the poses of a replay's frames."""

    def __init__(self) -> None:
        self.extent_m = 0.0
        """The furthest that it got from its first pose."""

        self._frames, self._posed, self._length_m, self._cosine = 0, 0, 0.0, 1.0
        self._T_first, self._anchor, self._last = np.eye(4), np.zeros(3), np.zeros(3)
        self._last_s, self._unbroken = -math.inf, True

    def add(self, time_s: float, T_world_tracked: np.ndarray | None) -> None:
        """Take the next frame's pose, if it has one."""
        self._frames += 1
        if (T := T_world_tracked) is None:
            return
        if not self._posed:
            self._T_first = T
        if abs(time_s - self._last_s) > _SILENCE_S:
            self._length_m += math.dist(self._last, self._anchor)
            self._anchor, self._unbroken = T[:3, 3], not self._posed
        self._posed, self._last_s, self._last = self._posed + 1, time_s, T[:3, 3]
        if (step_m := math.dist(self._last, self._anchor)) >= _STEP_M:
            self._length_m, self._anchor = self._length_m + step_m, self._last
        self.extent_m = max(self.extent_m, math.dist(self._last, self._T_first[:3, 3]))
        self._cosine = min(self._cosine, ((T[:3, :3] * self._T_first[:3, :3]).sum() - 1) / 2)

    def describe(self, tracked: str, world_frame: str) -> str:
        """Return a few sentences, given what the poses are of and in which frame."""
        if self._posed < 2:
            how_many = "Only one frame has a pose" if self._posed else "No frame has a pose"
            return f"{how_many}, so the bag does not show whether the camera moved."
        length_m = max(self._length_m + math.dist(self._last, self._anchor), self.extent_m)
        at_least = "" if self._unbroken and self._posed == self._frames else "at least "
        went = f"travelled {at_least}{length_m:.{1 if length_m > 1 else 2}f} m"
        if self.extent_m < STILL_M:
            went = f"stayed within {100 * STILL_M:.0f} cm of one spot"
        degrees = math.degrees(math.acos(max(self._cosine, -1)))
        turned = f"up to {degrees:.0f}° from its first pose" if degrees >= 1 else "less than 1°"
        text = f"In {world_frame or 'its frame'}, {tracked} {went} and turned {turned}."
        if is_on_robot(world_frame):
            text += f" The bag does not show how {world_frame} itself moved."
        if not self._unbroken:
            text += f" In places, its poses are more than {_SILENCE_S:.0f} s apart."
        if self._posed < self._frames:
            text += f" That covers the {self._posed} of {self._frames} frames that have a pose."
        return text
