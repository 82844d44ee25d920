"""ROS remaps a name once, even if its new name has a rule of its own."""

import pytest
from support.ros import new_domain

# isort: split
import rclpy
from geometry_msgs.msg import TwistStamped
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import Image
from std_msgs.msg import Bool

from focal_ros.nodes.base import BaseNode
from focal_ros.nodes.driving.emergency_stop import EmergencyStop
from focal_ros.nodes.driving.wheels import Wheels
from focal_ros.nodes.inputs.images import ImageSubscriber
from focal_ros.nodes.ros import LATCHED, send
from focal_ros.nodes.testing.client import Client


@pytest.fixture
def ros():
    """A client whose `planner` remaps each name into /once, and that one into /twice."""
    new_domain()
    rules = ["--ros-args"]
    for name in ("stop", "cmd_vel", "image"):
        rules += ["-r", f"{name}:=/once/{name}", "-r", f"/once/{name}:=/twice/{name}"]
    rclpy.init(args=rules, signal_handler_options=SignalHandlerOptions.NO)
    planner, executor = BaseNode("planner"), SingleThreadedExecutor()
    executor.add_node(planner)
    with Client("test", "once", lambda: executor.spin_once(0)) as client:
        client.callback(rclpy.try_shutdown)
        client.callback(planner.destroy_node)
        client.callback(executor.shutdown)
        client.planner = planner
        yield client


def test_the_emergency_stop_knows_its_publishers(ros):
    stop = EmergencyStop(ros.planner, "stop", lambda _: None)
    send(ros.node.create_publisher(Bool, "stop", LATCHED), {"data": True})
    ros.until(lambda: "/once/stop is engaged by /once/test" in stop.problem(), 15)


def test_the_wheels_take_the_type_of_their_own_base(ros):
    wheels, heard = Wheels(ros.planner), ros.collect(TwistStamped, "cmd_vel")
    ros.until(lambda: not wheels.doubt(), 15)
    wheels.inspect_wiring()
    ros.until(lambda: wheels.command(0.1, 0, 0) or heard, 15)
    assert heard[0].twist.linear.x == 0.1


def test_images_arrive(ros):
    images = ImageSubscriber(ros.planner, "image", "compressed")
    camera = ros.node.create_publisher(Image, "image", 1)
    ros.until(lambda: send(camera, {"width": 3}) or images.recent, 15)
    assert images.published and images.topic == "/once/image"
