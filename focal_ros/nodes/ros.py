"""rclpy's side of messages, QoS and TF."""

import array
import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from tf2_msgs.msg import TFMessage

from focal_ros.geometry.robot import Stance
from focal_ros.geometry.transforms import TransformTree
from focal_ros.nodes.settings import FramesConfig
from focal_ros.recordings.messages import Fields, read_transforms

if TYPE_CHECKING:
    from focal_ros.nodes.base import BaseNode

M = TypeVar("M")

NEWEST = QoSProfile(depth=1)
FRAMES = QoSProfile(depth=5)
QUEUED = QoSProfile(depth=100)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
STATIC = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
SENSOR = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
SENSOR_QUEUE = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)

ACK_S = 0.3
"""How long a node that is stopping waits for its last message to be heard."""

_TF_HISTORY_S = 30.0


def message_type(name: str) -> Any:
    """Import a type such as `sensor_msgs/msg/Image`."""
    module, _, kind = name.rpartition("/")
    return getattr(importlib.import_module(module.replace("/", ".")), kind)


def fill(message: M, fields: Fields) -> M:
    """Set a message's fields from nested dicts, and return it."""
    for name, value in fields.items():
        present = getattr(message, name)
        if isinstance(value, dict):
            fill(present, value)
        elif isinstance(present, array.array):
            # Filling the array in place skips rclpy's check of every element.
            del present[:]
            present.frombytes(np.ascontiguousarray(value, present.typecode).view(np.uint8).data)
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            item = message_type(
                message.get_fields_and_field_types()[name][9:-1].replace("/", "/msg/")  # type: ignore[attr-defined]
            )
            setattr(message, name, [fill(item(), each) for each in value])
        elif isinstance(present, np.ndarray):
            present[:] = value
        else:
            setattr(message, name, float(value) if isinstance(present, float) else value)
    return message


def send(publisher: Publisher, fields: Fields) -> None:
    """Publish a message given by its fields."""
    publisher.publish(fill(publisher.msg_type(), fields))


def subscribed(*publishers: Publisher | None) -> bool:
    """Tell whether anything listens to any of them; an output is computed only then."""
    return any(each and each.get_subscription_count() for each in publishers)


def listen_to_tf(node: "BaseNode", on_update: Callable[[], None] = lambda: None) -> TransformTree:
    """Return a tree that follows TF."""
    tree, topic = TransformTree(_TF_HISTORY_S), node.config(FramesConfig).tf_topic

    def on_moving(message: TFMessage) -> None:
        read_transforms(tree, message, static=False)
        on_update()

    node.subscribe(TFMessage, topic, on_moving, QUEUED)
    node.subscribe(
        TFMessage, f"{topic}_static", lambda each: read_transforms(tree, each, static=True), STATIC
    )
    return tree


def stance_at(
    tree: TransformTree, frames: FramesConfig, camera_frame: str, stamp_s: float | None
) -> Stance:
    """Look up the base and the camera in the world frame, at a stamp or from the newest values."""
    base, optical = (
        tree.lookup(frames.world_frame, each, stamp_s) for each in (frames.base_frame, camera_frame)
    )
    return Stance(base, optical)
