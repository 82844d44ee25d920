"""`focal scene info`."""

import argparse
import json
import math
from pathlib import Path

from focal_ros.cli.flags import add_settings, settings_from
from focal_ros.files import check_outputs, write_figure
from focal_ros.geometry.robot import RobotConfig
from focal_ros.sim.settings import SensorConfig, WorldConfig
from focal_ros.sim.simulator import Simulator
from focal_ros.sim.survey import survey
from focal_ros.sim.world import World, load_world

EXAMPLES = ["focal scene info lab.ply", "focal scene info lab.ply --up=-y --scale 0.5"]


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
    preview = args.preview or Path(
        f"{Path(args.scene).resolve().stem if args.scene else 'room'}_preview.png"
    )
    check_outputs(preview)
    world = load_world(settings_from(args, WorldConfig))
    report = {**survey(world), "preview": str(preview)}
    _draw(world, preview)
    print(
        json.dumps(report)
        if args.json
        else "\n".join(f"{key:16}{value}" for key, value in report.items())
    )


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
    write_figure(path, figure)
