"""What our Fast DDS profiles let through, between two hosts."""

import os
import subprocess
import sys

import pytest
from support.hosts import on, two_hosts

from focal_ros.files import shared_file
from focal_ros.nodes.startup.environment import ros_problem

LOOK = """
import sys, time, rclpy
rclpy.init()
node, end = rclpy.create_node('looker'), time.monotonic() + float(sys.argv[1])
while 'shown' not in node.get_node_names() and time.monotonic() < end:
    time.sleep(0.05)
print('shown' in node.get_node_names())
"""
SHOW = """
import subprocess, sys, rclpy
rclpy.init()
node = rclpy.create_node('shown')
subprocess.run([sys.executable, '-c', sys.argv[1], '30'])
sys.stdin.read()
"""


@pytest.mark.skipif(bool(ros_problem()), reason="needs ROS")
@pytest.mark.parametrize(("profile", "seen"), [("fastdds", True), ("fastdds_loopback", False)])
def test_only_the_loopback_profile_hides_a_node_from_another_host(profile, seen):
    """Discovery is left open, as on Humble, so the profile alone must do it."""
    plain = {name: value for name, value in os.environ.items() if "_PROFILES_FILE" not in name}
    plain["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "SUBNET"
    ours = {**plain, "FASTDDS_DEFAULT_PROFILES_FILE": str(shared_file(f"config/{profile}.xml"))}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        two_hosts() as (robot, other),
        subprocess.Popen(on(robot, sys.executable, "-c", SHOW, LOOK), env=ours, **pipes) as node,
    ):
        assert node.stdout.readline() == "True\n"  # From the same host.
        look = on(other, sys.executable, "-c", LOOK, 30 if seen else 4)
        assert subprocess.check_output(look, env=plain, text=True) == f"{seen}\n"
