"""Listens to running nodes for the benchmarks."""

import collections
import time
from collections.abc import Callable

import numpy as np
from sensor_msgs.msg import Image

from focal_ros.errors import FocalError
from focal_ros.msg import Recognition, ViewScore
from focal_ros.nodes.ros import NEWEST, QUEUED, SENSOR
from focal_ros.nodes.settings import ImageTopics
from focal_ros.nodes.testing.client import Client
from focal_ros.recordings.messages import seconds

NUMBERS = 32
_WARM_UP = 10


def count_frames(
    namespace: str, reliable: bool, frames: int, watch: Callable[[], None]
) -> dict[str, float]:
    """Return the share delivered, the rate and the latency of frames numbered by brightness."""
    seen: list[tuple[int, float, float]] = []

    def on_frame(message: Image) -> None:
        seen.append((message.data[0], seconds(message.header.stamp), time.time()))

    with Client("frame_counter", namespace, watch) as client:
        client.node.create_subscription(
            Image, ImageTopics.image_topic, on_frame, NEWEST if reliable else SENSOR
        )
        until_s = time.monotonic() + 30 + frames / 5
        client.until(lambda: len(seen) >= frames + _WARM_UP or time.monotonic() > until_s, np.inf)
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


def time_scores(namespace: str, duration_s: float, watch: Callable[[], None]) -> dict[str, float]:
    """Return the rate of `focal/score`, and its latency from the frame's stamp."""
    seen: list[tuple[float, float]] = []

    def on_score(message: ViewScore) -> None:
        seen.append((seconds(message.header.stamp), time.time()))

    with Client("score_timer", namespace, watch) as client:
        client.node.create_subscription(ViewScore, "focal/score", on_score, QUEUED)
        answers = client.collect(Recognition, "frost/recognition")
        client.until(lambda: len(seen) > 3 * _WARM_UP, 300)
        seen.clear()
        answers.clear()
        client.spin(duration_s)
        client.until(lambda: len(seen) >= 3, 300)
    sent_s, arrived_s = np.array(seen).T
    latency_ms = 1000 * (arrived_s - sent_s)
    early, _, late = (np.median(part) for part in np.array_split(latency_ms, 3))
    return {
        "hz": (len(seen) - 1) / np.ptp(arrived_s),
        "ms": float(np.median(latency_ms)),
        "ms_p99": float(np.quantile(latency_ms, 0.99)),
        "frost_hz": len(answers) / duration_s,
        "backlog_ms": float(late - early),
    }


def listen_to_everything(client: Client) -> collections.Counter[str]:
    """Subscribe to each per-frame output, so that all are computed; count them by topic."""
    counts: collections.Counter[str] = collections.Counter()
    for kind, topic in (
        (ViewScore, "focal/score"),
        (Image, "focal/image_annotated"),
        (Recognition, "frost/recognition"),
    ):
        client.node.create_subscription(kind, topic, lambda _, t=topic: counts.update([t]), NEWEST)
    return counts
