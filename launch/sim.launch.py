"""The simulated robot. Any parameter is an argument: `scene:=lab.ply frost.hold_frames:=5`."""

from focal_ros.nodes.startup.launching import launch_description


def generate_launch_description():  # noqa: ANN201
    """Start the nodes of `config/sim.yaml`."""
    return launch_description("sim", namespace="sim")
