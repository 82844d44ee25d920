"""Real nodes as separate processes, and a client in the test's own."""

import contextlib
import functools
import itertools
import os

import pytest

from focal_ros.nodes.startup.environment import configure_dds, ros_problem

if problem := ros_problem():
    pytest.skip(problem, allow_module_level=True)

from diagnostic_msgs.msg import DiagnosticArray

from focal_ros.nodes.startup.processes import Processes
from focal_ros.nodes.startup.setups import load_setup
from focal_ros.nodes.testing.client import Client
from focal_ros.nodes.testing.fault_tests import FaultTest

TEAPOT = {"point": {"x": 0.1, "y": 0.0, "z": 0.71}}
fault_test = functools.partial(FaultTest, answer_model="")
"""A fake robot sees only grey, so the answering model would only slow its start."""

_DOMAINS = itertools.count(os.getpid())


def new_domain():
    """Take one below those that the demo and the benchmarks take."""
    os.environ["ROS_DOMAIN_ID"] = str(1 + next(_DOMAINS) % 29)
    configure_dds(os.environ, simulated=True)


def diagnosed(ros, words):
    """Wait for a diagnostic that contains `words`, and return its message."""
    reports = ros.collect(DiagnosticArray, "/diagnostics")
    return ros.until(
        lambda: next((r.status[0].message for r in reports if words in r.status[0].message), None),
        30,
    )


@contextlib.contextmanager
def running(nodes, namespace="sim"):
    new_domain()
    with Processes(nodes, namespace) as processes, Client("test", namespace) as ros:
        ros.processes = processes
        for name in nodes:
            ros.state(name)
        yield ros


def simulation(*without, view=False, **overrides):
    nodes = load_setup("sim", overrides=overrides, view=view)
    return running({name: values for name, values in nodes.items() if name not in without})
