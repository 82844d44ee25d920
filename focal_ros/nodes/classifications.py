"""Repeats an answer as `vision_msgs/Classification`, where that package is installed."""

import importlib.util
from collections.abc import Sequence

from std_msgs.msg import Header

from focal_ros.nodes.base import BaseNode
from focal_ros.nodes.ros import FRAMES, message_type, send, subscribed


class Classifications:
    """Does nothing without vision_msgs."""

    def __init__(self, node: BaseNode, topic: str) -> None:
        self._publisher = importlib.util.find_spec("vision_msgs") and node.advertise(
            message_type("vision_msgs/msg/Classification"), topic, FRAMES
        )

    @property
    def wanted(self) -> bool:
        """Whether anything subscribes."""
        return subscribed(self._publisher)

    def send(self, header: Header, labels: Sequence[str], scores: Sequence[float]) -> None:
        """Publish labels with their probabilities."""
        if self.wanted:
            results = [{"class_id": a, "score": b} for a, b in zip(labels, scores, strict=True)]
            send(self._publisher, {"header": header, "results": results})
