"""Runs one search with a camera that another program moves, such as an arm under MoveIt."""

from collections.abc import Callable

import rclpy
from focal_ros.action import FindView
from geometry_msgs.msg import PoseStamped
from rclpy.action import ActionClient
from rclpy.node import Node


def ask(
    node: Node, goal: FindView.Goal, move_camera_to: Callable[[PoseStamped], None]
) -> FindView.Result:
    """`move_camera_to` takes a pose of the optical frame, and returns once it is there."""
    client = ActionClient(node, FindView, "find_view")
    client.wait_for_server()
    while True:
        sent = client.send_goal_async(goal)
        rclpy.spin_until_future_complete(node, sent)
        ended = sent.result().get_result_async()
        rclpy.spin_until_future_complete(node, ended)
        result = ended.result().result
        if result.outcome != FindView.Result.ADVISED:
            return result
        move_camera_to(result.next_view)
        goal = FindView.Goal(resume=True)
