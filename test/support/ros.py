"""Real nodes as separate processes, and a client in the test's own."""

import contextlib
import itertools
import os
import time

import pytest

from focal_ros.nodes.environment import configure_dds, ros_problem

if problem := ros_problem():
    pytest.skip(problem, allow_module_level=True)

from focal_ros.action import FindView
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.srv import SetParameters
from rclpy.action import ActionClient
from rclpy.parameter import Parameter

from focal_ros.nodes.processes import Processes
from focal_ros.nodes.ros import QUEUED, client_node, fill
from focal_ros.nodes.setups import load_setup

TEAPOT = {"point": {"x": 0.1, "y": 0.0, "z": 0.71}}
_DOMAINS = itertools.count(os.getpid())


def new_domain():
    os.environ["ROS_DOMAIN_ID"] = str(20 + next(_DOMAINS) % 80)
    configure_dds(os.environ, simulated=True)


class Client:
    def __init__(self, node, spin_once, processes=None):
        self.node, self.spin_once, self.processes = node, spin_once, processes
        self.action = ActionClient(node, FindView, "find_view")

    def until(self, condition, limit_s=90):
        """The limit only keeps a broken run from hanging."""
        deadline = time.monotonic() + limit_s
        while not (value := condition()):
            assert time.monotonic() < deadline, "the condition never came true"
            self.spin_once()
        return value

    def spin(self, seconds):
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end)

    def collect(self, kind, topic, qos=QUEUED):
        seen = []
        self.node.create_subscription(kind, topic, lambda message: seen.append(message), qos)
        return seen

    def call(self, kind, name, request):
        client = self.node.create_client(kind, name)
        self.until(client.service_is_ready)
        for _ in range(5):  # A reply can be lost while discovery is still one-sided.
            future, end = client.call_async(request), time.monotonic() + 20
            self.until(lambda future=future, end=end: future.done() or time.monotonic() > end)
            if future.done():
                break
        self.node.destroy_client(client)
        return future.result()

    def set(self, node, **values):
        parameters = [
            Parameter(name, value=value).to_parameter_msg() for name, value in values.items()
        ]
        request = SetParameters.Request(parameters=parameters)
        return self.call(SetParameters, f"{node}/set_parameters", request).results[-1]

    def state(self, node):
        return self.call(GetState, f"{node}/get_state", GetState.Request()).current_state.label

    def transition(self, node, label):
        request = fill(ChangeState.Request(), {"transition": {"label": label}})
        return self.call(ChangeState, f"{node}/change_state", request).success

    def send(self, **goal):
        self.until(self.action.server_is_ready)
        feedback = []
        future = self.action.send_goal_async(
            fill(FindView.Goal(), goal), lambda m: feedback.append(m.feedback)
        )
        self.until(future.done)
        return future.result(), feedback

    def result(self, handle):
        future = handle.get_result_async()
        self.until(future.done)
        return future.result().result


@contextlib.contextmanager
def running(nodes, namespace="sim"):
    new_domain()
    with Processes(nodes, namespace) as processes, client_node("test", namespace) as parts:
        client = Client(*parts, processes)
        for name in nodes:
            client.state(name)
        yield client


def simulation(*without, view=False, **overrides):
    nodes = load_setup("sim", overrides=overrides, view=view)
    return running({name: values for name, values in nodes.items() if name not in without})
