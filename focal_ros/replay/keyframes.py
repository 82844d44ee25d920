"""Chooses a replay's keyframes by their pose-aware embeddings."""

import collections

import numpy as np

from focal_ros.trajectory.head import PoseHead

_REMEMBERED = 256


class Keyframes:
    """A frame is a keyframe if it is unlike the last few hundred, so a revisit adds none."""

    def __init__(self, head: PoseHead, spacing_deg: float) -> None:
        self._head, self._spacing_deg = head, spacing_deg
        self._kept: collections.deque[np.ndarray] = collections.deque(maxlen=_REMEMBERED)

    def admits(self, embedding: np.ndarray) -> bool:
        """Judge the next frame."""
        kept = np.array(self._kept)
        if len(kept) and self._head.rotation_deg(kept, embedding).min() < self._spacing_deg:
            return False
        self._kept.append(embedding.copy())
        return True
