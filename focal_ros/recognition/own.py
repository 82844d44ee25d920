"""A user's own recogniser, in place of CLIP."""

import contextlib
import dataclasses
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from focal_ros.errors import FocalError, ModelError, SettingError, suggest
from focal_ros.recognition.namer import Chances
from focal_ros.recognition.steering import Score
from focal_ros.runtime.pixels import on_host
from focal_ros.settings import instantiate


@contextlib.contextmanager
def _contained() -> Iterator[None]:
    """Make a `ModelError` of whatever a user's code raises, since `SystemExit` ends a thread."""
    try:
        yield
    except BaseException as error:
        on_main = threading.current_thread() is threading.main_thread()
        if isinstance(error, FocalError) or (on_main and isinstance(error, KeyboardInterrupt)):
            raise
        raise ModelError(f"The recogniser failed: {error!r}") from error


@dataclasses.dataclass(frozen=True)
class OwnSteering:
    """Steers by a model that maps RGB crops to (crops, labels) in [0, 1]."""

    model: Callable[[list[np.ndarray]], ArrayLike]
    labels: tuple[str, ...]
    columns: tuple[int, ...]
    """Where each label is among the model's scores."""

    sought: bool = False
    energy_unit: float = 0.2
    lock: threading.Lock = dataclasses.field(default_factory=threading.Lock)
    """The node's frame loop and its search take turns, so the model need not be thread-safe."""

    @classmethod
    def load(cls, path: str) -> "OwnSteering":
        """Import `package.module:Class` and call it without arguments."""
        with _contained():
            model = instantiate(path, "recogniser")
            if not (callable(model) and hasattr(model, "labels")):
                raise ModelError(f"The recogniser '{path}' needs `labels` and `__call__`.")
            return cls(model, tuple(map(str, model.labels)), tuple(range(len(model.labels))))

    def rate(self, crops: Sequence[np.ndarray], rgb: np.ndarray | None = None) -> list[Score]:
        """See `Steering`."""
        with self.lock, _contained():
            scores = np.asarray(self.model(list(map(on_host, crops))), float)
        rows, columns = len(crops), len(self.labels)
        if scores.shape != (rows, columns) or not ((scores >= 0) & (scores <= 1)).all():
            raise ModelError(
                f"The recogniser must return {rows} x {columns} scores from 0 to 1, but returned "
                f"{scores.shape}, from {scores.min(initial=0):g} to {scores.max(initial=0):g}."
            )
        scores = scores[:, self.columns]
        best = (scores[:, 0] if self.sought else scores.max(1)).tolist()
        return [
            Score(crop, -top, row, top / self.energy_unit)
            for crop, top, row in zip(crops, best, scores, strict=True)
        ]

    def seeking(self, text: str) -> "OwnSteering":
        """See `Steering`. The text must be one of the model's labels."""
        if text not in self.labels:
            advice = suggest(text, self.labels)
            raise SettingError(f"The recogniser has no label '{text}'. {advice}")
        order = sorted(range(len(self.labels)), key=lambda index: self.labels[index] != text)
        labels, columns = zip(*((self.labels[i], self.columns[i]) for i in order), strict=True)
        return dataclasses.replace(self, labels=labels, columns=columns, sought=True)


class OwnReader:
    """A `Reader` that takes a user's scores for chances. What they leave over is none of them."""

    def __init__(self, own: OwnSteering, steers: bool) -> None:
        """A model that `steers` has scored each crop already."""
        self._own, self.labels, self.slow = own, own.labels, not steers
        self._rows: weakref.WeakKeyDictionary[Score, np.ndarray] = weakref.WeakKeyDictionary()

    def read(self, scores: Sequence[Score], solid: float = 0.0) -> Chances:
        """See `Reader`."""
        if new := [score for score in scores if score not in self._rows]:
            rated = self._own.rate([score.crop for score in new]) if self.slow else new
            self._rows.update(zip(new, (each.probabilities for each in rated), strict=True))
        weights = softmax([score.log_weight for score in scores])
        labels = np.einsum("v,vn->n", weights, np.array([self._rows[score] for score in scores]))
        rest = max(1 - float(labels.sum()), 0)
        return Chances(labels, 0, rest) if solid < 0 else Chances(labels, rest)
