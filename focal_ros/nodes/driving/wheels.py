"""The planner's velocity output."""

import math

from geometry_msgs.msg import Twist, TwistStamped
from rclpy.duration import Duration
from rclpy.node import Node

from focal_ros.errors import FocalError
from focal_ros.nodes.base import BaseNode
from focal_ros.nodes.ros import ACK_S, NEWEST, send
from focal_ros.nodes.settings import FramesConfig, PlannerConfig
from focal_ros.recordings import messages

_STOP_REPEATS, _REPEAT_S = 3, 0.05
_TYPES = {"geometry_msgs/msg/Twist": Twist, "geometry_msgs/msg/TwistStamped": TwistStamped}
_MONITOR_STATE = "nav2_msgs/msg/CollisionMonitorState"


class Wheels:
    """Publishes nothing before the first command, and only a few zeros after the last."""

    def __init__(self, node: BaseNode) -> None:
        self._node, config = node, node.config(PlannerConfig)
        self._topic = config.cmd_vel_topic
        self._resolved = node.resolve_topic_name(self._topic)
        self._frame = node.config(FramesConfig).base_frame
        self._preferred = TwistStamped if config.cmd_vel_stamped else Twist
        self._publisher = node.create_publisher(self._preferred, self._topic, NEWEST)
        node.until_deactivated(lambda: Node.destroy_publisher(node, self._publisher))
        self._stops_left, self._used, self._wiring = 0, False, ""
        self.velocity = (0.0, 0.0, 0.0)
        """The last command: forward, leftward and turning speed."""

        node.every(_REPEAT_S, self._repeat_stop)
        node.every(0.2, self.inspect_wiring)

    def command(self, forward: float, leftward: float, turning: float) -> None:
        """Send a velocity."""
        if not math.isfinite(forward + leftward + turning):
            raise FocalError("A velocity was not finite.")
        self._stops_left, self._used = 0, True
        self._send(forward, leftward, turning)

    def stop(self) -> None:
        """Send zero, if anything else was sent."""
        if self._used:
            self._stops_left, self._used = _STOP_REPEATS, False
            self._send(0, 0, 0)

    def flush(self) -> None:
        """Wait until the base has the last command."""
        self._publisher.wait_for_all_acked(Duration(seconds=ACK_S))

    def problem(self) -> str:
        """Say why the topic must not be used; empty if it may."""
        return self._wiring

    def doubt(self) -> str:
        """Say what else looks wrong with the wiring."""
        takers = [
            each.node_name for each in self._node.get_subscriptions_info_by_topic(self._topic)
        ]
        if not takers:
            return f"Nothing subscribes to {self._resolved}. Set cmd_vel_topic."
        # Nav2's own servers share the input of its smoother and monitor.
        into_nav2 = {"velocity_smoother", "collision_monitor"} & set(takers)
        if self._node.count_publishers(self._resolved) > 1 and not into_nav2:
            return f"Other nodes publish {self._resolved} too. Go through a mux."
        return ""

    def inspect_wiring(self) -> None:
        """Take the message type that the subscribers take, and look for a collision monitor."""
        node, topic = self._node, self._topic
        taken = {each.topic_type for each in node.get_subscriptions_info_by_topic(topic)}
        kinds = [_TYPES[name] for name in taken & _TYPES.keys()]
        kind = kinds[0] if len(kinds) == 1 else self._preferred
        if kinds and kind is not self._publisher.msg_type and not (self._used or self._stops_left):
            Node.destroy_publisher(node, self._publisher)
            self._publisher = node.create_publisher(kind, topic, NEWEST)
        monitors = {"collision_monitor"} | {
            each.node_name
            for name, types in node.get_topic_names_and_types()
            if _MONITOR_STATE in types
            for each in node.get_publishers_info_by_topic(name)
        }
        if monitors & {each.node_name for each in node.get_publishers_info_by_topic(topic)}:
            self._wiring = (
                f"{self._resolved} is the output of Nav2's collision monitor, which driving there "
                "would bypass. Set cmd_vel_topic to the input of its chain, usually cmd_vel_nav."
            )
        elif taken and not kinds:
            self._wiring = (
                f"{self._resolved} takes {taken.pop()}, which is no velocity. Set cmd_vel_topic."
            )
        else:
            self._wiring = ""

    def _repeat_stop(self) -> None:
        if self._stops_left:
            self._stops_left -= 1
            self._send(0, 0, 0)

    def _send(self, forward: float, leftward: float, turning: float) -> None:
        self.velocity = (forward, leftward, turning)
        fields = messages.twist(*self.velocity)
        if self._publisher.msg_type is TwistStamped:
            fields = {"header": messages.header(self._node.now_s, self._frame), "twist": fields}
        send(self._publisher, fields)
