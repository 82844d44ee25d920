"""All that is made to go wrong while the fake robot drives."""

import contextlib
import math
import signal
from collections.abc import Callable, Iterator

import numpy as np
from nav_msgs.msg import OccupancyGrid
from std_msgs.msg import Bool, String

from focal_ros.geometry.grid import OccupancyGrid as Grid
from focal_ros.msg import Move
from focal_ros.nodes.ros import LATCHED, QUEUED, send
from focal_ros.nodes.testing.client import Client
from focal_ros.nodes.testing.fake_robot import Edit
from focal_ros.nodes.testing.fault_tests import Fault, FaultTest
from focal_ros.recordings import messages
from focal_ros.recordings.messages import Fields

_STREAMS = {
    "camera": "camera/image_raw",
    "depth": "camera/depth",
    "scan": "scan",
    "odometry": "odom",
    "tf": "/tf",
    "joints": "joint_states",
}
_LATE_S = 5.0


def restamped(fields: Fields, stamp: Callable[[Fields], Fields]) -> Fields:
    """Return a message with each of its stamps changed."""
    if "transforms" in fields:
        return {"transforms": [restamped(each, stamp) for each in fields["transforms"]]}
    return {**fields, "header": {**fields["header"], "stamp": stamp(fields["header"]["stamp"])}}


def off_by(seconds: float) -> Edit:
    """Return the edit that makes a topic come from a computer whose clock is off."""
    return lambda fields: restamped(
        fields, lambda stamp: messages.time(stamp["sec"] + 1e-9 * stamp["nanosec"] + seconds)
    )


def _freeze(topic: str, restamp: bool) -> Fault:
    def fault(trial: FaultTest) -> contextlib.AbstractContextManager[None]:
        last = trial.robot.last[topic]

        def repeat(fields: Fields) -> Fields:
            stamp = fields.get("transforms", [fields])[0]["header"]["stamp"]
            return restamped(last, lambda _: stamp) if restamp else last

        return _edit(topic, repeat)(trial)

    return fault


def _base_at(x: float) -> Edit:
    def edit(fields: Fields) -> Fields:
        base, *others = fields["transforms"]
        place = {**base["transform"], "translation": messages.xyz((x, 0, 0))}
        return {"transforms": [{**base, "transform": place}, *others]}

    return edit


def _setting(**values: object) -> Edit:
    return lambda fields: {**fields, **values}


def _depth_times(factor: float) -> Edit:
    return lambda f: {**f, "data": (f["data"].view(np.float32) * factor).view(np.uint8)}


def _silence(topic: str) -> Fault:
    @contextlib.contextmanager
    def fault(trial: FaultTest) -> Iterator[None]:
        trial.robot.silent.add(topic)
        yield
        trial.robot.silent.remove(topic)

    return fault


def _edit(topic: str, edit: Edit, rival: bool = False) -> Fault:
    @contextlib.contextmanager
    def fault(trial: FaultTest) -> Iterator[None]:
        edits = trial.robot.rivals if rival else trial.robot.edits
        edits[topic] = edit
        yield
        del edits[topic]

    return fault


def _stranger(kind: type, topic: str, fields: Callable[[FaultTest], Fields]) -> Fault:
    """Another node publishes, until the fault is cleared."""

    @contextlib.contextmanager
    def fault(trial: FaultTest) -> Iterator[None]:
        node = trial.ros.node
        publisher = node.create_publisher(kind, topic, LATCHED if kind is OccupancyGrid else QUEUED)
        timer = node.create_timer(0.05, lambda: send(publisher, fields(trial)))
        yield
        node.destroy_timer(timer)
        if kind is OccupancyGrid:  # Only a better map replaces a map.
            send(publisher, free_map("odom"))
            trial.ros.spin(0.2)
        node.destroy_publisher(publisher)

    return fault


def free_map(frame: str) -> Fields:
    """Return a map of the empty room."""
    free = Grid(np.zeros((24, 24), np.int8), 0.5, (-6, -6))
    return messages.occupancy_grid(messages.header(0, frame), free)


def _move(trial: FaultTest) -> Fields:
    header = messages.header(trial.robot.body.time_s, "odom")
    return {"header": header, "id": f"{id(trial.handle)}", "camera_frame": "camera_optical_frame"}


def _jump(seconds: float) -> Fault:
    @contextlib.contextmanager
    def fault(trial: FaultTest) -> Iterator[None]:
        trial.robot.body.time_s += seconds
        yield

    return fault


def _end(node: str, number: int) -> Fault:
    @contextlib.contextmanager
    def fault(trial: FaultTest) -> Iterator[None]:
        trial.processes.children[node].send_signal(number)
        yield
        trial.restart(node)

    return fault


def _deactivate(node: str) -> Fault:
    @contextlib.contextmanager
    def fault(trial: FaultTest) -> Iterator[None]:
        trial.ros.transition(node, "deactivate")
        yield
        trial.ros.transition(node, "activate")
        trial.await_health(node)

    return fault


@contextlib.contextmanager
def _hang(trial: FaultTest) -> Iterator[None]:
    child = trial.processes.children["focal"]
    child.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        child.send_signal(signal.SIGCONT)


@contextlib.contextmanager
def _emergency_stop(trial: FaultTest) -> Iterator[None]:
    send(trial.emergency_stop, {"data": True})
    yield
    send(trial.emergency_stop, {"data": False})


@contextlib.contextmanager
def _two_buttons(trial: FaultTest) -> Iterator[None]:
    with _emergency_stop(trial), _stranger(Bool, "emergency_stop", lambda _: {})(trial):
        yield


@contextlib.contextmanager
def _wrong_button(trial: FaultTest) -> Iterator[None]:
    with Client("button", trial.namespace) as other:  # One process has one type for each topic.
        other.node.create_publisher(String, "emergency_stop", LATCHED)
        yield


@contextlib.contextmanager
def _suspend(trial: FaultTest) -> Iterator[None]:
    trial.processes.children["planner"].send_signal(signal.SIGTSTP)
    with _hang(trial):
        yield


@contextlib.contextmanager
def _cancel(trial: FaultTest) -> Iterator[None]:
    trial.handle.cancel_goal_async()
    yield


@contextlib.contextmanager
def _person(trial: FaultTest) -> Iterator[None]:
    trial.robot.block(trial.robot.simulator.robot.radius_m + 0.05)
    yield
    trial.handle.cancel_goal_async()
    trial.ros.until(trial.answer.done)
    trial.robot.block(None)


FAULTS: dict[str, Fault] = {
    **{f"{name}_silent": _silence(topic) for name, topic in _STREAMS.items()},
    **{f"{name}_late": _edit(topic, off_by(-_LATE_S)) for name, topic in _STREAMS.items()},
    **{f"{name}_early": _edit(topic, off_by(_LATE_S)) for name, topic in _STREAMS.items()},
    **{f"{name}_frozen": _freeze(topic, False) for name, topic in _STREAMS.items()},
    **{f"{name}_stuck": _freeze(_STREAMS[name], True) for name in ("depth", "scan", "tf")},
    **{
        f"{name}_doubled": _edit(topic, off_by(0.01), rival=True)
        for name, topic in _STREAMS.items()
        if name != "tf"
    },
    "tf_doubled": _edit("/tf", _base_at(5), rival=True),
    "camera_garbage": _edit("camera/image_raw", _setting(step=7)),
    "depth_garbage": _edit("camera/depth", _setting(encoding="rgb9")),
    "depth_blind": _edit("camera/depth", _depth_times(0)),
    "depth_in_millimetres": _edit("camera/depth", _depth_times(1000)),
    "scan_garbage": _edit("scan", _setting(angle_increment=math.nan)),
    "scan_blind": _edit("scan", _setting(ranges=np.full(360, np.inf))),
    "scan_out_of_range": _edit("scan", _setting(ranges=np.full(360, 65.0))),
    "odometry_garbage": _edit("odom", _setting(pose={"pose": {"position": {"x": math.nan}}})),
    "tf_garbage": _edit("/tf", _base_at(math.nan)),
    "tf_leap": _edit("/tf", _base_at(1000)),
    "joints_garbage": _edit("joint_states", _setting(position=[math.nan, 0])),
    "joints_leap": _edit("joint_states", _setting(position=[90, 0])),
    "map_garbage": _stranger(OccupancyGrid, "map", lambda _: {"info": {"width": 3}}),
    "map_elsewhere": _stranger(OccupancyGrid, "map", lambda _: free_map("nowhere")),
    "moves_doubled": _stranger(Move, "planner/move", _move),
    "clock_stopped": _silence("/clock"),
    "clock_back": _jump(-30),
    "clock_ahead": _jump(30),
    "clock_doubled": _edit("/clock", _setting(clock={"sec": 5}), rival=True),
    "emergency_stop": _emergency_stop,
    "emergency_stop_doubled": _two_buttons,
    "emergency_stop_garbage": _wrong_button,
    "cancel": _cancel,
    "person": _person,
    "focal_hung": _hang,
    "terminal_suspended": _suspend,
    "focal_deactivated": _deactivate("focal"),
    "planner_deactivated": _deactivate("planner"),
    "planner_sigint": _end("planner", signal.SIGINT),
    "planner_sigterm": _end("planner", signal.SIGTERM),
    "planner_sighup": _end("planner", signal.SIGHUP),
    "focal_sigterm": _end("focal", signal.SIGTERM),
    "focal_killed": _end("focal", signal.SIGKILL),
}
"""`late` and `early` shift the stamps, `frozen` repeats a message, and `stuck` restamps one."""
