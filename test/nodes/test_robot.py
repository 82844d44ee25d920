"""The robot set-up's outputs and limits, on stand-in hardware."""

import dataclasses

import numpy as np
import pytest
from support.ros import diagnosed, new_domain

# isort: split
from geometry_msgs.msg import PoseStamped

from focal_ros.geometry.poses import from_quat
from focal_ros.nodes.ros import LATCHED
from focal_ros.nodes.testing.fake_robot import Hardware
from focal_ros.nodes.testing.fault_tests import FaultTest
from focal_ros.recordings import messages


@pytest.fixture(autouse=True)
def domain(scorer):
    new_domain()


def test_by_default_it_only_advises_and_two_robots_keep_apart():
    plain = Hardware(own_clock=False)
    with (
        FaultTest(
            "a", hardware=dataclasses.replace(plain, calibrated=False), output="none", stale_s=1.0
        ) as a,
        FaultTest("b", hardware=plain, stale_s=1.0) as b,
    ):
        b.drive_off()
        a.send()
        result = a.ros.result(a.handle)
        assert (result.outcome, result.moves) == ("advised", 0) and "output" in result.message
        pose = result.next_view.pose
        values = messages.read_pose(pose.position, pose.orientation)
        T = from_quat(values[:3], values[3:])
        towards = (2, 0, 0.4) - T[:3, 3]
        assert T[:3, 2] @ towards > 0.999 * np.linalg.norm(towards)
        assert (
            a.ros.until(a.ros.collect(PoseStamped, "focal/next_view", LATCHED).copy)[0].pose == pose
        )
        assert not a.ros.node.count_publishers("/a/cmd_vel") and not a.robot.body.place.any()


def test_a_base_of_the_other_type_is_reported_and_gets_nothing():
    with FaultTest("robot", hardware=Hardware(stamped=True), stale_s=1.0) as trial:
        assert "fake_robot takes TwistStamped on /robot/cmd_vel" in diagnosed(
            trial.ros, "TwistStamped"
        )
        trial.send()
        assert "cmd_vel_stamped to true" in trial.ros.result(trial.handle).message


def test_the_head_alone_turns_to_the_target():
    with FaultTest(
        "robot", "pan_tilt", output="head", trajectory_topic="joint_trajectory", stale_s=1.0
    ) as trial:
        trial.send(
            target={"header": {"frame_id": "base_link"}, "point": {"x": 1, "y": 1.5, "z": 0.9}}
        )
        assert trial.ros.result(trial.handle).moves == 1
        np.testing.assert_allclose(trial.robot.body.head, (0.983, -0.271), atol=0.03)
        assert not trial.ros.node.count_publishers("/robot/cmd_vel")


def test_depth_alone_guards_the_way_and_the_robot_stays_within_its_range():
    trial = FaultTest(
        "robot",
        hardware=Hardware(range_sensor="camera/depth"),
        pan_tilt=True,
        max_distance_m=0.6,
        max_speed=0.4,
        max_moves=3,
        stale_s=1.0,
    )
    with trial:
        body, far = trial.robot.body, []
        trial.robot.edits["odom"] = lambda fields: far.append(np.hypot(*body.place[:2])) or fields
        trial.send()
        assert trial.ros.result(trial.handle).outcome == "unsure" and 0.2 < max(far) <= 0.6
        trial.robot.edits["camera/depth"] = lambda f: {**f, "data": np.zeros_like(f["data"])}
        trial.ros.spin(0.5)
        travelled_m = body.travel_m
        trial.send(deadline_s=4.0)
        trial.ros.result(trial.handle)
        assert trial.robot.commands and body.travel_m == travelled_m
