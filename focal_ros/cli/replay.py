"""`focal replay`."""

import argparse
import sys
from pathlib import Path

from focal_ros.batclip.settings import BatclipConfig
from focal_ros.cli.flags import add_settings, settings_from
from focal_ros.cli.map import fill_memory
from focal_ros.errors import DataError, FocalError
from focal_ros.memory.store import Store
from focal_ros.progress import say
from focal_ros.replay.settings import ReplayConfig
from focal_ros.runtime.parallel import ClusterConfig
from focal_ros.scoring.scorer import ScorerConfig
from focal_ros.search.settings import MemoryConfig

EXAMPLES = [
    "focal replay run.mcap --out report",
    "focal replay run.mcap --topic /left/image_raw --prompts door person --max-rate-hz 2",
    "focal replay run.mcap --examples parts/ --target 2.5 1 0.7",
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    parser.add_argument("bags", nargs="+", type=Path, metavar="BAG", help="Bag files or folders.")
    parser.add_argument(
        "--out", type=Path, default=Path("focal_replay"), help="The folder to write to."
    )
    parser.add_argument(
        "--resume", action="store_true", help="Skip the bags whose results there are current."
    )
    add_settings(parser, ReplayConfig, ScorerConfig, BatclipConfig, MemoryConfig, ClusterConfig)


def run(args: argparse.Namespace) -> None:
    """Score every frame, and write a report for each bag."""
    from focal_ros.replay.many import plan, replay_all
    from focal_ros.replay.results import check_folder

    config, scoring = settings_from(args, ReplayConfig), settings_from(args, ScorerConfig)
    configs = (config, scoring, settings_from(args, BatclipConfig))
    jobs, failed, output = plan(args.bags, args.out, configs), 0, sys.stdout
    for job in jobs:
        check_folder(job.out)
    if memory := settings_from(args, MemoryConfig).memory:
        Store(Path(memory), create=True)
    wanted = [job for job in jobs if not (args.resume and job.finished())]
    if len(wanted) < len(jobs):
        print(f"Kept the results of {len(jobs) - len(wanted)} of {len(jobs)} bags.", flush=True)
    for job, facts in replay_all(wanted, settings_from(args, ClusterConfig).ray_address):
        if isinstance(facts, FocalError):
            if len(jobs) == 1:
                raise facts
            say(str(facts))
            failed += 1
            continue
        if facts["dropped"]:
            say(facts["losses"][-1])
        if facts.get("answer"):
            print(facts["message"], file=output)
        page = job.out / "report.html"
        done = f"Scored {facts['frames']} frames of {facts['topic']}."
        print(f"{done} See {page}", file=output, flush=True)
    if memory:
        fill_memory(args, args.bags)
    if failed:
        raise DataError(f"{failed} of {len(jobs)} bags could not be replayed.")
