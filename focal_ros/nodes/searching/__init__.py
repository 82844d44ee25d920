"""The `focal` node's parts: its goals, its view of the robot, and its optional outputs."""
