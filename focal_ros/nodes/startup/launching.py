"""Turns a set-up into a `ros2 launch` description.

`ros2 launch` runs under the system's Python, so this imports only launch and the standard
library. `resolve_launch` does the rest, under the nodes' Python.
"""

import inspect
import json
import shutil
import subprocess
import tempfile

from launch.actions import (
    DeclareLaunchArgument,
    GroupAction,
    IncludeLaunchDescription,
    LogInfo,
    OpaqueFunction,
    RegisterEventHandler,
    Shutdown,
)
from launch.event_handlers import OnShutdown
from launch.events.process import ProcessExited
from launch.utilities import normalize_to_list_of_substitutions, perform_substitutions
from launch_ros.actions import Node
from launch_ros.substitutions import ExecutableInPackage
from launch_ros.utilities import prefix_namespace

from launch import Action, LaunchContext, LaunchDescription, SomeSubstitutionsType

_COMMON = {
    "config": "A YAML file, or an example's name, to lay over the shipped parameters.",
    "namespace": "The namespace of the nodes and their topics.",
}
_ARGUMENTS = {
    "sim": {
        "view": "Whether to serve the live page on localhost.",
        "scene": "A splat or mesh file, a SOG folder or a world file.",
    },
    "robot": {
        "output": "What moves the robot: none, velocity, nav2 or head. By default it only advises.",
        "image_topic": "The camera's Image or CompressedImage.",
        "source": "Start our own camera node on this device, stream or file.",
        "use_sim_time": "Whether to follow /clock, as for a robot in Gazebo.",
    },
    "replay": {
        "bag": "A bag file or folder.",
        "topic": "The camera's topic in the bag, if it has several.",
        "rate": "Recorded seconds per real second.",
        "loop": "Whether to start again at the end.",
    },
}


def launch_description(setup: str, namespace: str) -> LaunchDescription:
    """Declare the common arguments; any other parameter may be given too."""
    declared = [
        DeclareLaunchArgument(
            name, default_value=namespace if name == "namespace" else "", description=text
        )
        for name, text in (_COMMON | _ARGUMENTS[setup]).items()
    ]
    nodes = OpaqueFunction(function=_nodes, args=[setup, _passed_names()])
    return LaunchDescription([GroupAction([*declared, nodes])])  # Our defaults stay in the group.


def _passed_names() -> list[SomeSubstitutionsType]:
    """List the arguments of the include that is loading us; `ros2 launch` is one too.

    The context mixes them with every including file's own, so only the include itself knows.
    """
    for caller in inspect.stack(0):
        if isinstance(include := caller.frame.f_locals.get("self"), IncludeLaunchDescription):
            return [name for name, _ in include.launch_arguments]
    return []


def _nodes(context: LaunchContext, setup: str, passed: list[SomeSubstitutionsType]) -> list[Action]:
    given = context.launch_configurations
    namespace = "/" + prefix_namespace(given.get("ros_namespace"), given["namespace"]).lstrip("/")
    names = [perform_substitutions(context, normalize_to_list_of_substitutions(n)) for n in passed]
    program = ExecutableInPackage("resolve_launch", "focal_ros").perform(context)
    request = {
        "setup": setup,
        "namespace": namespace,
        "arguments": {name: value for name, value in given.items() if isinstance(value, str)},
        "ours": [*names, *_ARGUMENTS[setup]],
        "folder": (folder := tempfile.mkdtemp(prefix="focal_ros_")),
    }
    reply = subprocess.run([program], input=json.dumps(request), capture_output=True, text=True)
    if reply.returncode:
        shutil.rmtree(folder)
        raise RuntimeError(reply.stderr.strip())
    files, environment = json.loads(reply.stdout)
    return [
        *(LogInfo(msg=line) for line in reply.stderr.splitlines()),
        RegisterEventHandler(
            OnShutdown(on_shutdown=lambda *_: shutil.rmtree(folder, ignore_errors=True))
        ),
        *(
            Node(
                package="focal_ros",
                executable=node,
                namespace=namespace,
                parameters=[file],
                env=environment,
                output="screen",
                on_exit=_on_exit,
            )
            for node, file in files.items()
        ),
    ]


def _on_exit(event: ProcessExited, context: LaunchContext) -> Action | None:
    """End the launch when the bag ends or, with a failing status, when a node fails."""
    if event.returncode and not context.is_shutdown:
        raise RuntimeError(f"{event.process_name} failed; its message is above.")
    return Shutdown() if event.process_name.startswith("player") else None
