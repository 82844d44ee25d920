"""What adaptation remembers of a stream."""

import collections
import dataclasses

import numpy as np

_CAPACITY = 128
_RECENT = 256
_DUPLICATE = 0.97
"""The correlation of two thumbnails above which they show the same view."""

_HORIZON, _PRIOR = 64, 8


class NoveltyFilter:
    """Passes only frames that are unlike the last few hundred that it passed."""

    def __init__(self) -> None:
        self._looks, self._count = np.zeros((_RECENT, 8 * 8 * 3), np.float32), 0

    def admits(self, pixels: np.ndarray) -> bool:
        """Judge a frame by its thumbnail, which noise hardly changes."""
        import cv2

        look = cv2.resize(pixels, (8, 8), interpolation=cv2.INTER_AREA).astype(np.float32)
        look = (look - look.mean((0, 1))).ravel()
        if (contrast := float(np.linalg.norm(look))) < 8:  # A covered lens or a blank wall.
            return False
        if np.einsum("nk,k->n", self._looks, look / contrast).max() > _DUPLICATE:
            return False
        self._looks[self._count % _RECENT], self._count = look / contrast, self._count + 1
        return True


class FrameBuffer:
    """A few frames for each predicted class, in memory only. The fullest class gives way first."""

    def __init__(self) -> None:
        self._by_class: dict[int, collections.deque[np.ndarray]] = {}

    def __len__(self) -> int:
        return sum(map(len, self._by_class.values()))

    def add(self, pixels: np.ndarray, label: int) -> None:
        """Keep a frame."""
        self._by_class.setdefault(label, collections.deque()).append(pixels.copy())
        if len(self) > _CAPACITY:
            fullest = max(self._by_class, key=lambda each: len(self._by_class[each]))
            self._by_class[fullest].popleft()
            if not self._by_class[fullest]:
                del self._by_class[fullest]

    def sample(self, count: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return frames and the classes that they were filed under, taking the classes in turn."""
        filed = [(label, pixels) for label, frames in self._by_class.items() for pixels in frames]
        turns = np.concatenate([random.permutation(len(each)) for each in self._by_class.values()])
        chosen = np.argsort(turns + random.random(len(turns)))[:count]
        return np.stack([filed[i][1] for i in chosen]), np.array([filed[i][0] for i in chosen])


@dataclasses.dataclass
class ClassMeans:
    """Running means of the embeddings that were given each label."""

    means: np.ndarray
    counts: np.ndarray

    @classmethod
    def empty(cls, classes: int, width: int) -> "ClassMeans":
        """Start with nothing seen."""
        return cls(np.zeros((classes, width), np.float32), np.zeros(classes, np.float32))

    def add(self, embedding: np.ndarray, label: int) -> None:
        """Move one mean."""
        self.counts[label] = min(self.counts[label] + 1, _HORIZON)
        self.means[label] += (embedding - self.means[label]) / self.counts[label]

    @property
    def trust(self) -> np.ndarray:
        """From 0 for a class that was never seen to nearly 1."""
        return self.counts / (self.counts + _PRIOR)

    @property
    def centre(self) -> np.ndarray:
        """The mean of the means. One class that fills a minute counts no more than any other."""
        return np.einsum("c,cw->w", self.counts, self.means) / (self.counts.sum() + 1e-9)

    @property
    def variety(self) -> float:
        """The effective number of classes."""
        return float(self.counts.sum() ** 2 / (np.square(self.counts).sum() + 1e-9))
