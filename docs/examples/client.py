"""Asks the simulated robot what is behind the box."""

import rclpy
from focal_ros.action import FindView
from rclpy.action import ActionClient

rclpy.init()
client = ActionClient(node := rclpy.create_node("asker"), FindView, "/sim/find_view")
assert client.wait_for_server(timeout_sec=60), "start `focal up sim` first"
goal = FindView.Goal()
goal.target.point.x, goal.target.point.z = 0.1, 0.71
rclpy.spin_until_future_complete(node, sent := client.send_goal_async(goal))
rclpy.spin_until_future_complete(node, done := sent.result().get_result_async())
print(done.result().result.outcome, done.result().result.label)
