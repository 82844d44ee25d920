"""Writes a search's result, its before-and-after picture and its animation."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from focal_ros.drawing import ACCENT, annotate
from focal_ros.files import atomic, write_json
from focal_ros.geometry.grid import OccupancyGrid
from focal_ros.search.story import Step, Story

_ACCENT = tuple(channel / 255 for channel in ACCENT)
_MOST_ANIMATED = 40


def write_story(story: Story, folder: Path) -> None:
    """Write `result.json`, and `before_after.png` and `search.gif` if any frame was scored."""
    write_json(folder / "result.json", story.summary())
    if not story.steps:
        return
    figure = Figure((11, 7.6), layout="constrained")
    before, after, plan, curve = figure.subplots(2, 2, height_ratios=(1.2, 1)).ravel()
    for axes, title, step in ((before, "Before", story.steps[0]), (after, "After", story.best)):
        axes.imshow(_captioned(step))
        axes.set(title=title, xticks=[], yticks=[])
    figure.colorbar(_plan(plan, story, len(story.steps)), label="energy (lower is better)")
    plan.set(title="Path", xlabel="x (m)", ylabel="y (m)")
    _curves(curve, story)
    with atomic(folder / "before_after.png") as draft:
        figure.savefig(draft, dpi=100)

    counts = np.unique(np.linspace(1, len(story.steps), _MOST_ANIMATED).round().astype(int))
    first, *rest = (_animation_frame(story, count) for count in counts)
    with atomic(folder / "search.gif") as draft:
        durations = [1200] + [350] * (len(rest) - 1) + [2500] * bool(rest)
        first.save(draft, save_all=True, append_images=rest, duration=durations, loop=0)


def draw_grid(axes: Any, grid: OccupancyGrid) -> None:
    """Draw obstacles from above, in world coordinates."""
    (left, bottom), (height, width) = grid.origin, np.multiply(grid.cells.shape, grid.resolution_m)
    extent = (left, left + width, bottom, bottom + height)
    axes.imshow(grid.occupied, "Greys", vmin=0, vmax=1.6, origin="lower", extent=extent)


def _captioned(step: Step) -> np.ndarray:
    return annotate(
        step.rgb, [f"{step.label} ({step.confidence:.0%})", f"energy {step.energy:.4f}"], step.box
    )


def _plan(axes: Any, story: Story, count: int) -> Any:
    poses = np.array([step.T_world_optical for step in story.steps])
    (x, y), (ahead_x, ahead_y) = poses[:, :2, 3].T, poses[:, :2, 2].T
    energy = np.array([step.energy for step in story.steps])
    draw_grid(axes, story.grid)
    axes.plot(x[:count], y[:count], color="0.4", linewidth=1)
    axes.quiver(
        *(values[count - 1] for values in (x, y, ahead_x, ahead_y)),
        color=_ACCENT,
        scale=8,
        width=0.015,
    )
    middle, reach = (
        ((x.min() + x.max()) / 2, (y.min() + y.max()) / 2),
        max(np.ptp(x), np.ptp(y)) / 2 + 1.4,
    )
    axes.set(
        xlim=(middle[0] - reach, middle[0] + reach), ylim=(middle[1] - reach, middle[1] + reach)
    )
    return axes.scatter(
        x[:count],
        y[:count],
        30,
        energy[:count],
        cmap="viridis_r",
        vmin=energy.min(),
        vmax=energy.max(),
        zorder=3,
    )


def _curves(axes: Any, story: Story) -> None:
    times = [step.stamp_s - story.steps[0].stamp_s for step in story.steps]
    axes.plot(times, [step.energy for step in story.steps], "o-", color="C0")
    axes.set(title="Each view's energy, and the confidence so far", xlabel="time (s)")
    axes.set_ylabel("energy", color="C0")
    other = axes.twinx()
    other.plot(times, [step.confidence for step in story.steps], "s--", color="C1")
    other.set_ylabel("confidence", color="C1")
    other.set_ylim(0, 1)


def _animation_frame(story: Story, count: int) -> Image.Image:
    figure = Figure((7, 3), dpi=100)
    camera, plan = figure.add_axes((0, 0, 4 / 7, 1)), figure.add_axes((4 / 7, 0, 3 / 7, 1))
    camera.imshow(_captioned(story.steps[count - 1]))
    _plan(plan, story, count)
    camera.axis("off")
    plan.axis("off")
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return (
        Image.fromarray(np.asarray(canvas.buffer_rgba()))
        .convert("RGB")
        .quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=1)
    )
