import os
import subprocess
import sys

import numpy as np
import pytest
from support.recorded import TEAPOT_AT, record_the_teapot
from support.ros import Client, new_domain, running, simulation

# isort: split
from focal_ros.msg import ViewScore
from geometry_msgs.msg import Twist
from sensor_msgs.msg import CameraInfo, Image, JointState
from std_msgs.msg import Bool
from tf2_msgs.msg import TFMessage
from trajectory_msgs.msg import JointTrajectory

from focal_ros.files import write_image
from focal_ros.nodes.ros import LATCHED, send
from focal_ros.nodes.startup.setups import load_setup
from focal_ros.recordings import messages
from focal_ros.recordings.bags import Bag
from focal_ros.recordings.images import decode_rgb
from focal_ros.recordings.recorder import Recorder


def test_the_camera_streams_a_folder_to_focal_without_any_tf(tmp_path, things, scorer):
    write_image(tmp_path / "0.png", things["banana"])
    with running(
        {"camera": {"source": str(tmp_path), "fov_deg": 90}, "focal": {"answer_model": ""}}, "robot"
    ) as ros:
        images, infos, scores = (
            ros.collect(Image, "camera/image_raw"),
            ros.collect(CameraInfo, "camera/camera_info"),
            ros.collect(ViewScore, "focal/score"),
        )
        ros.until(lambda: images and infos and scores)
        np.testing.assert_array_equal(decode_rgb(images[0]), things["banana"])
        assert infos[0].k[0] == pytest.approx(160) and scores[0].labels[0] == "banana"


def test_a_looping_replay_starts_afresh_and_never_plays_commands(tmp_path, things, scorer):
    with Recorder(tmp_path / "run.mcap") as bag:
        for time_s in np.arange(100, 102, 0.1):
            bag.write("/cmd_vel", "geometry_msgs/msg/Twist", time_s, messages.twist(1, 0, 0))
            picture = messages.compressed_image(messages.header(time_s, "eye"), things["teapot"])
            bag.write("/eye/compressed", "sensor_msgs/msg/CompressedImage", time_s, picture)
    overrides = {"bag": tmp_path / "run.mcap", "loop": True, "frost.enabled": False}
    overrides.update(answer_model="", sure_confidence=1.0)
    with running(load_setup("replay", overrides=overrides), "replay") as ros:
        scores = ros.collect(ViewScore, "focal/score")
        ros.until(lambda: scores)
        assert "Time jumped back" in ros.result(ros.send()[0]).message
        scores.clear()
        assert ros.until(scores.copy)[0].labels[0] == "teapot"
        assert not any("cmd_vel" in name for name, _ in ros.node.get_topic_names_and_types())


def test_a_goal_on_a_replay_locates_the_thing(tmp_path, room):
    bag = record_the_teapot(tmp_path / "run.mcap", room, 20)
    frames = {"world_frame": "sim/map", "base_frame": "sim/base_link", "stale_s": 2.0}
    overrides = {"bag": bag, "loop": True, "frost.enabled": False, "answer_model": "", **frames}
    with running(load_setup("replay", overrides=overrides), "replay") as ros:
        ros.until(ros.collect(ViewScore, "focal/score").copy)
        result = ros.result(ros.send()[0])
        if "Time jumped back" in result.message:
            result = ros.result(ros.send()[0])
    assert (result.label, result.position.header.frame_id) == ("teapot", "sim/map"), result.message
    assert messages.read_xyz(result.position.point) == pytest.approx(TEAPOT_AT, abs=0.06)
    assert 0.1 < result.size.x < 0.4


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
    with subprocess.Popen(command) as child, Client("test", "sim") as ros:
        try:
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
