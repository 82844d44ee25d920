"""A tree of transforms over time, fed alike from `/tf` and from bags."""

import bisect
import threading
from typing import Any

import numpy as np

from focal_ros.errors import DataError
from focal_ros.geometry.poses import from_quat

_JUMP_S = 1.0
_MAX_GAP_S = 2.0
"""Poses are not interpolated across a longer silence."""


class TransformError(DataError):
    """A transform is not known, or not for that time."""


class _Edge:
    def __init__(self, parent: str, static: bool) -> None:
        self.parent, self.static = parent, static
        self.stamps: list[float] = []
        self.values: list[np.ndarray] = []

    def at(self, stamp_s: float | None, child: str) -> np.ndarray:
        if self.static or stamp_s is None:
            return from_quat(self.values[-1][:3], self.values[-1][3:])
        after = bisect.bisect_left(self.stamps, stamp_s - 1e-6)
        if after < len(self.stamps) and self.stamps[after] <= stamp_s + 1e-6:
            return from_quat(self.values[after][:3], self.values[after][3:])
        if (
            after in (0, len(self.stamps))
            or self.stamps[after] - self.stamps[after - 1] > _MAX_GAP_S
        ):
            raise TransformError(f"TF has no {self.parent} -> {child} around time {stamp_s:.3f}.")
        (t0, t1), (a, b) = self.stamps[after - 1 : after + 1], self.values[after - 1 : after + 1]
        share, cosine = (stamp_s - t0) / (t1 - t0), float(a[3:] @ b[3:])
        angle = np.arccos(min(abs(cosine), 1.0)) + 1e-9
        quat = (
            np.sin((1 - share) * angle) * a[3:] + np.copysign(np.sin(share * angle), cosine) * b[3:]
        )
        return from_quat(a[:3] + share * (b[:3] - a[:3]), quat)


class TransformTree:
    """Interpolates, and never extrapolates. Threads may share it.

    Args:
        keep_s: How much history to hold. With a limit the feed is live, and a stamp from the
            past means that time has jumped back, so the history starts again.
    """

    def __init__(self, keep_s: float = np.inf) -> None:
        self._keep_s, self._jump_s = keep_s, _JUMP_S if np.isfinite(keep_s) else np.inf
        self._edges: dict[str, _Edge] = {}
        self._lock = threading.Lock()

    def add(self, parent: str, child: str, stamp_s: float, pose: Any, static: bool = False) -> None:
        """Record `T_parent_child`, given as xyz and a quaternion xyzw, unless it is invalid."""
        value = np.array(pose, float)
        length = np.linalg.norm(value[3:])
        if not (np.isfinite(value).all() and length > 0.5):
            return
        value[3:] /= length
        parent, child = parent.lstrip("/"), child.lstrip("/")
        with self._lock:
            edge = self._edges.get(child)
            if (
                not edge
                or static
                or edge.static
                or edge.parent != parent
                or stamp_s < edge.stamps[-1] - self._jump_s
            ):
                edge = self._edges[child] = _Edge(parent, static)
            place = bisect.bisect_right(edge.stamps, stamp_s)
            edge.stamps.insert(place, stamp_s)
            edge.values.insert(place, value)
            old = bisect.bisect_left(edge.stamps, edge.stamps[-1] - self._keep_s)
            del edge.stamps[:old], edge.values[:old]

    def forget_motion(self) -> None:
        """Keep only the static transforms, for when time has jumped."""
        with self._lock:
            self._edges = {child: edge for child, edge in self._edges.items() if edge.static}

    def lookup(self, target: str, source: str, stamp_s: float | None = None) -> np.ndarray:
        """Return `T_target_source` at a time, or from the newest values."""
        with self._lock:
            sides = []
            for chain in self._chains(target, source):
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

    def _ancestry(self, frame: str) -> list[str]:
        frames = [frame.lstrip("/")]
        while frames[-1] in self._edges and self._edges[frames[-1]].parent not in frames:
            frames.append(self._edges[frames[-1]].parent)
        return frames

    def _chains(self, target: str, source: str) -> list[list[str]]:
        """Return the frames from each of the two up to, and without, their common ancestor."""
        ups = self._ancestry(target), self._ancestry(source)
        common = next((frame for frame in ups[0] if frame in ups[1]), None)
        if common is None:
            raise TransformError(
                f"TF does not connect '{target}' and '{source}'; their trees end at "
                f"'{ups[0][-1]}' and '{ups[1][-1]}'. Check the frame names."
            )
        return [frames[: frames.index(common)] for frames in ups]
