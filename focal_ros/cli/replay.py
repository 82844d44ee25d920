"""`focal replay`."""

import argparse
import dataclasses
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from focal_ros.batclip.settings import BatclipConfig
from focal_ros.cli.flags import add_settings, settings_from
from focal_ros.cli.map import fill_memory
from focal_ros.errors import DataError, FocalError
from focal_ros.files import check_outputs
from focal_ros.memory.store import Store
from focal_ros.progress import say
from focal_ros.replay.settings import ReplayConfig
from focal_ros.runtime.parallel import ClusterConfig
from focal_ros.scoring.scorer import ScorerConfig
from focal_ros.search.settings import MemoryConfig

if TYPE_CHECKING:
    from focal_ros.replay.many import Job
    from focal_ros.replay.results import Facts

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
    from focal_ros.replay.index import INDEX, write_index
    from focal_ros.replay.many import plan, replay_all
    from focal_ros.replay.results import check_folder

    config, scoring = settings_from(args, ReplayConfig), settings_from(args, ScorerConfig)
    configs = (config, scoring, settings_from(args, BatclipConfig))
    jobs, output = plan(args.bags, args.out, configs), sys.stdout
    index = args.out.absolute() / INDEX if len(args.bags) > 1 else None
    check_outputs(*filter(None, [index]))
    for job in jobs:
        check_folder(job.out)
    jobs, unmapped = _remember(args, jobs)
    results: dict[Path, Facts | FocalError] = {
        job.out: facts for job in jobs if args.resume and (facts := job.finished())
    }
    if results:
        print(f"Kept the results of {len(results)} of {len(jobs)} bags.", flush=True)
    wanted = [job for job in jobs if job.out not in results]
    for job, result in replay_all(wanted, settings_from(args, ClusterConfig).ray_address):
        results[job.out] = result
        if not isinstance(result, FocalError):
            print(_told(job, result), file=output, flush=True)
        elif len(jobs) == 1:
            raise result
        else:
            say(str(result))
    if index:
        write_index(index, results)
        print(f"All the bags, worst first: {index}", file=output, flush=True)
    if failed := sum(isinstance(each, FocalError) for each in results.values()):
        raise DataError(f"{failed} of {len(jobs)} bags could not be replayed.")
    if unmapped:
        raise unmapped


def _remember(args: argparse.Namespace, jobs: list["Job"]) -> tuple[list["Job"], DataError | None]:
    """Fill any memory first, for the reports to show its things. A failure waits for them."""
    if not (memory := settings_from(args, MemoryConfig).memory):
        return jobs, None
    Store(Path(memory), create=True)
    things, failure = {}, None
    try:
        for bag, mapped in fill_memory(args, [job.bag for job in jobs]):
            print(mapped.message, flush=True)
            things[bag] = mapped.things
    except DataError as error:
        failure = error
    return [dataclasses.replace(job, remembered=things.get(job.bag)) for job in jobs], failure


def _told(job: "Job", facts: "Facts") -> str:
    from focal_ros.replay.standing import Standing

    if facts["dropped"]:
        say(facts["losses"][-1])
    answer = f"{facts['message']}\n" if facts.get("answer") else ""
    done = f"Scored {facts['frames']} frame{'s' * (facts['frames'] > 1)} of {facts['topic']}."
    return f"{answer}{done} {Standing.of(facts)} See {job.out / 'report.html'}"
