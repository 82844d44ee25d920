"""Writes a search's result, its before-and-after picture and its animation."""

import dataclasses
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PathCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image

from focal_ros.drawing import ACCENT, annotate
from focal_ros.files import MARK, output, write_figure, write_json
from focal_ros.geometry.grid import OccupancyGrid
from focal_ros.search.report import SearchReport, Step
from focal_ros.search.types import Answer

_ACCENT = tuple(channel / 255 for channel in ACCENT)
_SEARCHED, _UNSEARCHED = (0.2, 0.6, 0.9, 0.25), (1.0, 0.6, 0.1, 0.25)
_MOST_ANIMATED = 40
_THINNEST_M = 0.04


def write_report(report: SearchReport, folder: Path) -> None:
    """Write `result.json`, and `before_after.png` and `search.gif` if any frame was scored."""
    write_json(folder / "result.json", report.summary())
    if not report.steps:
        return
    figure = Figure((11, 7.6), layout="constrained")
    before, after, plan, curve = figure.subplots(2, 2, height_ratios=(1.2, 1)).ravel()
    best = dataclasses.replace(report.best, answer=report.result.answer)
    for axes, title, step in ((before, "Before", report.steps[0]), (after, "After", best)):
        axes.imshow(_captioned(step))
        axes.set(title=title, xticks=[], yticks=[])
    figure.colorbar(_plan(plan, report, len(report.steps)), label="energy (lower is better)")
    title = "Path; blue is searched, and orange is not" if report.result.searched else "Path"
    plan.set(title=title, xlabel="x (m)", ylabel="y (m)")
    _curves(curve, report)
    heading = f"{report.result.outcome.value}: {report.result.answer.in_full()}"
    figure.suptitle(heading, wrap=True, parse_math=False)
    write_figure(folder / "before_after.png", figure)

    counts = np.unique(np.linspace(1, len(report.steps), _MOST_ANIMATED).round().astype(int))
    first, *rest = (_animation_frame(report, count) for count in counts)
    with output(folder / "search.gif") as draft:
        durations = [1200] + [350] * (len(rest) - 1) + [2500] * bool(rest)
        first.save(
            draft, save_all=True, append_images=rest, duration=durations, loop=0, comment=MARK
        )


def draw_grid(axes: Axes, grid: OccupancyGrid) -> None:
    """Draw obstacles from above, in world coordinates."""
    axes.imshow(grid.occupied, "Greys", vmin=0, vmax=1.6, origin="lower", extent=_extent(grid))


def _extent(grid: OccupancyGrid) -> tuple[float, float, float, float]:
    (left, bottom), (height, width) = grid.origin, np.multiply(grid.cells.shape, grid.resolution_m)
    return left, left + width, bottom, bottom + height


def known_limits(grid: OccupancyGrid) -> dict[str, np.ndarray]:
    """Return the axes' limits that show all but the unknown rim of a map."""
    known = (
        grid.centre(*np.nonzero(grid.cells >= 0)) if (grid.cells >= 0).any() else np.zeros((1, 2))
    )
    low, high = known.min(0) - 0.2, known.max(0) + 0.2
    return {"xlim": np.array([low[0], high[0]]), "ylim": np.array([low[1], high[1]])}


def _captioned(step: Step) -> np.ndarray:
    return annotate(step.picture(), [str(step.answer), f"energy {step.energy:.4f}"], step.box)


def _plan(axes: Axes, report: SearchReport, count: int) -> PathCollection:
    poses = np.array([step.T_world_optical for step in report.steps])
    (x, y), (ahead_x, ahead_y) = poses[:, :2, 3].T, poses[:, :2, 2].T
    energy = np.array([step.energy for step in report.steps])
    draw_grid(axes, report.grid)
    searched = report.result.searched if count == len(poses) else None
    if covered := (searched and searched.grid) or report.steps[count - 1].covered:
        tints = np.array([(0, 0, 0, 0), _SEARCHED, _UNSEARCHED])[
            (covered.cells >= 0) + 1 * covered.occupied
        ]
        axes.imshow(tints, origin="lower", extent=_extent(covered))
    axes.plot(x[:count], y[:count], color="0.4", linewidth=1)
    now = (values[count - 1] for values in (x, y, ahead_x, ahead_y))
    axes.quiver(*now, color=_ACCENT, scale=8, width=0.015)
    things = list(report.result.located().values())
    for thing in things if count == len(report.steps) else ():
        _outline(axes, thing)
    xy = np.array([*poses[:, :3, 3], *(thing.position for thing in things)])[:, :2]
    reach = (np.ptp(xy, axis=0).max() / 2 + 1.2) * np.array([-1, 1])
    middle = (xy.min(0) + xy.max(0)) / 2
    axes.set(xlim=middle[0] + reach, ylim=middle[1] + reach)
    if report.result.searched:
        axes.set(**known_limits(report.grid))
    shades = Normalize(energy.min(), energy.max())
    so_far = x[:count], y[:count]
    return axes.scatter(
        *so_far,
        s=12 if report.result.searched else 30,
        c=energy[:count],
        cmap="viridis_r",
        norm=shades,
        zorder=3,
    )


def _outline(axes: Axes, thing: Answer) -> None:
    assert thing.position
    (x, y, _), (width, depth, _) = thing.position, np.maximum(thing.size or (0, 0, 0), _THINNEST_M)
    axes.add_patch(Rectangle((x - width / 2, y - depth / 2), width, depth, color="C3", zorder=4))
    paper = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1}
    above = (x, y + depth / 2 + 0.08)
    axes.text(*above, str(thing), ha="center", va="bottom", size=8, bbox=paper, parse_math=False)


def _curves(axes: Axes, report: SearchReport) -> None:
    times = [step.stamp_s - report.steps[0].stamp_s for step in report.steps]
    axes.plot(times, [step.energy for step in report.steps], "o-", color="C0")
    axes.set(title="Each view's energy, and the confidence so far", xlabel="time (s)")
    axes.set_ylabel("energy", color="C0")
    other = axes.twinx()
    other.plot(times, [step.answer.confidence for step in report.steps], "s--", color="C1")
    other.set_ylabel("confidence", color="C1")
    other.set_ylim(0, 1)


def _animation_frame(report: SearchReport, count: int) -> Image.Image:
    figure = Figure((7, 3), dpi=100)
    camera, plan = figure.add_axes((0, 0, 4 / 7, 1)), figure.add_axes((4 / 7, 0, 3 / 7, 1))
    camera.imshow(_captioned(report.steps[count - 1]))
    _plan(plan, report, count)
    camera.axis("off")
    plan.axis("off")
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    picture = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    return picture.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=1)
