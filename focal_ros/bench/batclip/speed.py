"""What adapting costs: time for each image, and latency through the `focal` node."""

import os
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import cv2

from focal_ros.bench.batclip.methods import BATCH, Ours, fresh, predict
from focal_ros.bench.batclip.streams import Data
from focal_ros.bench.common import Table
from focal_ros.bench.pipeline import SIZES, own_domain, timed_stream
from focal_ros.files import write_image
from focal_ros.nodes.startup.environment import ros_problem
from focal_ros.progress import say, track

_CAMERA_HZ, _SECONDS = 10.0, 20


def per_image(data: Data, methods: Sequence[str]) -> dict[str, float]:
    """Return ms for each image of a whole stream, learning included. The methods take turns."""
    for method in methods:  # Loading and compiling are not timed.
        predict(fresh(method, data.names), data.images[:BATCH])
    models = {method: fresh(method, data.names) for method in methods}
    if isinstance(ours := models.get("ours"), Ours) and ours.adapter:
        ours.adapter.prepare()
    seconds = dict.fromkeys(methods, 0.0)
    for at in track(range(0, len(data.images), BATCH), "Timing"):
        for method, model in models.items():
            time.sleep(0.05)  # The last method's threads stop spinning.
            started_s = time.perf_counter()
            model(data.images[at : at + BATCH])
            seconds[method] += time.perf_counter() - started_s
    return {method: 1000 * total / len(data.images) for method, total in seconds.items()}


def latency(data: Data) -> Table:
    """Every VGA frame is new, and a step is due after every four, so learning never pauses."""
    if problem := ros_problem():
        say(f"Latency is left out: {problem}")
        return {}
    own_domain()
    with tempfile.TemporaryDirectory() as folder:
        for index, image in enumerate(data.images[:320]):
            write_image(Path(folder, f"{index}.bmp"), cv2.resize(image, SIZES["vga"]))
        camera, table = {"source": folder, "rate_hz": _CAMERA_HZ}, {}
        for name, adapting in (("zero_shot", False), ("ours", True)):
            focal = {"prompts": list(data.names), "batclip": adapting, "batclip_every": 4}
            seconds = min(_SECONDS, len(data.images) / 32)
            table[f"latency/{name}"] = timed_stream(camera, focal, f"{os.getpid()}_{name}", seconds)
    return table
