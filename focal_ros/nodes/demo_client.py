"""Sends one `FindView` goal to a running simulation, and collects what there is to show of it."""

import collections
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from nav_msgs.msg import OccupancyGrid
from rclpy.action import ActionClient
from sensor_msgs.msg import Image

from focal_ros.action import FindView
from focal_ros.errors import FocalError
from focal_ros.geometry.poses import from_quat
from focal_ros.geometry.robot import Point
from focal_ros.msg import Corruption, Recognition
from focal_ros.nodes.feed import IMAGE_TOPIC
from focal_ros.nodes.goals import ACTION
from focal_ros.nodes.ros import FRAMES, LATCHED, NEWEST, client_node, fill
from focal_ros.recordings import messages
from focal_ros.recordings.images import decode_rgb
from focal_ros.search.story import Step, Story

_START_S, _SEARCH_S = 300.0, 600.0


def run_goal(
    namespace: str, target: Point, on_step: Callable[[Step], None], watch: Callable[[], None]
) -> Story:
    """Return the search's story. `watch` is called throughout, and may raise."""
    with client_node("demo", namespace) as (node, spin_once):
        frames: collections.deque[Any] = collections.deque(maxlen=40)
        newest: dict[Any, Any] = {}
        steps: list[Step] = []
        pending: list[Any] = []
        node.create_subscription(Image, IMAGE_TOPIC, lambda frame: frames.append(frame), FRAMES)
        for kind, topic, qos in (
            (OccupancyGrid, "map", LATCHED),
            (Corruption, "frost/corruption", NEWEST),
            (Recognition, "frost/recognition", NEWEST),
        ):
            node.create_subscription(
                kind, topic, lambda message: newest.update({type(message): message}), qos
            )
        client = ActionClient(node, FindView, ACTION)

        def until(done: Callable[[], Any], limit_s: float, what: str) -> None:
            until_s = time.monotonic() + limit_s
            while not done():
                watch()
                if time.monotonic() > until_s:
                    raise FocalError(f"Gave up waiting for {what}. Run `focal doctor`.")
                spin_once()
                while pending and frames and _stamp(frames[-1]) >= _stamp(pending[0].pose):
                    steps.append(_step(pending.pop(0), frames))
                    on_step(steps[-1])

        until(
            lambda: client.server_is_ready() and frames and len(newest) == 3, _START_S, "the nodes"
        )
        goal = fill(
            FindView.Goal(), {"target": {"point": messages.xyz(target)}, "kind": "identify"}
        )
        sent = client.send_goal_async(goal, lambda message: pending.append(message.feedback))
        until(sent.done, _START_S, "the goal to be accepted")
        answer = sent.result().get_result_async()
        until(lambda: answer.done() and not pending, _SEARCH_S, "the search")
        result, seen = answer.result().result, newest[Corruption]
        frost = {
            "corruption": seen.corruption,
            "norm_set": seen.norm_set,
            "label": newest[Recognition].label,
        }
        return Story(
            result.outcome,
            result.message,
            result.label,
            result.confidence,
            result.moves,
            result.travel_m,
            _stamp(result.best_pose),
            steps,
            messages.read_grid(newest[OccupancyGrid]),
            {"frost": frost},
        )


def _stamp(message: Any) -> float:
    return messages.seconds(message.header.stamp)


def _step(feedback: Any, frames: Any) -> Step:
    stamp_s, pose = _stamp(feedback.pose), feedback.pose.pose
    values = messages.read_pose(pose.position, pose.orientation)
    rgb = decode_rgb(min(frames, key=lambda frame: abs(_stamp(frame) - stamp_s)))
    T, box = from_quat(values[:3], values[3:]), np.asarray(feedback.box).tolist()
    return Step(
        stamp_s,
        T,
        rgb,
        box,
        feedback.energy,
        feedback.label,
        feedback.confidence,
        feedback.travel_m,
    )
