"""Runs a set-up's nodes as child processes, without `ros2 launch`."""

import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from focal_ros.errors import FocalError
from focal_ros.nodes.startup.environment import node_environment, require_ros
from focal_ros.nodes.startup.setups import Parameters, write_parameters

_GRACE_S = 8.0


class NodeFailed(FocalError):
    """A node has exited; it has printed the reason itself."""


class Processes(contextlib.ExitStack):
    """Starts the nodes on entry, and stops them on exit, the planner first."""

    def __init__(self, nodes: Parameters, namespace: str, isolated: bool = True) -> None:
        super().__init__()
        self._nodes, self._namespace, self._isolated = nodes, namespace, isolated
        self.children: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> "Processes":
        require_ros()
        self._folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="focal_ros_")))
        self.callback(self._stop)
        for node in self._nodes:
            self.start(node)
        return self

    def start(self, node: str, stderr: int | None = None) -> None:
        """Start one node, or start it again once it has exited."""
        arguments = [
            *("-r", f"__ns:=/{self._namespace.strip('/')}"),
            *("--params-file", str(write_parameters(self._folder, node, self._nodes[node]))),
        ]
        self.children[node] = subprocess.Popen(
            [sys.executable, "-m", "focal_ros.nodes", node, "--ros-args", *arguments],
            env=node_environment(self._isolated, supervisor=os.getpid()),
            stdin=subprocess.DEVNULL,
            stdout=sys.__stderr__,
            stderr=stderr,
        )

    @property
    def played_out(self) -> bool:
        """Whether a player has come to the end of its bag."""
        return "player" in self.children and self.children["player"].poll() == 0

    def check(self) -> None:
        """Raise if a node has exited before its time."""
        for node, child in self.children.items():
            if child.poll() is not None and not self.played_out:
                raise NodeFailed(f"The {node} node has exited with status {child.returncode}.")

    def _stop(self) -> None:
        for node in sorted(self.children, key=lambda node: node != "planner"):
            self.children[node].terminate()
        for child in self.children.values():
            try:
                child.wait(_GRACE_S)
            except subprocess.TimeoutExpired:
                child.kill()
                child.wait()
