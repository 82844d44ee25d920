"""`focal demo`."""

import argparse
import contextlib
import dataclasses
import os
import threading
import time
from pathlib import Path

import psutil

from focal_ros.cli.prepare import prepare_apart
from focal_ros.errors import FocalError
from focal_ros.files import check_outputs
from focal_ros.nodes.startup.environment import (
    configure_dds,
    interrupt_on_signals,
    private_domain,
    require_ros,
)
from focal_ros.nodes.startup.processes import Processes
from focal_ros.nodes.startup.setups import load_setup
from focal_ros.progress import say
from focal_ros.search.report import REPORT_FILES, SearchReport
from focal_ros.search.types import ANSWERED
from focal_ros.sim.settings import WorldConfig

_FINDING = {"scene": "home:5", "camera_hz": 4.0, "real_time_factor": 2.0, "stale_s": 10.0}
"""The simulator shares the cores with the models, which on a busy machine may lag for seconds."""

EXAMPLES = ["focal demo", "focal demo --kind identify --corruption gaussian_noise --severity 2"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    parser.add_argument(
        "--out", type=Path, default=Path("focal_demo"), help="The folder to write to."
    )
    parser.add_argument(
        "--kind",
        choices=("find", "identify"),
        default="find",
        help="Find the teapot in a home, or identify it behind a box in one room.",
    )
    parser.add_argument(
        "--corruption", default="clean", help="Degrade the camera, as in `gaussian_noise`."
    )
    parser.add_argument("--severity", default="3", help="Of the corruption, from 1 to 5.")
    parser.add_argument(
        "--view", action="store_true", help="Serve the live page on localhost, until Ctrl-C."
    )


def run(args: argparse.Namespace) -> None:
    """Start the nodes, send one goal, and write the result and pictures."""
    overrides = {"corruption": args.corruption, "severity": args.severity}
    overrides.update(_FINDING if args.kind == "find" else {})
    nodes = load_setup("sim", overrides=overrides, view=args.view)
    require_ros()
    check_outputs(*(args.out / name for name in REPORT_FILES))
    args.out.mkdir(parents=True, exist_ok=True)
    interrupt_on_signals()
    memory = _PeakMemory()
    say("1/3 Preparing the models and the renderer; the first time takes a minute or more")
    prepare_apart()

    from focal_ros.nodes.testing.demo_client import run_goal
    from focal_ros.recordings import messages
    from focal_ros.sim.world import load_world

    say(f"2/3 Starting the nodes: {', '.join(nodes)}")
    namespace, os.environ["ROS_DOMAIN_ID"] = f"sim_demo_{os.getpid()}", private_domain()
    configure_dds(os.environ, simulated=True)
    with Processes(nodes, namespace) as processes:
        goal: messages.Fields = {"text": "teapot"}
        if args.kind == "identify":
            goal = {"target": {"point": messages.xyz(load_world(WorldConfig()).target or ())}}
        report = run_goal(namespace, goal, lambda step: say(f"  {step}"), processes.check)
        if args.view:
            _write(report, memory.peak_mb, args.out)
            say("The live page takes further goals; Ctrl-C ends.")
            with contextlib.suppress(KeyboardInterrupt):
                while True:
                    time.sleep(0.2)
                    processes.check()
            return
    _write(report, memory.peak_mb, args.out)
    if report.result.outcome not in ANSWERED:
        raise FocalError(f"The search did not finish: {report.result.message}")


def _write(report: SearchReport, peak_mb: int, out: Path) -> None:
    from focal_ros.search.pictures import write_report

    say("3/3 Drawing")
    extras = {**report.extras, "peak_memory_mb": peak_mb}
    write_report(dataclasses.replace(report, extras=extras), out)
    print(
        f"{report.result}\nSee {out / 'before_after.png'}, search.gif and result.json.", flush=True
    )


class _PeakMemory:
    """Follows the resident memory of this process and its children, summed."""

    def __init__(self) -> None:
        self.peak_mb = 0
        threading.Thread(target=self._follow, daemon=True).start()

    def _follow(self) -> None:
        own = psutil.Process()
        while not threading.Event().wait(0.2):
            with contextlib.suppress(psutil.Error):
                total = sum(each.memory_info().rss for each in (own, *own.children(recursive=True)))
                self.peak_mb = max(self.peak_mb, round(total / 1e6))
