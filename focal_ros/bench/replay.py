"""`focal bench replay`: offline replay against its bare models, and on a ten times longer bag."""

import argparse
import contextlib
import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from PIL import Image, ImageOps

from focal_ros.bench.common import Table, add_common, labelled_photos, positive, report
from focal_ros.bench.pipeline import SIZES
from focal_ros.errors import FocalError
from focal_ros.geometry.poses import planar_pose
from focal_ros.recordings import messages
from focal_ros.recordings.bags import IMAGE_TYPES, TF_TYPE
from focal_ros.recordings.recorder import Recorder
from focal_ros.replay.results import replay
from focal_ros.replay.scoring import BATCH, FrameScorer
from focal_ros.replay.settings import ReplayConfig
from focal_ros.scoring.scorer import ScorerConfig

_PHOTOS, _ROUNDS = 32, 3

EXAMPLES = ["focal bench replay --data DATA"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    add_common(parser)
    parser.add_argument("--frames", type=positive, default=192, help="In each short bag.")


def run(args: argparse.Namespace) -> None:
    """Make bags of photos, and replay them."""
    photos, config = labelled_photos(args, "flickr", _PHOTOS)[0], ReplayConfig(answers=False)
    scorer, table = FrameScorer(config, ScorerConfig()), Table()
    assert scorer.frost
    networks = (scorer.encoder.network, scorer.frost.network)
    batches = [(network, network.pixels((photos * BATCH)[:BATCH])) for network in networks]
    with tempfile.TemporaryDirectory() as name:
        bag, out = Path(name, "bag.mcap"), Path(name, "out")
        for size, form in (("vga", "raw"), ("vga", "jpeg"), ("1080p", "jpeg")):
            _write_bag(bag, photos, SIZES[size], form == "jpeg", args.frames)
            bare_s, ours_s, repeats = [], [], max(args.frames // BATCH // 2, 1)
            for _ in range(_ROUNDS):
                started_s = time.perf_counter()
                for network, pixels in batches * repeats:
                    network(pixels)
                bare_s.append(((middle_s := time.perf_counter()) - started_s) / repeats / BATCH)
                replay(bag, out, config, lambda: scorer)
                ours_s.append((time.perf_counter() - middle_s) / args.frames)
            table[f"{size}/{form}"] = {
                "ms": 1000 * np.median(ours_s),
                "bare_ms": 1000 * np.median(bare_s),
                "share_of_bare": np.median(np.divide(bare_s, ours_s)),
            }
        for times in (1, 10):
            _write_bag(bag, photos, SIZES["vga"], True, times * args.frames)
            table[f"command/x{times}"] = _run_command(bag, out)
    report(table, args)


def _write_bag(
    path: Path, photos: list[np.ndarray], size: tuple[int, int], jpeg: bool, frames: int
) -> None:
    """Each photo fills a second, at 30 Hz, while TF moves the camera at 90 Hz."""
    describe = messages.compressed_image if jpeg else messages.image
    images = [describe({}, np.asarray(ImageOps.fit(Image.fromarray(p), size))) for p in photos]
    with Recorder(path, replace=True) as recorder:
        for frame, third in itertools.product(range(frames), range(3)):
            time_s = 1 + (frame + third / 3) / 30
            T = planar_pose(np.cos(time_s / 9), np.sin(time_s / 5), 0)
            moved = {"transforms": [messages.transform(time_s, "odom", "camera", T)]}
            recorder.write("/tf", TF_TYPE, time_s, moved)
            if not third:
                header = messages.header(time_s, "camera")
                fields = {**images[frame // 30 % len(images)], "header": header}
                recorder.write("/image", IMAGE_TYPES[jpeg], time_s, fields)


def _run_command(bag: Path, out: Path) -> dict[str, float]:
    """Time the whole command, and take its peak memory."""
    command = [sys.executable, "-m", "focal_ros", "replay", str(bag), "--out", str(out)]
    started_s, peak = time.perf_counter(), 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as child:
        while child.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, child.memory_info().rss)
            time.sleep(0.05)
    if child.returncode:
        raise FocalError("`focal replay` failed; its message is above.")
    return {"seconds": time.perf_counter() - started_s, "memory_mb": peak / 1e6}
