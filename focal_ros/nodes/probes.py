"""Counts the frames that arrive from a camera whose pictures are numbered by their brightness."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from sensor_msgs.msg import Image

from focal_ros.errors import FocalError
from focal_ros.nodes.feed import IMAGE_TOPIC
from focal_ros.nodes.ros import NEWEST, SENSOR, client_node
from focal_ros.recordings.messages import seconds

NUMBERS = 32
_WARM_UP = 10


def count_frames(
    namespace: str, reliable: bool, frames: int, watch: Callable[[], None]
) -> dict[str, float]:
    """Subscribe as our nodes do; return the share delivered, the rate and the latency."""
    seen: list[tuple[int, float, float]] = []

    def on_frame(message: Any) -> None:
        seen.append((message.data[0], seconds(message.header.stamp), time.time()))

    with client_node("frame_counter", namespace) as (node, spin_once):
        node.create_subscription(Image, IMAGE_TOPIC, on_frame, NEWEST if reliable else SENSOR)
        until_s = time.monotonic() + 30 + frames / 5
        while len(seen) < frames + _WARM_UP and time.monotonic() < until_s:
            watch()
            spin_once()
    if len(seen) < _WARM_UP + 2:
        raise FocalError(f"Only {len(seen)} frames arrived. Run `focal doctor`.")
    numbers, sent_s, arrived_s = np.array(seen[_WARM_UP:]).T
    gaps = (np.diff(numbers) - 1) % NUMBERS + 1
    latency_ms = 1000 * (arrived_s - sent_s)
    return {
        "delivered": len(gaps) / gaps.sum(),
        "published_hz": gaps.sum() / np.ptp(sent_s),
        "ms": float(np.median(latency_ms)),
        "ms_p99": float(np.quantile(latency_ms, 0.99)),
    }
