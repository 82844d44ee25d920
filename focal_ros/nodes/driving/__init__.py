"""The `planner` node's parts: what it listens to, and how it moves and stops the robot."""
