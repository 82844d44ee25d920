"""Turns a set-up into a `ros2 launch` description."""

import difflib
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from launch.actions import DeclareLaunchArgument, OpaqueFunction, RegisterEventHandler
from launch.event_handlers import OnShutdown
from launch_ros.actions import Node

from focal_ros.nodes.environment import SIM_NAMESPACE, configure_dds
from focal_ros.nodes.setups import load_setup, parameter_names, write_parameters
from launch import LaunchDescription

_ARGUMENTS = {
    "config": ("", "A YAML file whose parameters go over the shipped ones."),
    "namespace": (SIM_NAMESPACE, "The namespace of the nodes and their topics."),
    "view": ("false", "Serve the live page on localhost."),
    "scene": ("", "A splat or mesh file, a SOG folder or a world file."),
}


def launch_description(setup: str) -> Any:
    """Declare the common arguments; any other parameter may be given too."""
    declared = [
        DeclareLaunchArgument(name, default_value=value, description=text)
        for name, (value, text) in _ARGUMENTS.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=_nodes, args=[setup])])


def _nodes(context: Any, setup: str) -> list[Any]:
    given, known = context.launch_configurations, parameter_names()
    typed = {word.partition(":=")[0] for word in context.argv}
    # An including file's own arguments arrive here too, so only typed near-misses are errors.
    overrides = {
        name: value
        for name, value in given.items()
        if value
        and (
            name in known
            or (
                name in typed - _ARGUMENTS.keys()
                and difflib.get_close_matches(name, known, cutoff=0.75)
            )
        )
    }
    nodes = load_setup(setup, given["config"], overrides, given["view"].lower() in ("true", "1"))
    folder, environment = Path(tempfile.mkdtemp(prefix="focal_ros_")), dict(os.environ)
    configure_dds(environment, simulated=True)
    tidy = RegisterEventHandler(
        OnShutdown(on_shutdown=lambda *_: shutil.rmtree(folder, ignore_errors=True))
    )
    return [tidy] + [
        Node(
            package="focal_ros",
            executable=node,
            namespace=given["namespace"],
            parameters=[str(write_parameters(folder, node, values))],
            env=environment,
            output="screen",
            on_exit=_on_exit,
        )
        for node, values in nodes.items()
    ]


def _on_exit(event: Any, context: Any) -> None:
    """End the launch, with a failing status, when a node fails."""
    if event.returncode and not context.is_shutdown:
        raise RuntimeError(f"{event.process_name} failed; its message is above.")
