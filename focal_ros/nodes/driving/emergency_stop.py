"""The planner's emergency-stop input."""

import time
from collections.abc import Callable

from std_msgs.msg import Bool

from focal_ros.motion.stop_holds import StopHolds
from focal_ros.nodes.base import BaseNode
from focal_ros.nodes.inputs.senders import Sender, publishers, with_sender
from focal_ros.nodes.ros import LATCHED, QUEUED, SENSOR_QUEUE

_LATE_COPY_S = 0.2
"""Without a sending time, a false this soon after a true may be a late copy of an older one."""


class EmergencyStop:
    """One topic. Neither silence nor deactivation releases it; `StopHolds` says what does."""

    def __init__(self, node: BaseNode, topic: str, on_engage: Callable[[str], None]) -> None:
        self._node, self._topic, self._on_engage = node, topic, on_engage
        self._name = f"The emergency stop on {node.resolve_topic_name(topic)}"
        self._holds = StopHolds()
        for qos in (LATCHED, QUEUED, SENSOR_QUEUE):  # No publisher's QoS may keep it unheard.
            node.create_subscription(Bool, topic, with_sender(node, topic, self._on_message), qos)

    def problem(self) -> str:
        """Say who holds it, or why it could not be heard; empty if the robot may move."""
        present = publishers(self._node, self._topic)
        if holders := self._holds.holders(present):
            engaged = f"{self._name} is engaged"
            if not all(holders) and len(present) > 1:
                return (
                    f"{engaged} by one of several publishers, which this ROS cannot tell apart. "
                    "Release them and restart the planner; then give each its own topic."
                )
            if not set(holders) & set(present.values()):
                return f"{engaged}, and its publisher has gone. A new one's false releases it."
            return f"{engaged} by {', '.join(sorted(set(holders)))}."
        for each in self._node.get_publishers_info_by_topic(self._topic):
            if each.topic_type != "std_msgs/msg/Bool":
                return (
                    f"{self._name} cannot be heard: "
                    f"it is sent as {each.topic_type}, not as std_msgs/msg/Bool."
                )
        return ""

    def _on_message(self, message: Bool, sender: Sender) -> None:
        sent_s = sender.sent_s or time.monotonic() - (0 if message.data else _LATE_COPY_S)
        self._holds.hear(sender.id, sent_s, message.data, publishers(self._node, self._topic))
        if message.data and (reason := self.problem()):
            self._on_engage(reason)
