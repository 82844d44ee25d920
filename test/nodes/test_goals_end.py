"""Every goal ends, whatever the recogniser or the client does, and a bad one moves nothing."""

import contextlib
import math
import re

import pytest
from support.ros import diagnosed, new_domain

# isort: split
from focal_ros.action import FindView
from focal_ros.msg import ViewScore
from rclpy.action import ActionClient
from rclpy.qos import QoSProfile

from focal_ros.nodes.testing.fault_tests import FaultTest


@contextlib.contextmanager
def failing_as(role, tmp_path_factory, request):
    new_domain()
    (order := tmp_path_factory.mktemp("recogniser") / "order").touch()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ORDER", str(order))
        patch.setenv("PYTHONPATH", str(request.config.rootpath / "test"), prepend=":")
        with FaultTest("robot", **{role: "support.failing:Failing"}, stale_s=1.0) as trial:
            trial.order = order.write_text
            trial.ros.collect(ViewScore, "focal/score")  # As RViz would, so every frame is scored.
            yield trial


@pytest.fixture(scope="module")
def trial(tmp_path_factory, request):
    with failing_as("recogniser", tmp_path_factory, request) as trial:
        yield trial


def test_a_slow_answering_model_neither_stops_a_move_nor_holds_up_scores(tmp_path_factory, request):
    with failing_as("answer_model", tmp_path_factory, request) as trial:
        ros, body = trial.ros, trial.robot.body
        scores = ros.collect(ViewScore, "focal/score")
        trial.drive_off()
        trial.order("hang")
        assert diagnosed(ros, "hangs")  # Only after three times `stale_s`, and only at a stop.
        scores.clear()
        ros.until(lambda: len(scores) > 5)
        arrived_m = body.travel_m
        assert arrived_m > 0.4 and not trial.answer.done()
        trial.order("")
        ros.until(lambda: body.travel_m > arrived_m + 0.1 or trial.answer.done())
        trial.handle.cancel_goal_async()
        result = ros.result(trial.handle)
        assert (result.outcome, result.label, result.moves) == ("cancelled", "mug", 2)


@pytest.mark.parametrize(
    ("word", "said", "reported"),
    [
        ("hang", "motion_failed .*renewing.* recogniser has not answered", "hangs"),
        ("fail", "error .*out of memory", "out of memory"),
        ("exit", "error .*SystemExit", "SystemExit"),
    ],
)
def test_a_failing_recogniser_stops_the_robot_and_loses_nothing(trial, word, said, reported):
    trial.drive_off()
    trial.order(word)
    result = trial.ros.result(trial.handle)
    assert re.match(said, f"{result.outcome} {result.message}") and diagnosed(trial.ros, reported)
    assert result.label == "mug" and result.best_pose.header.frame_id == "odom"
    trial.ros.until(lambda: not trial.robot.velocity.any(), 5)
    trial.order("")
    trial.robot.commands.clear()
    assert diagnosed(trial.ros, "Running") and not trial.robot.commands


def test_goals_still_end_while_the_recogniser_hangs_at_rest(trial):
    trial.order("hang")
    trial.send()
    assert diagnosed(trial.ros, "hangs")
    first = trial.handle
    trial.send(preempt=True, deadline_s=2.0)
    assert trial.ros.result(first).outcome == "preempted"
    assert trial.ros.result(trial.handle).outcome == "deadline"
    trial.send()
    trial.ros.spin(0.5)
    trial.handle.cancel_goal_async()
    assert trial.ros.result(trial.handle).outcome == "cancelled"
    trial.order("")
    assert diagnosed(trial.ros, "Running") and not trial.robot.commands


def test_each_of_a_burst_of_goals_ends(trial):
    deep = QoSProfile(depth=200)
    client = ActionClient(
        trial.ros.node,
        FindView,
        "find_view",
        goal_service_qos_profile=deep,
        result_service_qos_profile=deep,
    )
    trial.ros.until(client.server_is_ready)
    trial.ros.spin(0.5)
    sent = [client.send_goal_async(FindView.Goal(preempt=True, deadline_s=4.0)) for _ in range(50)]
    trial.ros.until(lambda: all(each.done() for each in sent))
    ended = [each.result().get_result_async() for each in sent]
    trial.ros.until(lambda: all(each.done() for each in ended))
    assert [each.result().result.outcome for each in ended] == ["preempted"] * 49 + ["deadline"]
    client.destroy()


@pytest.mark.parametrize(
    ("frame", "point", "said"),
    [
        ("odom", {"x": 2000, "z": 500}, "metres"),
        ("odom", {"x": 2, "z": 1e5}, "metres"),
        ("odom", {"x": math.nan}, "finite"),
        ("nowhere", {"x": 2}, "nowhere"),
    ],
)
def test_a_bad_target_neither_moves_the_robot_nor_replaces_a_good_goal(trial, frame, point, said):
    trial.order("hang")
    trial.send()
    bad, _ = trial.ros.send(target={"header": {"frame_id": frame}, "point": point}, preempt=True)
    assert said in trial.ros.result(bad).message and not trial.answer.done()
    trial.handle.cancel_goal_async()
    assert trial.ros.result(trial.handle).outcome == "cancelled" and not trial.robot.commands
    trial.order("")
