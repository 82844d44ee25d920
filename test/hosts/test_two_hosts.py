"""The camera and the planner on one host and `focal` on another, started as the docs say."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from support.hosts import on, two_hosts

from focal_ros.files import write_image
from focal_ros.nodes.startup.environment import ros_problem

PAGE = Path(__file__).parents[2] / "docs/machines.md"


@pytest.mark.skipif(bool(ros_problem()), reason="needs ROS")
def test_a_cut_link_stops_the_robot_and_a_new_goal_works_afterwards(tmp_path, scorer):
    from focal_ros.nodes.testing.fake_robot import nearly_grey

    for number in range(13):
        write_image(tmp_path / f"{number:02}.png", nearly_grey(480, 640, number))
    # The limit is wider than the default only so that a busy machine causes no stop of its own.
    common = ["--namespace", "robot", "tf_topic:=tf", "stale_s:=1.5", "sure_confidence:=1.0"]
    on_robot, on_desktop = (
        [sys.executable, "-m", "focal_ros", *shlex.split(line, comments=True), *common]
        for line in re.findall("^focal (up robot .*)", PAGE.read_text(), re.MULTILINE)
    )
    camera = [f"source:={tmp_path}", "frame_id:=camera_optical_frame", "fov_deg:=65", "rate_hz:=10"]
    environment = {**os.environ, "ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"}
    script = [sys.executable, Path(__file__).with_name("robot_side.py")]
    with (
        two_hosts() as (robot, desktop),
        subprocess.Popen(on(desktop, *on_desktop), env=environment) as remote,
    ):
        try:
            command = on(robot, *script, desktop, *on_robot, *camera)
            seen = json.loads(subprocess.check_output(command, env=environment, timeout=240))
        finally:
            remote.terminate()
    raw, compressed = seen["readers"].values()
    assert not raw and compressed == ["focal", "frost"]
    assert seen["lost"] in ("no_input", "motion_failed") and not seen["resumed"]
