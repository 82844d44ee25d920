"""A bag through the live nodes. Any parameter is an argument: `bag:=run.mcap loop:=true`."""

from focal_ros.nodes.startup.launching import launch_description


def generate_launch_description():  # noqa: ANN201
    """Start the nodes of `config/replay.yaml`."""
    return launch_description("replay", namespace="replay")
