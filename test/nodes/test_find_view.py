"""The main job, through separate processes on real DDS."""

import subprocess
import sys

import numpy as np
import psutil
import pytest
from support.ros import TEAPOT, simulation

# isort: split
from diagnostic_msgs.msg import DiagnosticArray
from focal_ros.msg import Corruption, Recognition, ViewScore
from geometry_msgs.msg import PointStamped, Twist
from nav_msgs.msg import Odometry
from rcl_interfaces.srv import DescribeParameters
from sensor_msgs.msg import Image
from std_msgs.msg import Bool
from vision_msgs.msg import Detection3DArray
from visualization_msgs.msg import Marker, MarkerArray

from focal_ros.nodes.ros import LATCHED, send
from focal_ros.recordings.images import decode_rgb
from focal_ros.recordings.messages import read_xyz, seconds, xyz
from focal_ros.search.types import ANSWERED

FAR = {"point": {"x": 2.55, "y": 1.15, "z": 0.6}}


@pytest.fixture(scope="module")
def ros(scorer):
    with simulation(real_time_factor=2, sure_confidence=0.9) as client:
        client.odometry, client.commands = (
            client.collect(Odometry, "odom"),
            client.collect(Twist, "cmd_vel"),
        )
        client.drawn = client.collect(MarkerArray, "focal/answer")
        client.detected = client.collect(Detection3DArray, "focal/detections")
        client.until(lambda: client.odometry)
        yield client


def test_nodes_start_themselves_describe_parameters_and_report(ros):
    reports = ros.collect(DiagnosticArray, "/diagnostics")
    healthy = {f"/sim/{name}" for name in ("sim", "focal", "frost", "planner")}
    ros.until(
        lambda: (
            healthy
            <= {each.name for report in reports for each in report.status if each.level == b"\0"}
        )
    )
    assert {ros.state(name) for name in ros.processes.children} == {"active"}
    described = ros.call(
        DescribeParameters,
        "focal/describe_parameters",
        DescribeParameters.Request(names=["max_moves"]),
    )
    assert "viewpoints" in described.descriptors[0].description


def test_the_planner_loads_no_network_runtime(ros):
    libraries = " ".join(
        each.path for each in psutil.Process(ros.processes.children["planner"].pid).memory_maps()
    )
    assert "rclpy" in libraries and "torch" not in libraries and "openvino" not in libraries


def test_nothing_reaches_a_real_robots_topics(ros):
    names = {name for name, _ in ros.node.get_topic_names_and_types()}
    assert {name for name in names if not name.startswith("/sim/")} <= {
        "/clock",
        "/tf",
        "/tf_static",
        "/diagnostics",
        "/rosout",
        "/parameter_events",
    }
    assert ros.odometry[-1].header.frame_id == "sim/odom"


def test_a_goal_moves_the_robot_and_improves_the_answer(ros):
    bumps, markers = ros.collect(Bool, "collision"), ros.collect(MarkerArray, "focal/candidates")
    start, idle_commands = read_xyz(ros.odometry[-1].pose.pose.position), len(ros.commands)
    handle, feedback = ros.send(target=TEAPOT)
    result = ros.result(handle)
    assert (result.outcome, result.label) == ("found", "teapot") and idle_commands == 0
    assert feedback[0].label != "teapot" and result.confidence > feedback[0].confidence + 0.3
    assert result.energy < feedback[0].energy and not any(bump.data for bump in bumps)
    end, best = (
        read_xyz(ros.odometry[-1].pose.pose.position),
        read_xyz(result.best_pose.pose.position),
    )
    assert (
        np.linalg.norm(np.subtract(end, start)) > 0.5
        and np.hypot(end[0] - best[0], end[1] - best[1]) < 0.6
    )
    assert len(markers[0].markers) > 10 and any(marker.text for marker in markers[0].markers)

    measured = {
        round(seconds(each.header.stamp), 3): each.pose.pose.position for each in ros.odometry
    }
    credited = [
        (each.pose.pose.position, measured.get(round(seconds(each.pose.header.stamp), 3)))
        for each in feedback
    ]
    errors = [np.hypot(a.x - b.x, a.y - b.y) for a, b in credited if b]
    assert len(errors) > 2 and max(errors) < 1e-6

    position, size = read_xyz(result.position.point), read_xyz(result.size)
    assert position == pytest.approx(tuple(TEAPOT["point"].values()), abs=0.08)
    assert result.position.header.frame_id == "sim/map" and 0.1 < min(size) <= max(size) < 0.4
    assert feedback[-1].position.point == result.position.point
    (detection,) = ros.until(ros.detected.copy)[-1].detections
    best = detection.results[0].hypothesis
    assert (best.class_id, best.score) == ("teapot", pytest.approx(result.confidence))
    assert (detection.bbox.center.position, detection.bbox.size) == (
        result.position.point,
        result.size,
    )
    assert detection.header == result.position.header
    _, box, label = ros.until(ros.collect(MarkerArray, "focal/answer", LATCHED).copy)[-1].markers
    assert (box.pose.position, box.scale) == (result.position.point, result.size)
    assert label.text.startswith("teapot") and box.header.frame_id == "sim/map"


def test_the_documented_client(ros, request):
    script = request.config.rootpath / "docs/examples/client.py"
    assert "teapot" in subprocess.check_output([sys.executable, script], text=True, timeout=120)


def test_scores_follow_the_prompts(ros):
    scores, pictures = (
        ros.collect(ViewScore, "focal/score"),
        ros.collect(Image, "focal/image_annotated", 1),
    )
    ros.until(lambda: scores and pictures)
    assert len(scores[-1].labels) == 5 and scores[-1].header.frame_id == "sim/camera_optical_frame"
    assert decode_rgb(pictures[-1])[5, 5].max() < 100
    assert ros.set("focal", prompts=["giraffe", "teapot"]).successful
    ros.until(lambda: scores[-1].labels == ["teapot", "giraffe"])
    assert (
        "non-empty" in ros.set("focal", prompts=[""]).reason
        and "fixed" in ros.set("focal", model="RN50").reason
    )
    assert ros.set("focal", prompts=[]).successful
    ros.until(lambda: len(scores[-1].labels) == 5)


def test_frost_follows_a_corruption_that_changes_while_running(ros):
    seen, answers, scores = (
        ros.collect(Corruption, "frost/corruption"),
        ros.collect(Recognition, "frost/recognition"),
        ros.collect(ViewScore, "focal/score"),
    )
    assert "Did you mean 'fog'" in ros.set("sim", corruption="fgo").reason
    assert ros.set("sim", severity=5, corruption="gaussian_noise").successful
    ros.until(
        lambda: seen and scores and "noise" in seen[-1].norm_set and "noise" in scores[-1].norm_set
    )
    assert (
        seen[-1].confidence > 0.6
        and scores[-1].quality < 0.9
        and ros.until(lambda: answers)[-1].label
    )
    assert ros.set("sim", corruption="clean").successful
    ros.until(lambda: "noise" not in seen[-1].norm_set and "noise" not in scores[-1].norm_set)


def test_the_answer_can_be_no(ros):
    def ask(target):
        ros.drawn.clear(), ros.detected.clear()
        result = ros.result(ros.send(target=target)[0])
        ros.until(lambda: len(ros.drawn) > 1 and ros.detected)
        assert [marker.action for marker in ros.drawn[-2].markers] == [Marker.DELETEALL]
        return result, ros.detected[-1].detections, ros.drawn[-1].markers[1:]

    assert ros.set("focal", prompts=["banana", "hammer"], max_moves=1).successful
    result, (detection,), (_, label) = ask(TEAPOT)
    assert (result.outcome, result.label) == ("none_of_these", "") and result.confidence > 0.5
    assert read_xyz(result.position.point) == pytest.approx((0.1, 0, 0.71), abs=0.05)
    assert result.runners_up[0].label in ("banana", "hammer") and "not in" in label.text
    assert detection.results[0].hypothesis.class_id == ""

    assert ros.set("focal", max_moves=0).successful
    eye, teapot = read_xyz(result.best_pose.pose.position), (0.1, 0, 0.71)
    result, detections, markers = ask(
        {"point": xyz(np.add(teapot, (0, 0, 0.25)) / 2 + np.divide(eye, 2))}
    )
    assert result.outcome == "nothing_there" and not detections and not markers
    assert not result.position.header.frame_id
    assert np.isnan([result.position.point.x, result.size.x]).all()
    assert ros.set("focal", prompts=[], max_moves=8).successful


def drive_off(ros, **goal):
    assert ros.set("focal", sure_confidence=1.0, min_gain_per_m=0.0).successful
    ros.commands.clear()
    handle, _ = ros.send(**goal)
    ros.until(lambda: any(command.linear.x > 0.1 for command in ros.commands))
    return handle


def test_cancel_stops_the_robot(ros):
    handle = drive_off(ros, target=FAR)
    handle.cancel_goal_async()
    assert ros.result(handle).outcome == "cancelled"
    ros.until(lambda: ros.commands[-1] == Twist() and ros.odometry[-1].twist.twist == Twist())


def test_a_second_goal_is_rejected_unless_it_preempts(ros):
    first = drive_off(ros, target=FAR)
    assert not ros.send(target=TEAPOT)[0].accepted
    assert ros.result(ros.send(kind="nonsense", preempt=True)[0]).outcome == "error"
    assert "--examples" in ros.result(ros.send(text="my/mug.JPG", preempt=True)[0]).message
    second, _ = ros.send(target=FAR, preempt=True, deadline_s=0.5)
    assert ros.result(first).outcome == "preempted" and ros.result(second).outcome == "deadline"


def test_a_target_in_an_unknown_frame_names_it(ros):
    result = ros.result(ros.send(target={"header": {"frame_id": "nowhere"}})[0])
    assert result.outcome == "no_input" and "nowhere" in result.message


def test_a_click_starts_a_goal_and_deactivation_ends_it(ros):
    publisher = ros.node.create_publisher(PointStamped, "clicked_point", 1)
    ros.until(publisher.get_subscription_count)
    ros.commands.clear()
    send(publisher, {"header": {"frame_id": "sim/map"}, "point": {"x": -2.9, "y": -2.4, "z": 0.3}})
    ros.until(lambda: any(command.linear.x > 0.1 for command in ros.commands))
    assert ros.transition("focal", "deactivate") and not ros.send()[0].accepted
    ros.until(lambda: ros.commands[-1] == Twist())
    assert all(ros.transition("focal", step) for step in ("cleanup", "configure", "activate"))
    assert ros.set("focal", max_moves=0).successful
    assert ros.result(ros.send()[0]).outcome in ANSWERED
