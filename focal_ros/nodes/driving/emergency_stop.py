"""The planner's emergency-stop input."""

import math
import time
from collections.abc import Callable
from typing import Any

from std_msgs.msg import Bool

from focal_ros.nodes.base import BaseNode
from focal_ros.nodes.ros import LATCHED, QUEUED, SENSOR_QUEUE

_HOLD_S = 0.2


class EmergencyStop:
    """True engages it, and only a later false releases it: not silence, and not deactivation."""

    def __init__(self, node: BaseNode, topic: str, on_engage: Callable[[str], None]) -> None:
        self._topic, self._on_engage = node.resolve_topic_name(topic), on_engage
        self._engaged_s = -math.inf
        self.reason = ""
        """Empty unless it is engaged."""

        for qos in (LATCHED, QUEUED, SENSOR_QUEUE):  # No publisher's QoS may keep it unheard.
            node.create_subscription(Bool, topic, self._on_message, qos)

    def _on_message(self, message: Any) -> None:
        if message.data:
            self._engaged_s = time.monotonic()
            self.reason = f"The emergency stop on {self._topic} is engaged."
            self._on_engage(self.reason)
        elif (
            time.monotonic() - self._engaged_s > _HOLD_S
        ):  # Else it may be a late copy of an old one.
            self.reason = ""
