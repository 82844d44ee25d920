"""The test scenes, and the score of a segmentation."""

import argparse
import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from focal_ros.bench.common import data_path, object_labels
from focal_ros.sim.random_things import TEST_PATTERNS
from focal_ros.sim.simulator import Capture
from focal_ros.sim.tabletop import Tabletop, backdrop
from focal_ros.slots.backbone import SIDE_PX
from focal_ros.slots.examples import VIEWS, training_scene
from focal_ros.splats.formats import load_gaussians

if TYPE_CHECKING:
    from focal_ros.slots.segmenter import Segmentation, Segmenter

_SEED = 1


class Scenes:
    """Every third scan is left out, since the adaptation's settings were chosen on those."""

    def __init__(self, args: argparse.Namespace) -> None:
        self.args, self.named = args, object_labels(args)
        names = sorted(self.named)
        self._names = [name for index, name in enumerate(names) if index % 3] or names
        self._scan = functools.cache(
            lambda name: load_gaussians(data_path(args, f"objects/{name}/model.obj"))
        )
        self.views = functools.cache(self._views)

    def crowded(self, index: int) -> tuple[Tabletop, list[str]]:
        """Return six to nine scans on surfaces that training never had, and their labels."""
        random = np.random.default_rng([_SEED, index])
        names = np.resize(random.permutation(self._names), random.integers(6, 10)).tolist()
        scene = Tabletop(
            list(map(self._scan, names)), backdrop(TEST_PATTERNS, random), random, "auto"
        )
        return scene, [self.named[name] for name in names]

    def _views(self, index: int, familiar: bool = False) -> list[Capture]:
        """The last view is never shown to a model."""
        scene = training_scene([_SEED, index]) if familiar else self.crowded(index)[0]
        return scene.views(VIEWS + 1, SIDE_PX)


def fg_ari(truth: ArrayLike, labels: ArrayLike) -> float:
    """Return the adjusted Rand index over what truly is foreground. Background is one label."""
    kept = np.ravel(truth) > 0
    rows, columns = (
        np.unique(np.ravel(each)[kept], return_inverse=True)[1] for each in (truth, labels)
    )
    table = np.zeros((rows.max(initial=0) + 1, columns.max(initial=0) + 1))
    np.add.at(table, (rows, columns), 1)
    both, a, b, every = (
        (n * (n - 1)).sum() for n in (table, table.sum(1), table.sum(0), table.sum())
    )
    chance = a * b / max(every, 1)
    return float((both - chance) / room) if (room := (a + b) / 2 - chance) else 1.0


def split(
    segmenter: "Segmenter", form: str, frames: Sequence[Capture]
) -> tuple[float, "Segmentation"]:
    """Return the score of one form, and the `Segmentation`."""
    shown = frames[: VIEWS if form == "multiview" else 1]
    found: Segmentation
    if form == "multiview":
        found = segmenter.views(shown)
    else:
        found = (
            segmenter.image(shown[0].rgb)
            if form == "image"
            else segmenter.points(points_of(shown[0]))
        )
    return fg_ari([each.instance for each in shown], found.labels), found


def points_of(frame: Capture) -> np.ndarray:
    """Lift a view's depth."""
    assert frame.depth_m is not None
    return frame.camera.lift(frame.depth_m)
