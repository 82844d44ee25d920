"""`focal evaluate`."""

import argparse
import dataclasses
import json
from pathlib import Path

from focal_ros.bench.cells import add_resume, run_cells
from focal_ros.bench.common import positive
from focal_ros.cli.flags import add_settings, settings_from
from focal_ros.files import check_outputs, write_json
from focal_ros.geometry.robot import RobotConfig
from focal_ros.rehearsal.episodes import Trial, summarise
from focal_ros.rehearsal.layouts import Rehearsal, stage
from focal_ros.runtime.parallel import ClusterConfig
from focal_ros.scoring.scorer import ScorerConfig
from focal_ros.search.settings import SearchConfig
from focal_ros.settings import refuse_unknown
from focal_ros.sim.settings import SensorConfig, WorldConfig

FORMAT_VERSION = 1
EXAMPLES = [
    "focal evaluate lab.yaml --out rehearsal",
    "focal evaluate home:1 --episodes 6 --no-map",
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    parser.add_argument("scene", metavar="WORLD", help="A world file with your scene and things.")
    parser.add_argument("--episodes", type=positive, default=12, help="How many searches to run.")
    parser.add_argument("--sought", nargs="+", default=(), metavar="LABEL", help="Seek only these.")
    parser.add_argument(
        "--out", type=Path, default=Path("focal_evaluate"), help="The folder to write to."
    )
    parser.add_argument(
        "--no-map", action="store_true", help="Know only the obstacles seen so far."
    )
    parser.add_argument("--json", action="store_true", help="Print the report as JSON.")
    add_resume(parser)
    classes = (WorldConfig, SearchConfig, RobotConfig, SensorConfig, ScorerConfig, ClusterConfig)
    add_settings(parser, *classes, skip=["scene", "memory", "lasting_frame"])


def run(args: argparse.Namespace) -> None:
    """Run the searches, one a core, and write `evaluation.json` and `map.png`."""
    from focal_ros.rehearsal.picture import draw_trials

    if Path(args.scene).exists():
        args.scene = str(Path(args.scene).absolute())
    rehearsal = Rehearsal(
        settings_from(args, WorldConfig),
        settings_from(args, RobotConfig),
        settings_from(args, SensorConfig),
        settings_from(args, SearchConfig),
        settings_from(args, ScorerConfig),
        not args.no_map,
        tuple(args.sought),
    )
    check_outputs(report := args.out / "evaluation.json", picture := args.out / "map.png")
    world, _, things = stage(rehearsal)
    refuse_unknown(args.sought, (label for label, _ in things), "thing")
    numbers, depends_on = range(args.episodes), (rehearsal, rehearsal.contents())
    trials = run_cells("Searches", rehearsal.run, numbers, Trial, depends_on, args)
    texts = dict.fromkeys(each.text for each in trials)
    rows = {text: summarise([each for each in trials if each.text == text]) for text in texts}
    episodes = [{**dataclasses.asdict(each), "false_find": each.false_find} for each in trials]
    content = {"format_version": FORMAT_VERSION, **summarise(trials), "things": rows}
    write_json(report, content := {**content, "episodes": episodes})
    draw_trials(picture, world.map, trials)
    if args.json:
        print(json.dumps(content))
        return
    for name, row in {**rows, "all": summarise(trials)}.items():
        print(f"{name}: {_in_words(row)}")
    print(f"See {picture} and evaluation.json.")


def _in_words(row: dict[str, float]) -> str:
    present, absent, parts = row["present"], row["absent"], []
    if present:
        cost = f"{row['ms'] / 1000:.0f} s and {row['travel_m']:.0f} m"
        parts.append(f"found {row['success'] * present:.0f} of {present}, in {cost}")
    if absent:
        parts.append(
            f"not_found for {row['not_found_when_absent'] * absent:.0f} of {absent} absent"
        )
    false = row["false_finds"] * (present + absent)
    return "; ".join([*parts, f"false finds: {false:.0f}", f"collisions: {row['collisions']}"])
