"""Both ways to start a set-up. The `ros2 launch` cases run wherever ROS has that command."""

import importlib.util
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from support.ros import TEAPOT, Client, diagnosed, new_domain

# isort: split
from focal_ros.msg import ViewScore
from rosgraph_msgs.msg import Clock

from focal_ros.files import write_image
from focal_ros.nodes.startup.setups import SETUPS

ROOT = Path(__file__).parents[2]
needs_launch = pytest.mark.skipif(
    not (shutil.which("ros2") and importlib.util.find_spec("ros2launch")),
    reason="needs a sourced ROS with `ros2 launch`",
)
STARTERS = [
    pytest.param([sys.executable, "-m", "focal_ros", "up", "sim"], id="focal up"),
    pytest.param(
        ["ros2", "launch", "focal_ros", "sim.launch.py"], id="ros2 launch", marks=needs_launch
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
        start(for_setup(command, "replay"), bag, "rate:=0.05") as parent,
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


PLANNER_ALONE = ("focal.enabled:=false", "frost.enabled:=false")


def all_end(processes):
    alive = psutil.wait_procs(processes, 20)[1]
    return processes and all(each.status() == psutil.STATUS_ZOMBIE for each in alive)


@pytest.mark.parametrize("command", STARTERS)
@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGTERM, signal.SIGKILL])
def test_no_node_outlives_the_command(command, number):
    with start(for_setup(command, "robot"), *PLANNER_ALONE) as parent, Client("test", "") as ros:
        try:
            assert ros.state("planner") == "active"
            children = psutil.Process(parent.pid).children()
        finally:
            parent.send_signal(number)
    assert all_end(children)
    assert parent.returncode == 0 or number == signal.SIGKILL or command[0] == "ros2"


def test_no_node_outlives_a_command_that_dies_as_it_starts_them():
    with start(for_setup(STARTERS[0].values[0], "robot"), *PLANNER_ALONE) as parent:
        while not (children := psutil.Process(parent.pid).children()):
            assert parent.poll() is None
        parent.kill()
    assert all_end(children)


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


@pytest.mark.parametrize("name", ["sim", "robot", "replay"])
def test_a_launch_file_needs_only_launch_and_the_standard_library(name):
    """`-I -S` leaves Python with no installed package, as the system's has none of ours."""
    code = """
import pathlib, re, runpy, sys
from unittest.mock import MagicMock
root, file = sys.argv[1:]
sys.path.append(root)
source = pathlib.Path(root, 'focal_ros/nodes/startup/launching.py').read_text()
for module in re.findall(r'^from (launch\\S*) import', source, re.MULTILINE):
    sys.modules[module] = MagicMock(IncludeLaunchDescription=type('Include', (), {}))
runpy.run_path(file)['generate_launch_description']()
assert not re.search(r'^ +(import|from \\S+ import) ', source, re.MULTILINE), 'a late import'
for call in sys.modules['launch.actions'].DeclareLaunchArgument.mock_calls:
    if call.args == ('namespace',):
        print(call.kwargs['default_value'])
"""
    command = [sys.executable, "-I", "-S", "-c", code, ROOT, ROOT / f"launch/{name}.launch.py"]
    assert subprocess.check_output(command, text=True) == f"{SETUPS[name]}\n"


def test_of_an_including_files_arguments_only_those_that_name_a_node_are_taken(tmp_path):
    theirs = {"model": "burger", "max_speed": "2", "camera.fps": "30", "planner.radius_m": "0.3"}
    ours = {"config": "", "use_sim_time": "true", "depth_topic": '""', "output": ""}
    request = {"setup": "robot", "namespace": "/", "folder": str(tmp_path), "ours": list(ours)}
    reply = subprocess.run(
        [sys.executable, "-m", "focal_ros.nodes.startup.resolve_launch"],
        input=json.dumps({**request, "arguments": theirs | ours}),
        capture_output=True,
        text=True,
    )
    file = Path(json.loads(reply.stdout)[0]["planner"])
    planner = json.loads(file.read_text())["/**"]["ros__parameters"]
    wanted = {
        "max_speed": 0.2,
        "radius_m": 0.3,
        "use_sim_time": True,
        "depth_topic": "",
        "output": "none",
    }
    assert wanted.items() <= planner.items() and "write NODE.max_speed" in reply.stderr


@needs_launch
def test_an_included_robot_takes_its_pushed_namespace_and_what_it_is_passed(tmp_path):
    (tmp_path / "fleet.yaml").write_text(
        "/fleet/big/planner: {ros__parameters: {radius_m: 0.45}}\n"
        "/big/planner: {ros__parameters: {radius_m: 0.15, output: velocity}}\n"
    )
    (tmp_path / "mine.launch.xml").write_text(f"""
<launch>
  <arg name="model"/>
  <arg name="max_turn_rate" default="3.0"/>
  <group>
    <push-ros-namespace namespace="fleet"/>
    <include file="$(find-pkg-share focal_ros)/launch/robot.launch.py">
      <arg name="namespace" value="big"/>
      <arg name="config" value="{tmp_path}/fleet.yaml"/>
      <arg name="max_speed" value="0.05"/>
    </include>
  </group>
</launch>""")
    command = [
        "ros2",
        "launch",
        tmp_path / "mine.launch.xml",
        "model:=burger",
        "use_sim_time:=true",
    ]
    with start(command, *PLANNER_ALONE) as parent, Client("test", "fleet/big") as ros:
        try:
            assert ros.state("planner") == "active"
            (planner,) = psutil.Process(parent.pid).children()
            words = planner.cmdline()
            values = json.loads(Path(words[words.index("--params-file") + 1]).read_text())
        finally:
            parent.terminate()
    wanted = {
        "radius_m": 0.45,
        "output": "none",
        "max_speed": 0.05,
        "max_turn_rate": 0.8,
        "use_sim_time": True,
    }
    assert wanted.items() <= values["/**"]["ros__parameters"].items()
