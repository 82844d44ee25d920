"""Turns a set-up into a `ros2 launch` description."""

import difflib
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from launch.actions import DeclareLaunchArgument, OpaqueFunction, RegisterEventHandler, Shutdown
from launch.event_handlers import OnShutdown
from launch_ros.actions import Node

from focal_ros.nodes.startup.environment import configure_dds
from focal_ros.nodes.startup.setups import (
    SETUP_NODES,
    SETUPS,
    load_setup,
    parameter_names,
    write_parameters,
)
from launch import LaunchDescription

_ARGUMENTS = {
    "sim": {
        "view": "Whether to serve the live page on localhost.",
        "scene": "A splat or mesh file, a SOG folder or a world file.",
    },
    "robot": {
        "output": "What moves the robot: none, velocity, nav2 or head. By default it only advises.",
        "image_topic": "The camera's Image or CompressedImage.",
        "source": "Start our own camera node on this device, stream or file.",
    },
    "replay": {
        "bag": "A bag file or folder.",
        "topic": "The camera's topic in the bag, if it has several.",
        "rate": "Recorded seconds per real second.",
        "loop": "Whether to start again at the end.",
    },
}
_OWN = {"config", "namespace", "view"}


def launch_description(setup: str) -> Any:
    """Declare the common arguments; any other parameter may be given too."""
    arguments = {
        "config": "A YAML file, or an example's name, to lay over the shipped parameters.",
        "namespace": "The namespace of the nodes and their topics.",
        **_ARGUMENTS[setup],
    }
    declared = [
        DeclareLaunchArgument(
            name, default_value=SETUPS[setup] if name == "namespace" else "", description=text
        )
        for name, text in arguments.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=_nodes, args=[setup])])


def _nodes(context: Any, setup: str) -> list[Any]:
    given, known = context.launch_configurations, parameter_names()
    typed = {word.partition(":=")[0] for word in context.argv}
    used = parameter_names(SETUP_NODES[setup])
    # An including file's own arguments arrive here too, so only typed near-misses are errors.
    overrides = {
        name: value
        for name, value in given.items()
        if value
        and (
            name in (known if name in typed else used)
            or (name in typed - _OWN and difflib.get_close_matches(name, known, cutoff=0.75))
        )
    }
    view = setup == "sim" and given["view"].lower() in ("true", "1")
    nodes = load_setup(setup, given["config"], overrides, view)
    folder, environment = Path(tempfile.mkdtemp(prefix="focal_ros_")), dict(os.environ)
    configure_dds(environment, simulated=bool(SETUPS[setup]))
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


def _on_exit(event: Any, context: Any) -> Any:
    """End the launch when the bag ends or, with a failing status, when a node fails."""
    if event.returncode and not context.is_shutdown:
        raise RuntimeError(f"{event.process_name} failed; its message is above.")
    return Shutdown() if event.process_name.startswith("player") else None
