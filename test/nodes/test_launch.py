"""Both ways to start a set-up. The `ros2 launch` cases run wherever launch_ros is importable."""

import importlib.util
import os
import signal
import subprocess
import sys

import psutil
import pytest
from support.ros import TEAPOT, Client, client_node, new_domain

ROS2 = [sys.executable, "-c", "import sys, ros2cli.cli; sys.exit(ros2cli.cli.main())"]
HAS_LAUNCH = all(map(importlib.util.find_spec, ("launch_ros", "ros2launch")))
STARTERS = [
    pytest.param([sys.executable, "-m", "focal_ros", "up", "sim"], id="focal up"),
    pytest.param(
        [*ROS2, "launch", "focal_ros", "sim.launch.py"],
        id="ros2 launch",
        marks=pytest.mark.skipif(not HAS_LAUNCH, reason="launch_ros is not importable"),
    ),
]


def start(command, *arguments, **options):
    new_domain()
    return subprocess.Popen(
        [*command, *arguments],
        env={"AMENT_PREFIX_PATH": sys.prefix, **os.environ},
        text=True,
        **options,
    )


@pytest.mark.parametrize("command", STARTERS)
def test_the_set_up_finds_the_teapot_and_leaves_no_process(command, scorer):
    with (
        start(command, "real_time_factor:=2", start_new_session=True) as parent,
        client_node("test", "sim") as parts,
    ):
        try:
            ros = Client(*parts)
            assert [ros.state(name) for name in ("sim", "frost", "focal", "planner")] == [
                "active"
            ] * 4
            assert ros.result(ros.send(target=TEAPOT)[0]).label == "teapot"
        finally:
            children = psutil.Process(parent.pid).children(recursive=True)
            os.killpg(parent.pid, signal.SIGINT)
        assert parent.wait(30) == 0 and not psutil.wait_procs(children, 10)[1]


def test_no_node_outlives_a_killed_command(scorer):
    with start(STARTERS[0].values[0]) as parent, client_node("test", "sim") as parts:
        try:
            assert Client(*parts).state("planner") == "active"
            children = psutil.Process(parent.pid).children()
        finally:
            parent.kill()
    alive = psutil.wait_procs(children, 20)[1]
    assert len(children) == 4 and all(each.status() == psutil.STATUS_ZOMBIE for each in alive)


@pytest.mark.parametrize("command", STARTERS)
@pytest.mark.parametrize(
    ("argument", "words"),
    [
        ("scene:=missing.ply", "missing.ply does not exist"),
        ("max_mves:=3", "Did you mean 'max_moves'"),
    ],
)
def test_a_mistake_ends_the_set_up_with_a_failing_status(command, argument, words, scorer):
    with start(command, argument, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as parent:
        output = parent.communicate(timeout=120)[0]
    assert parent.returncode != 0 and words in output and "Traceback" not in output
