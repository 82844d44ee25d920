"""Draws where searches succeeded and failed."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from focal_ros.files import write_figure
from focal_ros.geometry.grid import OccupancyGrid
from focal_ros.rehearsal.episodes import Trial
from focal_ros.search.pictures import draw_grid, known_limits


def draw_trials(path: Path, grid: OccupancyGrid, trials: Sequence[Trial]) -> None:
    """Write a map of the places where things stood, and of the false finds."""
    figure = Figure((9, 7.5), layout="constrained")
    axes = figure.subplots()
    draw_grid(axes, grid)
    kinds = (
        ("found", "o", "#0072b2", [(it.text, it.place) for it in trials if it.success]),
        ("missed", "X", "#d55e00", [(it.text, it.place) for it in trials if not it.success]),
        ("false find", "^", "#cc79a7", [(it.text, it.claimed) for it in trials if it.false_find]),
    )
    for name, marker, colour, named in kinds:
        places = [(text, point) for text, point in named if point]
        xs, ys = ([point[axis] for _, point in places] for axis in range(2))
        axes.scatter(xs, ys, 70, colour, marker=marker, label=f"{name} ({len(places)})", zorder=3)
        for text, (x, y, z) in places if name != "found" else ():
            words = f"{text}, {z:.1f} m up"
            axes.annotate(words, (x, y), (6, 6), textcoords="offset points", parse_math=False)
    axes.set(xlabel="x (m)", ylabel="y (m)", **known_limits(grid))
    figure.legend(loc="outside upper center", ncols=3)
    write_figure(path, figure)
