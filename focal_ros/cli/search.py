"""`focal search`."""

import argparse
import contextlib
import dataclasses
import functools
import json
import math
from collections.abc import Callable
from pathlib import Path

from focal_ros.canonical.settings import CanonicalConfig
from focal_ros.cli.flags import add_settings, settings_from
from focal_ros.errors import SettingError
from focal_ros.files import check_outputs, read_image
from focal_ros.geometry.poses import pose, turn
from focal_ros.geometry.region import Region
from focal_ros.geometry.robot import RobotConfig
from focal_ros.memory.records import Place
from focal_ros.nodes.startup.environment import interrupt_on_signals
from focal_ros.page.settings import ViewerConfig
from focal_ros.progress import say
from focal_ros.scoring.scorer import ScorerConfig
from focal_ros.search.levelling import Leveller
from focal_ros.search.loop import Watcher, search
from focal_ros.search.mapping import Mapper
from focal_ros.search.models import load_models
from focal_ros.search.report import REPORT_FILES, SearchReport, Step
from focal_ros.search.rigs import FreeRig, SimulatedRig
from focal_ros.search.settings import SearchConfig
from focal_ros.search.types import KINDS, Goal, Progress
from focal_ros.sim.settings import SensorConfig, WorldConfig
from focal_ros.sim.simulator import Simulator
from focal_ros.sim.world import load_world
from focal_ros.slots.settings import SlotsConfig

WORLD_FRAME = "sim/map"
"""As the `sim` node and `--record` name it, so that all three can share a memory."""

EXAMPLES = [
    "focal search --out run",
    'focal search lab.ply --text "the sofa" --start 1 2 90',
    'focal search home:1 --text "the teapot" --memory things.db',
    "focal search --prompts teapot mug bowl --max-moves 4 --corruption fog",
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    parser.add_argument(
        "scene", nargs="?", default="", help="A scene, a world file or home:N; by default a room."
    )
    parser.add_argument(
        "--kind", choices=KINDS, default="", help="By default find for a text, otherwise identify."
    )
    parser.add_argument(
        "--target",
        nargs=3,
        type=float,
        metavar=("X", "Y", "Z"),
        help="The point to identify, or to list the things around.",
    )
    parser.add_argument(
        "--text", default="", help="What to find, such as 'the sofa'; or the label to teach."
    )
    parser.add_argument("--photo", type=Path, help="A picture of the very thing to find.")
    parser.add_argument(
        "--region",
        nargs="+",
        type=float,
        metavar="X Y",
        help="Find only in this rectangle, given by two corners, or in this polygon.",
    )
    parser.add_argument(
        "--size-m", type=float, default=0.0, help="The least size of the thing; by default a guess."
    )
    parser.add_argument("--out", type=Path, help="A folder for result.json and pictures.")
    parser.add_argument("--record", type=Path, help="A new .mcap file to record the run to.")
    switch = functools.partial(parser.add_argument, action="store_true")
    switch("--all", help="Find every such thing, and not only the first.")
    switch("--free-camera", help="Fly a camera with six degrees of freedom.")
    switch("--no-map", help="Know only the obstacles seen so far.")
    switch("--view", help="Serve a live page on which to watch, and to ask for more.")
    switch("--json", help="Print the result as JSON.")
    simulated = (RobotConfig, SensorConfig)
    models = (ScorerConfig, ViewerConfig, SlotsConfig, CanonicalConfig)
    add_settings(parser, WorldConfig, SearchConfig, *simulated, *models, skip=["scene"])


def run(args: argparse.Namespace) -> None:
    """Search once; with `--view`, go on taking goals from the page."""
    robot, sensors = settings_from(args, RobotConfig), settings_from(args, SensorConfig)
    config, scoring = settings_from(args, SearchConfig), settings_from(args, ScorerConfig)
    goal, viewer = _goal(args), settings_from(args, ViewerConfig)
    if args.free_camera and args.record:
        raise SettingError("--record records the robot, so it does not go with --free-camera.")
    if args.out:
        check_outputs(*(args.out / name for name in REPORT_FILES))
    teaching = goal.kind == "teach"
    if teaching and not (config.examples or args.view):
        raise SettingError("Give --examples DIR, in which to save what is taught.")
    world = load_world(settings_from(args, WorldConfig), robot.radius_m)
    if goal in (Goal(), Goal("inventory")) or (teaching and not goal.target):
        goal = dataclasses.replace(goal, target=world.target)
    canonical, slots = settings_from(args, CanonicalConfig), settings_from(args, SlotsConfig)
    models = load_models(scoring, config, canonical, slots, teaching=teaching or args.view)
    simulator = Simulator(world, robot, sensors)
    ground = SimulatedRig(simulator, config, use_map=not args.no_map)
    twist = pose(turn(yaw=math.radians(sensors.camera_roll_deg)))
    twisted = simulator.stance.T_world_optical @ twist
    rig = FreeRig(simulator, twisted) if args.free_camera else ground
    mapper = Mapper(models.memory, Place.of(WORLD_FRAME)) if models.memory else None

    def run_goal(goal: Goal, page: Watcher) -> SearchReport:
        steps: list[Step] = []

        def on_view(progress: Progress) -> None:
            steps.append(Step.of(progress))
            say(str(steps[-1]))
            if mapper and args.free_camera:
                mapper.observe(progress.frame)
            page.on_view(progress)

        ground.restart_deadline(goal.kind)
        watcher = dataclasses.replace(page, on_view=on_view)
        result = search(rig, models, goal, config, watcher, mapper)
        stamp_s, collisions = result.best.stamp_s if result.best else 0.0, simulator.body.collisions
        report = SearchReport(result, stamp_s, steps, world.map, {"collisions": collisions})
        if args.out and not args.view:
            from focal_ros.search.pictures import write_report

            write_report(report, args.out)
        if args.json or not result.error:
            print(json.dumps(report.summary()) if args.json else result, flush=True)
        return report

    if mapper:
        level = Leveller() if config.level else lambda frame: frame
        ground.on_frame.append(lambda frame: mapper.observe(level(frame)))
    interrupt_on_signals()  # Either signal still closes the recording.
    with contextlib.ExitStack() as stack:
        if args.record:
            stack.callback(_record(ground, args.record))
        if args.view:
            from focal_ros.page.simulated import serve

            serve(ground, viewer, config.memory, Place.of(WORLD_FRAME), run_goal, goal, args.out)
        elif error := run_goal(goal, Watcher()).result.error:
            raise error


def _goal(args: argparse.Namespace) -> Goal:
    numbers = args.region or []
    if len(numbers) % 2:
        raise SettingError("--region takes an x and a y for each corner.")
    region = Region(tuple(zip(numbers[::2], numbers[1::2], strict=True))) if numbers else None
    photo, target = args.photo and read_image(args.photo), args.target and tuple(args.target)
    return Goal(args.kind, target, args.text, photo, args.all, region, args.size_m)


def _record(rig: SimulatedRig, path: Path) -> Callable[[], None]:
    """Record what the `sim` node would publish; return what closes the bag."""
    from focal_ros.recordings.recorder import Recorder
    from focal_ros.sim.topics import Messages, Topics

    recorder, topics = Recorder(path), Topics(rig.simulator)

    def write(*groups: Messages) -> None:
        for messages in groups:
            list(topics.record(recorder, "/sim", messages))

    write(topics.once(), topics.motion())
    rig.on_step.append(lambda: write(topics.surroundings(), topics.motion()))
    rig.on_frame.append(lambda capture: write(topics.images(capture)))
    return recorder.close
