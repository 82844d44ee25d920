"""Draws a few objects' walks round the equator in the joint embedding."""

from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from focal_ros.bench.trajectory.sets import SEEN, ViewSet
from focal_ros.files import write_figure

_OBJECTS = 6


def draw(views: ViewSet, embeddings: dict[str, np.ndarray], path: Path) -> None:
    """Each method gets a panel of its own first two principal components."""
    (level,) = np.nonzero(views.poses[:, 0] == 90)
    (objects,), azimuths = np.nonzero(views.roles == SEEN), views.poses[level, 1]
    objects = objects[:: max(len(objects) // _OBJECTS, 1)][:_OBJECTS]
    figure = Figure((9, 4), layout="constrained")
    for axes, (method, each) in zip(
        figure.subplots(1, len(embeddings)), embeddings.items(), strict=True
    ):
        walks = each[objects][:, level] - each[objects][:, level].mean((0, 1))
        plane = np.linalg.svd(np.concatenate(walks), full_matrices=False)[2][:2]
        for index, walk in enumerate(walks @ plane.T):
            axes.plot(
                *np.vstack([walk, walk[:1]]).T, color=colormaps["tab10"](index), linewidth=1.5
            )
            dots = axes.scatter(*walk.T, 14, azimuths, cmap="twilight", vmin=0, vmax=360, zorder=3)
        axes.set(title=f"{method}: a line for each object", xticks=[], yticks=[])
    figure.colorbar(dots, label="azimuth (degrees)", ticks=range(0, 361, 90))
    write_figure(path, figure, dpi=100)
