"""Tells which publisher a message came from.

rclpy remaps a name to subscribe, to publish and to list a topic's ends, so these take it as it was
given: a resolved name would be remapped twice. Only `count_publishers` takes a resolved one.
"""

import dataclasses
import math
import time
from collections.abc import Callable
from typing import TypeVar

import rclpy.subscription
from rclpy.node import Node

M = TypeVar("M")

IDENTIFIED = "publisher_gid" in getattr(
    getattr(rclpy.subscription, "MessageInfo", None), "__annotations__", ()
)
"""Whether rclpy names each message's publisher. Humble's and Jazzy's do not."""

_REMEMBERED_S = 2.0


@dataclasses.dataclass(frozen=True)
class Sender:
    """A message's origin."""

    id: bytes | None
    """None if the topic has several publishers and rclpy does not say which it was."""

    sent_s: float | None = None
    """By the publisher's clock, if rclpy says."""


def publishers(node: Node, topic: str) -> dict[bytes, str]:
    """Return the node name of each publisher of a topic, by its id."""
    names = {}
    for each in node.get_publishers_info_by_topic(topic):
        sender, name = bytes(each.endpoint_gid), each.node_name
        known = name != "_NODE_NAME_UNKNOWN_"  # DDS finds a publisher before ROS finds its node.
        names[sender] = f"{each.node_namespace.rstrip('/')}/{name}" if known else sender.hex()
    return names


def with_sender(
    node: Node, topic: str, callback: Callable[[M, Sender], None]
) -> Callable[..., None]:
    """Wrap a callback for a subscription to `topic`."""

    def identified(message: M, info: "rclpy.subscription.MessageInfo") -> None:
        gid = info["publisher_gid"]
        callback(message, Sender(gid and gid["data"], info["source_timestamp"] * 1e-9))

    def inferred(message: M) -> None:
        only, *others = publishers(node, topic) or [b""]
        callback(message, Sender(None if others else only))

    return identified if IDENTIFIED else inferred


class Rivals:
    """Notices two publishers that take turns. A driver that restarts is not two."""

    def __init__(self) -> None:
        self._heard_s: dict[bytes, float] = {}
        self._last: bytes | None = None
        self._until_s = -math.inf

    def hear(self, sender: Sender) -> bool:
        """Note a message, and tell whether there have lately been two."""
        now_s = time.monotonic()
        self._heard_s = {k: at for k, at in self._heard_s.items() if now_s - at < _REMEMBERED_S}
        if sender.id is None or (sender.id != self._last and sender.id in self._heard_s):
            self._until_s = now_s + _REMEMBERED_S
        self._heard_s[sender.id or b""], self._last = now_s, sender.id
        return now_s < self._until_s
