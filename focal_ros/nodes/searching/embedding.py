"""The `focal` node's pose-aware embedding of each frame."""

import numpy as np
from std_msgs.msg import Header

from focal_ros.msg import ViewEmbedding
from focal_ros.nodes.base import BaseNode
from focal_ros.nodes.ros import FRAMES, send, subscribed
from focal_ros.recordings import messages
from focal_ros.trajectory.head import PoseHead


class Embeddings:
    """Publishes each embedding, with its distance from the best view so far."""

    def __init__(self, node: BaseNode, head: PoseHead) -> None:
        self._head, self._topic = head, node.advertise(ViewEmbedding, "focal/embedding", FRAMES)
        self.reset()

    @property
    def wanted(self) -> bool:
        """Whether anything subscribes."""
        return subscribed(self._topic)

    def reset(self) -> None:
        """Forget the best view."""
        self._best: tuple[float, np.ndarray, messages.Fields] | None = None

    def send(self, header: Header, energy: float, embedding: np.ndarray) -> None:
        """Publish one frame's."""
        if not (best := self._best) or energy < best[0]:
            best = self._best = (energy, embedding, messages.same_header(header)["stamp"])
        rotation = {
            "rotation_from_best_deg": self._head.rotation_deg(embedding, best[1]),
            "best_stamp": best[2],
        }
        send(self._topic, {"header": header, "embedding": embedding, **rotation})
