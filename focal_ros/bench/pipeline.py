"""`focal bench pipeline`: latency through DDS, stopping times, and memory over a long run."""

import argparse
import itertools
import os
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from PIL import Image, ImageOps

from focal_ros.bench.common import Table, add_common, labelled_photos, positive, race, report
from focal_ros.files import write_image
from focal_ros.nodes.startup.environment import configure_dds, private_domain, require_ros
from focal_ros.nodes.startup.processes import Processes
from focal_ros.progress import track
from focal_ros.scoring.scorer import ViewScorer

SIZES = {"vga": (640, 480), "1080p": (1920, 1080)}
_CAMERA_HZ = 30.0
_SHARED = "beside_frost"
_PARTS = ("latency", "stops", "soak")

EXAMPLES = ["focal bench pipeline --data DATA"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    add_common(parser)
    parser.add_argument("--only", choices=_PARTS, help="By default, all but the soak.")
    parser.add_argument("--seconds", type=positive, default=20, help="Of each latency run.")
    parser.add_argument("--rounds", type=positive, default=3, help="Of each fault.")
    parser.add_argument("--minutes", type=float, default=30, help="Of the soak.")


def run(args: argparse.Namespace) -> None:
    """Run the real nodes as separate processes, on a DDS domain of their own."""
    own_domain()
    table: Table = {}
    for part in [args.only] if args.only else _PARTS[:2]:
        table.update({"latency": _latency, "stops": _stops, "soak": _soak}[part](args))
    report(table, args)


def own_domain() -> None:
    """Keep this process and its children off the network, and off any other DDS domain."""
    require_ros()
    os.environ["ROS_DOMAIN_ID"] = private_domain()
    configure_dds(os.environ, simulated=True)


def timed_stream(
    camera: dict[str, Any], focal: dict[str, Any], name: str, seconds: float, frost: bool = False
) -> dict[str, float]:
    """Run the nodes with these parameters, and return the rate and latency of the scores."""
    from focal_ros.nodes.testing.probes import time_scores

    nodes = {"camera": camera, "focal": focal, **({"frost": {}} if frost else {})}
    with Processes(nodes, f"bench_{name}") as processes:
        return time_scores(f"bench_{name}", seconds, processes.check)


def _latency(args: argparse.Namespace) -> Table:
    (photo,), scorer, table = labelled_photos(args, "flickr", 1)[0], ViewScorer(), {}
    pixels = scorer.encoder.network.pixels([photo])
    for name, reliability in [
        *itertools.product(SIZES, ("reliable", "best_effort")),
        ("vga", _SHARED),
    ]:
        bare_ms = race({"bare": lambda: scorer.energy(pixels)}, 5, 10)["bare"]
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "frame.bmp")
            write_image(path, np.asarray(ImageOps.fit(Image.fromarray(photo), SIZES[name])))
            camera = {"source": str(path), "rate_hz": _CAMERA_HZ}
            lossy = {"best_effort": reliability == "best_effort"}
            row = timed_stream(
                {**camera, **lossy},
                {},
                f"{os.getpid()}_{name}_{reliability}",
                args.seconds,
                reliability == _SHARED,
            )
        limit_ms = 2 * bare_ms + 1000 / _CAMERA_HZ
        table[f"{name}/{reliability}"] = {**row, "bare_ms": bare_ms, "limit_ms": limit_ms}
    return table


def _stops(args: argparse.Namespace) -> Table:
    from focal_ros.nodes.testing.fake_robot import Hardware
    from focal_ros.nodes.testing.fault_tests import FaultTest
    from focal_ros.nodes.testing.faults import FAULTS

    table = {}
    hardware = Hardware(range_sensors=("scan", "camera/depth"))
    with FaultTest(f"bench_{os.getpid()}", "", hardware, pan_tilt=True) as trial:
        for name in track(FAULTS, "Faults"):
            times_ms = [1000 * trial.run(FAULTS[name]).stop_s for _ in range(args.rounds)]
            table[f"stop/{name}"] = {"ms": np.median(times_ms), "ms_max": max(times_ms)}
    return table


def _soak(args: argparse.Namespace) -> Table:
    """One goal after another, with every output subscribed; memory is the nodes' summed RSS."""
    from focal_ros.nodes.testing.fake_robot import Hardware
    from focal_ros.nodes.testing.fault_tests import FaultTest
    from focal_ros.nodes.testing.probes import listen_to_everything

    settings = {"frost.enabled": True, "max_rate_hz": 3.0, "stale_s": 5.0, "deadline_s": 20.0}
    with FaultTest(f"bench_{os.getpid()}", "", Hardware(SIZES["vga"]), **settings) as trial:
        counts = listen_to_everything(trial.ros)
        children = [psutil.Process(child.pid) for child in trial.processes.children.values()]
        started_s, samples = time.monotonic(), list[int]()
        while time.monotonic() < started_s + 60 * args.minutes:
            trial.ros.watch = trial.processes.check
            trial.send()
            trial.ros.until(trial.answer.done, 600)
            trial.ros.spin(1)
            samples.append(sum(child.memory_info().rss for child in children))
    tenths = np.array_split(np.array(samples) / 1e6, min(10, len(samples)))
    early_mb, late_mb = np.median(tenths[min(1, len(tenths) - 1)]), np.median(tenths[-1])
    row = {"minutes": args.minutes, "goals": len(samples), "frames": counts["focal/score"]}
    return {
        "soak": {**row, "early_mb": early_mb, "late_mb": late_mb, "growth": late_mb / early_mb - 1}
    }
