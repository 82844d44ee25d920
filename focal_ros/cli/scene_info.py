"""`focal scene info`."""

import argparse
import json
import math
from pathlib import Path

import numpy as np

from focal_ros.cli.flags import add_settings, settings_from
from focal_ros.files import atomic
from focal_ros.geometry.robot import RobotConfig
from focal_ros.sim.settings import SensorConfig, WorldConfig
from focal_ros.sim.simulator import Simulator
from focal_ros.sim.world import World, load_world


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    parser.add_argument(
        "scene", nargs="?", default="", help="A scene or world file; by default the built-in room."
    )
    parser.add_argument(
        "-o", "--preview", type=Path, help="The picture to write; by default NAME_preview.png here."
    )
    parser.add_argument("--json", action="store_true", help="Print JSON.")
    add_settings(parser, WorldConfig, skip=["scene"])


def run(args: argparse.Namespace) -> None:
    """Print what was estimated, and draw the start's view beside a plan."""
    world = load_world(settings_from(args, WorldConfig))
    preview = args.preview or Path(
        f"{Path(args.scene).resolve().stem if args.scene else 'room'}_preview.png"
    )
    facts = {
        "gaussians": sum(len(part.gaussians) for part in world.parts),
        "harmonic_degree": max(part.gaussians.degree for part in world.parts),
    }
    report: dict[str, object] = {**facts}
    if world.up_basis:
        part = world.parts[0]
        up = part.T_world_file[2, :3] / part.scale
        report.update(
            up=f"{'-+'[int(up[abs(up).argmax()] > 0)]}{'xyz'[abs(up).argmax()]}",
            up_vector=_rounded(up),
            up_basis=world.up_basis,
            floor=_rounded(-part.T_world_file[2, 3] / part.scale),
            scale=float(f"{part.scale:.5g}"),
        )
    report.update(
        size_m=_rounded(np.ptp(world.bounds, axis=0)),
        start=_rounded((*world.start[:2], math.degrees(world.start[2]))),
        clearance_m=_rounded(world.grid.clearance(world.start[:2])),
        labels=list(world.labels),
        preview=str(preview),
    )
    _draw(world, preview)
    print(
        json.dumps(report)
        if args.json
        else "\n".join(f"{key:16}{value}" for key, value in report.items())
    )


def _rounded(values: object) -> object:
    return (np.round(np.asarray(values, float), 3) + 0.0).tolist()


def _draw(world: World, path: Path) -> None:
    from matplotlib.figure import Figure

    from focal_ros.search.pictures import draw_grid

    figure = Figure((12, 5), layout="constrained")
    view, plan = figure.subplots(1, 2)
    view.imshow(Simulator(world, RobotConfig(), SensorConfig()).capture().rgb)
    view.set(title="From the start", xticks=[], yticks=[])
    draw_grid(plan, world.grid)
    x, y, yaw = world.start
    plan.quiver(x, y, math.cos(yaw), math.sin(yaw), color="C1", scale=12)
    plan.set(title="Obstacles and the start", xlabel="x (m)", ylabel="y (m)")
    with atomic(path) as draft:
        figure.savefig(draft, dpi=100)
