"""The robot set-up's outputs and limits, on stand-in hardware."""

import dataclasses

import numpy as np
import pytest
from support.ros import diagnosed, fault_test, new_domain

# isort: split
from geometry_msgs.msg import PoseStamped, TwistStamped
from nav_msgs.msg import OccupancyGrid
from tf2_msgs.msg import TFMessage

from focal_ros.geometry.poses import from_quat, pose
from focal_ros.nodes.ros import LATCHED, send
from focal_ros.nodes.testing.client import Client
from focal_ros.nodes.testing.fake_robot import Hardware
from focal_ros.nodes.testing.faults import off_by
from focal_ros.recordings import messages


@pytest.fixture(autouse=True)
def domain(scorer):
    new_domain()


def test_by_default_it_only_advises_and_two_robots_keep_apart():
    plain = Hardware(own_clock=False)
    with (
        fault_test(
            "a", hardware=dataclasses.replace(plain, calibrated=False), output="none", stale_s=1.0
        ) as a,
        fault_test("b", hardware=plain, stale_s=1.0) as b,
    ):
        b.drive_off()
        a.send()
        result = a.ros.result(a.handle)
        assert (result.outcome, result.moves) == ("advised", 0) and "output" in result.message
        advice = result.next_view.pose
        values = messages.read_pose(advice.position, advice.orientation)
        T = from_quat(values[:3], values[3:])
        towards = (2, 0, 0.4) - T[:3, 3]
        assert T[:3, 2] @ towards > 0.999 * np.linalg.norm(towards)
        assert (
            a.ros.until(a.ros.collect(PoseStamped, "focal/next_view", LATCHED).copy)[0].pose
            == advice
        )
        assert not a.ros.node.count_publishers("/a/cmd_vel") and not a.robot.body.place.any()


def test_velocity_follows_the_bases_type_and_never_bypasses_a_collision_monitor():
    with fault_test("robot", hardware=Hardware(stamped=True), stale_s=1.0) as trial:
        trial.drive_off()
        with Client("collision_monitor", "robot") as monitor:
            monitor.node.create_publisher(TwistStamped, "cmd_vel", 1)
            assert "cmd_vel_nav" in trial.ros.result(trial.handle).message
            assert "collision monitor" in diagnosed(trial.ros, "bypass")
            trial.send()
            assert "bypass" in trial.ros.result(trial.handle).message and not trial.robot.commands


def test_it_drives_with_clocks_a_little_off_with_late_tf_and_in_a_wide_hall():
    def drives_and_is_cancelled():
        start_m = robot.body.travel_m
        trial.drive_off()
        trial.ros.until(lambda: robot.body.travel_m > start_m + 0.15 or trial.answer.done())
        trial.handle.cancel_goal_async()
        result = trial.ros.result(trial.handle)
        assert result.outcome == "cancelled", result.message

    with fault_test("robot", hardware=Hardware(own_clock=False), stale_s=1.0) as trial:
        robot = trial.robot
        for seconds in (0.45, -0.45):
            robot.edits.update({"/tf": off_by(seconds), "odom": off_by(seconds)})
            assert "clocks" in diagnosed(trial.ros, "ahead" if seconds > 0 else "behind")
            drives_and_is_cancelled()
        robot.edits.clear()
        robot.delays_s["/tf"] = 0.3
        drives_and_is_cancelled()
        robot.delays_s.clear()
        pillars = np.arange(360) % 60 < 3
        robot.edits["scan"] = lambda f: {**f, "ranges": np.where(pillars, f["ranges"], np.inf)}
        drives_and_is_cancelled()


def test_a_turtlebot3_searches_although_its_images_name_a_frame_that_tf_lacks():
    def renamed(fields):
        return {**fields, "header": {**fields["header"], "frame_id": "camera"}}

    trial = fault_test("robot", "turtlebot3", Hardware(stamped=True), stale_s=1.0)
    with trial:
        trial.robot.edits["camera/image_raw"] = renamed
        static = trial.ros.collect(TFMessage, "tf_static", LATCHED)
        message = trial.ros.until(static.copy)[0]
        message.transforms[-1].child_frame_id = "camera_rgb_optical_frame"
        trial.ros.node.create_publisher(TFMessage, "tf_static", LATCHED).publish(message)
        trial.drive_off()
        assert trial.robot.commands[-1][1].header.frame_id == "base_link"


def test_the_head_alone_turns_to_the_target():
    with fault_test(
        "robot", "pan_tilt", output="head", trajectory_topic="joint_trajectory", stale_s=1.0
    ) as trial:
        trial.send(
            target={"header": {"frame_id": "base_link"}, "point": {"x": 1, "y": 1.5, "z": 0.9}}
        )
        assert trial.ros.result(trial.handle).moves == 1
        np.testing.assert_allclose(trial.robot.body.head, (0.983, -0.271), atol=0.03)
        assert not trial.ros.node.count_publishers("/robot/cmd_vel")


def test_depth_alone_guards_the_way_and_the_robot_stays_within_its_range():
    trial = fault_test(
        "robot",
        hardware=Hardware(range_sensors=("camera/depth",)),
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
        assert trial.ros.result(trial.handle).outcome == "nothing_there" and 0.2 < max(far) <= 0.6
        trial.robot.edits["camera/depth"] = lambda f: {**f, "data": np.zeros_like(f["data"])}
        assert "covered" in diagnosed(trial.ros, "Depth on")
        trial.send()
        assert "covered" in trial.ros.result(trial.handle).message and not trial.robot.commands


def test_depth_is_measured_from_the_floor_when_the_base_frame_lies_above_it():
    def sill(fields):
        """20 cm high and 1 m ahead of the camera, which is level and 40 cm up."""
        depth = fields["data"].view(np.float32).reshape(120, 160).copy()
        down = (np.arange(120) - camera.cy) / camera.fy
        depth[(down > 0.2) & (down < 0.4)] = 1.0
        return {**fields, "data": depth.ravel().view(np.uint8)}

    def marked():
        return costmaps and messages.read_grid(costmaps[-1]).clearance((1.0, 0.0)) < 0.05

    hardware = Hardware(range_sensors=("scan", "camera/depth"))
    with fault_test("robot", hardware=hardware, output="none", stale_s=1.0) as trial:
        camera, static = (
            trial.robot.simulator.camera,
            trial.ros.node.create_publisher(TFMessage, "tf_static", LATCHED),
        )
        links = [
            messages.transform(0, "base_link", "axle", pose(position=(0, 0, 0.15))),
            messages.transform(0, "base_link", "base_footprint", np.eye(4)),
        ]
        send(static, {"transforms": links})
        for step in ("deactivate", "cleanup"):
            trial.ros.transition("planner", step)
        assert trial.ros.set("planner", base_frame="axle").successful
        trial.robot.edits["camera/depth"] = sill
        for step in ("configure", "activate"):
            trial.ros.transition("planner", step)
        costmaps = trial.ros.collect(OccupancyGrid, "planner/costmap", LATCHED)
        assert trial.ros.until(marked, 20)
