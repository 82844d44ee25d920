"""Where to look from when the two likeliest labels are tied."""

import numpy as np

from focal_ros.recognition.instances import TaughtReader
from focal_ros.recognition.namer import Naming, Reader
from focal_ros.search.sides import azimuths, unseen
from focal_ros.search.types import View

_TIED, _TOGETHER = 0.3, 0.6
"""The second has this share of the first one's chance, and the likeliest have this much in all."""

_LEAST_PROMISE = 0.15
"""Teaching may have missed the side that tells, or the thing may be turned otherwise."""


def tie_break(
    naming: Naming, reader: Reader, views: list[View], eyes: np.ndarray, target: np.ndarray
) -> np.ndarray | None:
    """Return the worth of a look from each of `eyes`, up to 1; None if there is no tie.

    `views` are those that were read. Without sides from teaching, any new side is as good.
    """
    (first, most), *others = sorted(
        [(naming.label, naming.confidence), *naming.runners_up], key=lambda each: -each[1]
    )
    second, chance = others[0] if others else ("", 0.0)
    if chance < _TIED * most or most + sum(each for _, each in others) < _TOGETHER:
        return None
    sides = azimuths(eyes, target)
    seen = np.array([azimuths(view.stance.eye, view.gaze) for view in views])
    worth = unseen(sides, seen)
    if isinstance(reader, TaughtReader):
        telling = reader.telling_sides((first, second), views, seen, sides)
        if telling is not None:
            worth *= np.maximum(telling, _LEAST_PROMISE) ** 2
            worth /= max(worth.max(initial=0), _LEAST_PROMISE**2)
    return worth
