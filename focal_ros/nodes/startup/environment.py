"""The DDS environment of a node process, which must be in place before rclpy starts."""

import ctypes
import importlib
import os
import signal
import sys
from collections.abc import MutableMapping

from focal_ros.errors import FocalError
from focal_ros.files import shared_file

SIM_NAMESPACE, REPLAY_NAMESPACE = "sim", "replay"
OPEN_NETWORK = "FOCAL_SIM_ON_NETWORK"
"""Set this variable to 1 to let other hosts see a simulation or a replay."""

SUPERVISED = "FOCAL_SUPERVISED"
"""Set for a node that must not outlive the command that started it."""

_UNDER_NOHUP = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, *([] if _UNDER_NOHUP else [signal.SIGHUP]))
"""Each asks a process to stop the robot and exit. A closed terminal sends SIGHUP."""

_PR_SET_PDEATHSIG = 1
_OLD_PROFILE, _PROFILE = "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"


def end_with_parent() -> None:
    """Have Linux send SIGTERM when a supervising parent dies, even by SIGKILL."""
    if os.environ.get(SUPERVISED):
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


def configure_dds(environment: MutableMapping[str, str], simulated: bool) -> None:
    """Apply our Fast DDS profile unless there is one, and keep a simulation on this host."""
    if not environment.keys() & {_OLD_PROFILE, _PROFILE}:
        before_kilted = environment.get("ROS_DISTRO") in ("humble", "iron", "jazzy")
        variable = _OLD_PROFILE if before_kilted else _PROFILE
        environment[variable] = str(shared_file("config/fastdds.xml"))
    if simulated and environment.get(OPEN_NETWORK) != "1":
        # Sourcing ROS sets the range to SUBNET, so a default would not do.
        environment["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
        environment.update(ROS_STATIC_PEERS="", ROS_DISCOVERY_SERVER="")
        if environment.get("ROS_DISTRO") == "humble":
            environment["ROS_LOCALHOST_ONLY"] = "1"


def ros_problem() -> str:
    """Say why the nodes cannot run in this interpreter; empty if they can."""
    remedies = {
        "rclpy": "Source your ROS install, or run `pip install '.[ros]'` in the checkout",
        "focal_ros.action": (
            "Build with colcon, or install a C++ compiler and `pip install '.[ros]'` again"
        ),
    }
    for module, remedy in remedies.items():
        try:
            importlib.import_module(module)
        except ImportError as error:
            return f"{sys.executable} cannot import {module} ({error}). {remedy}."
    return ""


def require_ros() -> None:
    """Raise unless the nodes can run."""
    if problem := ros_problem():
        raise FocalError(problem)


def interrupt_on_signals() -> None:
    """Raise `KeyboardInterrupt` on the first of `STOP_SIGNALS`, and ignore later ones."""

    def interrupt(*_: object) -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, lambda *_: None)
        raise KeyboardInterrupt

    for number in STOP_SIGNALS:
        signal.signal(number, interrupt)


def private_domain() -> str:
    """Return a DDS domain for a run that nothing else should see, unless the user chose one."""
    return os.environ.get("ROS_DOMAIN_ID") or str(30 + os.getpid() % 70)
