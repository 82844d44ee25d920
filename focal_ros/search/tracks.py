"""Tells which things in a frame are those of earlier frames."""

import collections
import dataclasses
from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from focal_ros.geometry.poses import transform
from focal_ros.geometry.robot import Frame
from focal_ros.search.things import Thing

_SAME_M, _HIDDEN_M = 0.07, 0.12


@dataclasses.dataclass(eq=False)
class Track:
    """One thing over several frames. Its `id` never changes, and is never used again."""

    id: int
    position: np.ndarray
    """In the world. Whoever has measured it better may move it."""

    radius_m: float
    hits: int = 0
    misses: int = 0
    """The frames that lacked it although its place was in plain sight."""

    def holds(self, other: "Track") -> bool:
        """Tell whether `other` is only a part of this thing."""
        apart_m = np.linalg.norm(self.position - other.position)
        return bool(self.hits > other.hits and apart_m < self.radius_m / 2)

    def in_sight(self, frame: Frame) -> bool:
        """Tell whether its place is in a frame with depth, and behind nothing else."""
        assert frame.depth_m is not None
        optical = transform(np.linalg.inv(frame.stance.T_world_optical), self.position)
        row, column, inside = frame.camera.pixels(optical)
        behind_m = optical[2] - frame.depth_m[row, column] if inside else np.inf
        return not behind_m > max(self.radius_m, _HIDDEN_M)


class Tracks:
    """Matches things by their place in the world."""

    def __init__(self) -> None:
        self._tracks: list[Track] = []
        self._frames: collections.deque[Frame] = collections.deque(maxlen=8)

    def update(self, things: Sequence[Thing], frame: Frame) -> list[Track]:
        """Return the track of each located thing of a frame with depth."""
        known = np.reshape([track.position for track in self._tracks], (-1, 3))
        apart = np.linalg.norm(np.reshape([t.position for t in things], (-1, 1, 3)) - known, axis=2)
        pairs = zip(*linear_sum_assignment(apart.clip(max=_SAME_M)), strict=True)
        found = {new: self._tracks[old] for new, old in pairs if apart[new, old] < _SAME_M}
        for track in self._tracks:
            track.misses += track not in found.values() and track.in_sight(frame)
        for index, thing in enumerate(things):
            if index not in found:
                number = len(self._tracks) + 1
                found[index] = Track(number, np.array(thing.position), thing.radius_m)
                found[index].misses = sum(map(found[index].in_sight, self._frames))
                self._tracks.append(found[index])
            found[index].hits += 1
        self._frames.append(frame)
        return [found[index] for index in range(len(things))]

    def believed(self) -> list[Track]:
        """Return what is found often enough, and is not a part of something found more often."""
        often = [track for track in self._tracks if 2 * track.hits >= track.misses]
        return [track for track in often if not any(other.holds(track) for other in often)]
