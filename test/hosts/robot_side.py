"""The robot's half of the two-host test. It prints what it saw as JSON."""

import json
import subprocess
import sys
import time

from focal_ros.geometry.robot import RobotConfig
from focal_ros.nodes.testing.client import Client
from focal_ros.nodes.testing.fake_robot import FakeRobot, Hardware, velocity_of

desktop, *command = sys.argv[1:]
AHEAD = {"header": {"frame_id": "base_link"}, "point": {"x": 2.0, "z": 0.4}}


def cable(state):
    subprocess.run(["ip", "-n", desktop, "link", "set", "cable", state], check=True)


def drive_off():
    """A goal that is sent while the hosts are still finding each other ends, and says why."""
    for _ in range(5):
        answer = ros.send(target=AHEAD, preempt=True)[0].get_result_async()
        ros.until(lambda answer=answer: robot.body.velocity[0] > 0.1 or answer.done())
        if not answer.done():
            return answer
    sys.exit(answer.result().result.message)


robot = FakeRobot("robot", RobotConfig(pan_tilt=False), Hardware(own_clock=False))
robot.silent |= {"camera/image_raw", "camera/camera_info"}
with robot, subprocess.Popen(command) as nodes, Client("operator", "robot") as ros:
    try:
        ros.until(lambda: ros.state("focal") == ros.state("planner") == "active")
        answer = drive_off()
        readers = {
            topic: sorted(
                each.node_name for each in ros.node.get_subscriptions_info_by_topic(topic)
            )
            for topic in ("/robot/camera/image_raw", "/robot/camera/image_raw/compressed")
        }
        cable("down")
        cut_s = time.monotonic()
        ros.until(lambda: not robot.velocity.any(), what="the stop")
        stopped_s = next(
            at for at, sent in robot.commands if at > cut_s and not velocity_of(sent).any()
        )
        ros.spin(3)
        cable("up")
        lost = ros.until(answer.result, what="the lost goal's result").result
        ros.spin(1)
        resumed = any(velocity_of(sent).any() for at, sent in robot.commands if at > stopped_s)
        before_m = robot.body.travel_m
        drive_off()
        ros.until(lambda: robot.body.travel_m > before_m + 0.2)
    finally:
        nodes.terminate()
print(
    json.dumps(
        {"readers": readers, "stop_s": stopped_s - cut_s, "lost": lost.outcome, "resumed": resumed}
    )
)
