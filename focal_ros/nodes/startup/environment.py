"""The DDS environment of a node process, which must be in place before rclpy starts."""

import ctypes
import importlib
import os
import signal
import sys
import threading
import time
from collections.abc import Mapping, MutableMapping
from pathlib import Path

import psutil

from focal_ros.errors import FocalError
from focal_ros.files import shared_file

SIM_NAMESPACE, REPLAY_NAMESPACE = "sim", "replay"
OPEN_NETWORK = "FOCAL_SIM_ON_NETWORK"
"""Set this variable to 1 to let other hosts see a simulation or a replay."""

_UNDER_NOHUP = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, *([] if _UNDER_NOHUP else [signal.SIGHUP]))
"""Each asks a process to stop the robot and exit. A closed terminal sends SIGHUP."""

STOPS_ASKED_S: list[float] = []
"""When such signals came."""

_CLEAN_UP_S, _UNWIND_S = 10.0, 3.0
_PR_SET_PDEATHSIG, _SUPERVISOR = 1, "FOCAL_SUPERVISOR"
_WAYS_OUT = (
    *("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "ROS2_EASY_MODE"),
    *("FASTDDS_BUILTIN_TRANSPORTS", "FASTDDS_ENVIRONMENT_FILE"),
)
_OLD_PROFILE, _PROFILE = "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"


def node_environment(simulated: bool, supervisor: int) -> dict[str, str]:
    """Return the environment for a node that must not outlive the process `supervisor`."""
    environment = {**os.environ, _SUPERVISOR: str(supervisor)}
    configure_dds(environment, simulated)
    return environment


def end_with_parent() -> None:
    """Have Linux send SIGTERM when a supervising parent dies, even by SIGKILL."""
    if supervisor := os.environ.pop(_SUPERVISOR, ""):
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
        if int(supervisor) not in (each.pid for each in psutil.Process().parents()):
            signal.raise_signal(signal.SIGTERM)  # It died while this process was starting.


def configure_dds(environment: MutableMapping[str, str], simulated: bool) -> None:
    """Keep a simulation on this host, and apply our Fast DDS profile unless the user chose."""
    distro = environment.get("ROS_DISTRO")
    if simulated and environment.get(OPEN_NETWORK) != "1":
        # Sourcing ROS sets the range to SUBNET, so a default would not do.
        environment["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
        environment.update({"ROS_LOCALHOST_ONLY": "1"} if distro == "humble" else {})
        for name in _WAYS_OUT:
            environment.pop(name, None)

    variable = _OLD_PROFILE if distro in ("humble", "iron", "jazzy") else _PROFILE
    named = environment.get(_PROFILE) or environment.get(_OLD_PROFILE)
    ours = shared_file("config/fastdds.xml")
    if distro == "humble" and environment.get("ROS_LOCALHOST_ONLY") == "1":
        # Humble confines only the transport that it adds itself, beside those of a profile.
        if not named or Path(named).resolve() == ours.resolve():
            environment[variable] = str(shared_file("config/fastdds_loopback.xml"))
    elif not named and not _chooses_transports(environment):
        environment[variable] = str(ours)


def _chooses_transports(environment: Mapping[str, str]) -> bool:
    """Whether the user asks for built-in transports, which our profile would turn off."""
    return bool(
        environment.get("FASTDDS_BUILTIN_TRANSPORTS")
        or environment.get("ROS2_EASY_MODE")
        or "TCP" in environment.get("ROS_DISCOVERY_SERVER", "")
    )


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
    """Raise `KeyboardInterrupt` on any of `STOP_SIGNALS`, but leave a clean-up time to finish."""

    def interrupt(*_: object) -> None:
        if not STOPS_ASKED_S or time.monotonic() - STOPS_ASKED_S[-1] > _CLEAN_UP_S:
            STOPS_ASKED_S.append(time.monotonic())
            raise KeyboardInterrupt

    for number in STOP_SIGNALS:
        signal.signal(number, interrupt)


def exit_soon_after_signals() -> None:
    """Until `defer_signals`, end the process within seconds of a signal, whatever it is doing.

    A library that is loading may swallow the `KeyboardInterrupt`, or stay long in native code.
    """
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    signal.set_wakeup_fd(writing)

    def watch() -> None:
        os.read(reading, 1)
        time.sleep(_UNWIND_S)
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()


def defer_signals() -> None:
    """From now on only note signals in `STOPS_ASKED_S`, so that a robot can be stopped first."""
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: STOPS_ASKED_S.append(time.monotonic()))
    signal.set_wakeup_fd(-1)


def private_domain() -> str:
    """Return a DDS domain for a run that nothing else should see, unless the user chose one."""
    return os.environ.get("ROS_DOMAIN_ID") or str(30 + os.getpid() % 70)
