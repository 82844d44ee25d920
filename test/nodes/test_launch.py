"""Both ways to start a set-up. The `ros2 launch` cases run wherever launch_ros is importable."""

import importlib.util
import os
import signal
import subprocess
import sys

import psutil
import pytest
from support.ros import TEAPOT, Client, diagnosed, new_domain

# isort: split
from focal_ros.msg import ViewScore
from rosgraph_msgs.msg import Clock

from focal_ros.files import write_image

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
        Client("test", "sim") as ros,
    ):
        try:
            assert [ros.state(name) for name in ("sim", "frost", "focal", "planner")] == [
                "active"
            ] * 4
            assert ros.result(ros.send(target=TEAPOT)[0]).label == "teapot"
        finally:
            children = psutil.Process(parent.pid).children(recursive=True)
            os.killpg(parent.pid, signal.SIGINT)
        assert parent.wait(30) == 0 and not psutil.wait_procs(children, 10)[1]


def for_setup(command, name):
    return [*command[:-1], command[-1].replace("sim", name)]


@pytest.mark.parametrize("command", STARTERS)
def test_a_replay_scores_the_bag_on_its_clock_moves_nothing_and_ends(command, data, scorer):
    bag = f"bag:={data / 'bags/svo_posed.bag'}"
    with (
        start(for_setup(command, "replay"), bag, "rate:=0.3") as parent,
        Client("test", "replay") as ros,
    ):
        try:
            scores, ticks = ros.collect(ViewScore, "focal/score"), ros.collect(Clock, "/clock")
            ros.until(lambda: len(scores) > 2 and ticks)
            names = {name for name, _ in ros.node.get_topic_names_and_types()}
            ros.until(lambda: parent.poll() is not None)
        finally:
            parent.terminate()
    assert parent.returncode == 0 and abs(ticks[-1].clock.sec - scores[-1].header.stamp.sec) < 3
    outside = {name for name in names if not name.startswith("/replay/")}
    assert outside <= {"/clock", "/diagnostics", "/rosout", "/parameter_events"}
    assert not any("cmd_vel" in name or "planner" in name for name in names)


@pytest.mark.parametrize("command", STARTERS)
def test_the_robot_set_up_scores_a_camera_and_only_advises(command, things, tmp_path, scorer):
    write_image(tmp_path / "0.png", things["banana"])
    arguments = (f"source:={tmp_path}", "transport:=compressed")
    with (
        start(for_setup(command, "robot"), *arguments, start_new_session=True) as parent,
        Client("test", "") as ros,
    ):
        try:
            assert ros.until(ros.collect(ViewScore, "focal/score").copy)[0].labels[0] == "banana"
            assert "'odom' and 'base_link'" in diagnosed(ros, "TF does not connect")
            assert not ros.node.count_publishers("/cmd_vel")
        finally:
            os.killpg(parent.pid, signal.SIGINT)
    assert parent.returncode == 0


def test_no_node_outlives_a_killed_command(scorer):
    with start(STARTERS[0].values[0]) as parent, Client("test", "sim") as ros:
        try:
            assert ros.state("planner") == "active"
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
