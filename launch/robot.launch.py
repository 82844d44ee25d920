"""A real robot. Any parameter is an argument: `config:=turtlebot4 output:=nav2`."""

from focal_ros.nodes.startup.launching import launch_description


def generate_launch_description():  # noqa: ANN201
    """Start the nodes of `config/robot.yaml`."""
    return launch_description("robot", namespace="")
