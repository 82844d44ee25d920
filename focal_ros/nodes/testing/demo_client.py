"""Sends one `FindView` goal to a running simulation, and collects what there is to show of it."""

import collections
import dataclasses
from collections.abc import Callable, Iterable

import numpy as np
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import Image

from focal_ros.action import FindView
from focal_ros.geometry.poses import from_quat
from focal_ros.msg import Corruption, Recognition
from focal_ros.nodes.ros import FRAMES, LATCHED, NEWEST
from focal_ros.nodes.searching.answers import read_answer, read_result
from focal_ros.nodes.settings import ImageTopics
from focal_ros.nodes.testing.client import Client
from focal_ros.recordings import messages
from focal_ros.recordings.images import decode_rgb
from focal_ros.search.report import SearchReport, Step, packed

_START_S, _SEARCH_S = 300.0, 600.0


def run_goal(
    namespace: str,
    goal: messages.Fields,
    on_step: Callable[[Step], None],
    watch: Callable[[], None],
) -> SearchReport:
    """Return the search's report. `watch` is called throughout, and may raise."""
    with Client("demo", namespace, watch) as client:
        node = client.node
        frames: collections.deque[Image] = collections.deque(maxlen=40)
        newest: dict[type, OccupancyGrid | Corruption | Recognition] = {}
        steps: list[Step] = []
        node.create_subscription(
            Image, ImageTopics.image_topic, lambda frame: frames.append(frame), FRAMES
        )
        for kind, topic, qos in (
            (OccupancyGrid, "map", LATCHED),
            (Corruption, "frost/corruption", NEWEST),
            (Recognition, "frost/recognition", NEWEST),
        ):
            node.create_subscription(
                kind, topic, lambda message: newest.update({type(message): message}), qos
            )
        coverage = client.collect(OccupancyGrid, "focal/coverage", LATCHED)
        client.until(lambda: frames and len(newest) == 3, _START_S)
        handle, pending = client.send(**goal)
        answer = handle.get_result_async()

        def told() -> bool:
            while pending and _stamp(frames[-1]) >= _stamp(pending[0].pose):
                covered = messages.read_grid(coverage[-1]) if coverage else None
                steps.append(dataclasses.replace(_step(pending.pop(0), frames), covered=covered))
                on_step(steps[-1])
            return answer.done() and not pending

        client.until(told, _SEARCH_S, "the search")
        result, seen = answer.result().result, newest[Corruption]
        frost = {
            "corruption": seen.corruption,
            "norm_set": seen.norm_set,
            "label": newest[Recognition].label,
        }
        return SearchReport(
            read_result(result),
            _stamp(result.best_pose),
            steps,
            messages.read_grid(newest[OccupancyGrid]),
            {"frost": frost},
        )


def _stamp(message: Image | PoseStamped) -> float:
    return messages.seconds(message.header.stamp)


def _step(feedback: FindView.Feedback, frames: Iterable[Image]) -> Step:
    stamp_s, pose = _stamp(feedback.pose), feedback.pose.pose
    values = messages.read_pose(pose.position, pose.orientation)
    jpeg = packed(decode_rgb(min(frames, key=lambda frame: abs(_stamp(frame) - stamp_s))))
    T, box = from_quat(values[:3], values[3:]), np.asarray(feedback.box).tolist()
    return Step(stamp_s, T, jpeg, box, feedback.energy, read_answer(feedback), feedback.travel_m)
