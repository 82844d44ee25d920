import os
import subprocess
import sys

import numpy as np
import pytest
from support.browser import page_at
from support.ros import Client, client_node, new_domain, running, simulation
from support.splats import write_small_scene

# isort: split
from diagnostic_msgs.msg import DiagnosticArray
from focal_ros.msg import ViewScore
from geometry_msgs.msg import Twist
from sensor_msgs.msg import CameraInfo, Image, JointState
from std_msgs.msg import Bool
from tf2_msgs.msg import TFMessage
from trajectory_msgs.msg import JointTrajectory

from focal_ros.files import write_image
from focal_ros.nodes.ros import LATCHED, SENSOR, send
from focal_ros.recordings import messages
from focal_ros.recordings.bags import Bag
from focal_ros.recordings.images import decode_rgb


def test_the_camera_streams_a_folder_to_focal_without_any_tf(tmp_path, things, scorer):
    write_image(tmp_path / "0.png", things["banana"])
    with running({"camera": {"source": str(tmp_path), "fov_deg": 90}, "focal": {}}, "robot") as ros:
        images, infos, scores = (
            ros.collect(Image, "camera/image_raw"),
            ros.collect(CameraInfo, "camera/camera_info"),
            ros.collect(ViewScore, "focal/score"),
        )
        ros.until(lambda: images and infos and scores)
        np.testing.assert_array_equal(decode_rgb(images[0]), things["banana"])
        assert infos[0].k[0] == pytest.approx(160) and scores[0].labels[0] == "banana"


def test_focal_takes_best_effort_bgr_and_survives_bad_frames(things, scorer):
    with running({"focal": {"frost": False}}, "robot") as ros:
        scores, reports = (
            ros.collect(ViewScore, "focal/score"),
            ros.collect(DiagnosticArray, "/diagnostics"),
        )
        ros.until(
            lambda: any("Nothing publishes it" in report.status[0].message for report in reports)
        )
        camera = ros.node.create_publisher(Image, "camera/image_raw", SENSOR)
        good = {
            **messages.image(messages.header(7, "eye"), things["teapot"][..., ::-1]),
            "encoding": "bgr8",
        }

        def dropped():
            return any(
                value.key == "dropped" and value.value != "0"
                for value in reports[-1].status[0].values
            )

        ros.until(lambda: send(camera, {**good, "step": 10}) or dropped())
        ros.until(lambda: send(camera, good) or scores)
        assert scores[0].energy == pytest.approx(scorer.energy([things["teapot"]])[0], abs=1e-3)
        assert scores[0].header.stamp.sec == 7


def test_the_sim_obeys_collides_and_records(tmp_path):
    with simulation(
        "focal",
        "frost",
        "planner",
        real_time_factor=3,
        width=64,
        height=48,
        record=tmp_path / "run.mcap",
    ) as ros:
        joints, bumps, fixed = (
            ros.collect(JointState, "joint_states"),
            ros.collect(Bool, "collision"),
            ros.collect(TFMessage, "/tf_static", LATCHED),
        )
        head, wheels = (
            ros.node.create_publisher(JointTrajectory, "joint_trajectory", 1),
            ros.node.create_publisher(Twist, "cmd_vel", 1),
        )
        turn = {"joint_names": ["tilt_joint", "pan_joint"], "points": [{"positions": [9.0, 0.5]}]}
        ros.until(
            lambda: (
                send(head, turn)
                or (joints and np.allclose(joints[-1].position, (0.5, np.radians(70))))
            )
        )
        ros.until(lambda: send(wheels, messages.twist(5, 0, 0)) or (bumps and bumps[-1].data))
        assert "sim/camera_optical_frame" in [each.child_frame_id for each in fixed[0].transforms]
    with Bag(tmp_path / "run.mcap") as bag:
        assert {
            "/clock",
            "/tf",
            "/sim/odom",
            "/sim/scan",
            "/sim/map",
            "/sim/camera/depth",
        } < bag.topics.keys()
        assert decode_rgb(bag.first(bag.camera_topic())).shape == (48, 64, 3)


def test_a_bare_sim_takes_its_own_namespace_and_can_wait_for_a_manager():
    new_domain()
    command = [
        sys.executable,
        "-m",
        "focal_ros.nodes",
        "sim",
        "--ros-args",
        "-p",
        "autostart:=false",
    ]
    with subprocess.Popen(command) as child, client_node("test", "sim") as parts:
        try:
            ros = Client(*parts)
            assert (
                ros.state("sim") == "unconfigured"
                and ros.set("sim", scene="missing.ply").successful
            )
            assert not ros.transition("sim", "configure") and ros.set("sim", scene="").successful
            assert ros.transition("sim", "configure") and ros.transition("sim", "activate")
        finally:
            child.terminate()


@pytest.mark.parametrize(
    ("node", "parameter", "words"),
    [
        ("sim", "scene:=missing.ply", "missing.ply does not exist"),
        ("sim", "sceen:=a.ply", "Did you mean 'scene'"),
        ("focal", "model:=ViT-Q", "Unknown model"),
        ("camera", "source:=/dev/video93", "does not exist"),
        ("planner", "max_speed:=-1", "'max_speed' cannot be"),
    ],
)
def test_a_mistake_is_one_line_and_a_failing_status(node, parameter, words):
    new_domain()
    done = subprocess.run(
        [sys.executable, "-m", "focal_ros.nodes", node, "--ros-args", "-p", parameter],
        capture_output=True,
        text=True,
        timeout=120,
        env=os.environ,
    )
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and words in line


def test_the_viewer_node_sends_a_typed_goal(scorer, tmp_path):
    world = {"scene": tmp_path / "scene.ply", **write_small_scene(tmp_path / "scene.ply")}
    with simulation("frost", view=True, port=18490, max_moves=0, camera_hz=2, **world) as ros:
        reports = ros.collect(DiagnosticArray, "/diagnostics")
        url = ros.until(
            lambda: next(
                (v.value for report in reports for v in report.status[0].values if v.key == "url"),
                None,
            )
        )
        with page_at(url) as (page, _):
            page.locator("#focal-status").wait_for()
            page.get_by_role("textbox").first.fill("a giraffe")
            page.get_by_role("button", name="Go", exact=True).click()
            assert (
                "a giraffe" in page.locator("#focal-status").filter(has_text="unsure").inner_text()
            )
