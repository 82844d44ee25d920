"""A tree of transforms over time, fed alike from `/tf` and from bags."""

import bisect
import threading

import numpy as np
from numpy.typing import ArrayLike

from focal_ros.errors import DataError
from focal_ros.geometry.poses import from_quat

_SAME_S = 1e-6
_JUMP_S = 1.0
_MAX_GAP_S = 2.0
"""Poses are not interpolated across a longer silence."""


class TransformError(DataError):
    """A transform is not known, or not for that time."""


class _History:
    """Where one frame has been, in order of time. Each pose is in the parent that it had then."""

    def __init__(self, static: bool) -> None:
        self.static = static
        self.stamps: list[float] = []
        self.poses: list[tuple[str, np.ndarray]] = []

    def add(self, stamp_s: float, parent: str, value: np.ndarray, keep_s: float) -> None:
        place = bisect.bisect_left(self.stamps, stamp_s)
        same = slice(place, bisect.bisect_right(self.stamps, stamp_s))
        self.stamps[same], self.poses[same] = [stamp_s], [(parent, value)]
        old = bisect.bisect_left(self.stamps, self.stamps[-1] - keep_s)
        del self.stamps[:old], self.poses[:old]

    def parent(self, stamp_s: float | None) -> str:
        return self.poses[self._before(stamp_s)][0]

    def at(self, stamp_s: float | None, child: str) -> np.ndarray:
        before = self._before(stamp_s)
        parent, a = self.poses[before]
        if self.static or stamp_s is None or abs(self.stamps[before] - stamp_s) <= _SAME_S:
            return from_quat(a[:3], a[3:])
        t0, t1 = self.stamps[before], self.stamps[min(before + 1, len(self.stamps) - 1)]
        if not t0 < stamp_s < t1 <= t0 + _MAX_GAP_S:
            raise TransformError(f"TF has no {parent} -> {child} around time {stamp_s:.3f}.")
        next_parent, b = self.poses[before + 1]
        if next_parent != parent:
            return from_quat(a[:3], a[3:])
        share, cosine = (stamp_s - t0) / (t1 - t0), float(a[3:] @ b[3:])
        angle = np.arccos(min(abs(cosine), 1.0)) + 1e-9
        quat = (
            np.sin((1 - share) * angle) * a[3:] + np.copysign(np.sin(share * angle), cosine) * b[3:]
        )
        return from_quat(a[:3] + share * (b[:3] - a[:3]), quat)

    def _before(self, stamp_s: float | None) -> int:
        """Return the index of the last pose up to a time, or else of the first."""
        if stamp_s is None:
            return -1
        return max(bisect.bisect_right(self.stamps, stamp_s + _SAME_S) - 1, 0)


class TransformTree:
    """Interpolates, and never extrapolates. Threads may share it.

    Args:
        keep_s: How much history to hold. With a limit the feed is live, and a stamp from the
            past means that time has jumped back, so the history starts again.
    """

    def __init__(self, keep_s: float = np.inf) -> None:
        self._keep_s, self._jump_s = keep_s, _JUMP_S if np.isfinite(keep_s) else np.inf
        self._edges: dict[str, _History] = {}
        self._lock = threading.Lock()

    def add(
        self, parent: str, child: str, stamp_s: float, pose: ArrayLike, static: bool = False
    ) -> None:
        """Record `T_parent_child`, given as xyz and a quaternion xyzw, unless it is invalid."""
        value, parent, child = np.array(pose, float), parent.lstrip("/"), child.lstrip("/")
        length = np.linalg.norm(value[3:])
        if not (np.isfinite(value).all() and length > 0.5 and parent and child and parent != child):
            return
        value[3:] /= length
        with self._lock:
            edge = self._edges.get(child)
            if not edge or static or edge.static or stamp_s < edge.stamps[-1] - self._jump_s:
                edge = self._edges[child] = _History(static)
            edge.add(stamp_s, parent, value, self._keep_s)

    def forget_motion(self) -> None:
        """Keep only the static transforms, for when time has jumped."""
        with self._lock:
            self._edges = {child: edge for child, edge in self._edges.items() if edge.static}

    def lookup(self, target: str, source: str, stamp_s: float | None = None) -> np.ndarray:
        """Return `T_target_source` at a time, or from the newest values."""
        with self._lock:
            sides = []
            for chain in self._chains(target, source, stamp_s):
                T = np.eye(4)
                for child in chain:
                    T = self._edges[child].at(stamp_s, child) @ T
                sides.append(T)
        return np.asarray(np.linalg.inv(sides[0]) @ sides[1])

    def newest(self, target: str, source: str) -> float:
        """Return the latest time that `lookup` can answer for; infinity if all of it is static."""
        with self._lock:
            edges = [
                self._edges[child] for chain in self._chains(target, source) for child in chain
            ]
            return min((edge.stamps[-1] for edge in edges if not edge.static), default=np.inf)

    def root(self, frame: str) -> str:
        """Return the top of a frame's tree."""
        with self._lock:
            return self._ancestry(frame)[-1]

    def _ancestry(self, frame: str, stamp_s: float | None = None) -> list[str]:
        frames = [frame.lstrip("/")]
        while (edge := self._edges.get(frames[-1])) and edge.parent(stamp_s) not in frames:
            frames.append(edge.parent(stamp_s))
        return frames

    def _chains(self, target: str, source: str, stamp_s: float | None = None) -> list[list[str]]:
        """Return the frames from each of the two up to, and without, their common ancestor."""
        ups = self._ancestry(target, stamp_s), self._ancestry(source, stamp_s)
        common = next((frame for frame in ups[0] if frame in ups[1]), None)
        if common is None:
            raise TransformError(
                f"TF does not connect '{target}' and '{source}'; their trees end at "
                f"'{ups[0][-1]}' and '{ups[1][-1]}'. Check the frame names."
            )
        return [frames[: frames.index(common)] for frames in ups]
