"""The emergency stop on real DDS, with and without rclpy naming each message's publisher."""

import pytest
from support.ros import new_domain

# isort: split
from std_msgs.msg import Bool

from focal_ros.nodes.driving.emergency_stop import EmergencyStop
from focal_ros.nodes.inputs import senders
from focal_ros.nodes.ros import LATCHED, send
from focal_ros.nodes.testing.client import Client


@pytest.mark.parametrize("identified", [True, False], ids=["kilted", "humble"])
def test_only_its_holder_or_a_successor_releases_the_stop(identified, monkeypatch):
    if identified and not senders.IDENTIFIED:
        pytest.skip("this rclpy does not name publishers")
    new_domain()
    monkeypatch.setattr(senders, "IDENTIFIED", identified)
    with Client("planner", "robot") as ros:
        stop = EmergencyStop(ros.node, "stop", lambda _: None)

        def button():
            return ros.node.create_publisher(Bool, "stop", LATCHED)

        def held_after(publisher, pressed):
            send(publisher, {"data": pressed})
            ros.spin(0.3)
            return bool(stop.problem())

        first = button()
        assert held_after(first, True) and not held_after(first, False) and held_after(first, True)
        ros.node.destroy_publisher(first)
        assert "has gone" in stop.problem()
        second = button()
        assert not held_after(second, False)
        third = button()
        assert held_after(third, True) and held_after(second, False)
        assert held_after(third, False) != identified
