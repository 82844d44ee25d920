"""Whatever goes wrong while driving, the last command is zero and the goal says why."""

import signal

import pytest
from support.ros import TEAPOT, running, simulation

# isort: split
from focal_ros.msg import Move, MoveStatus
from geometry_msgs.msg import Twist

from focal_ros.nodes.ros import send
from focal_ros.nodes.setups import load_setup


@pytest.fixture
def driving(scorer):
    # So slow that it cannot arrive by itself while a test looks on.
    with simulation("frost", max_speed=0.03, stale_s=1.5) as ros:
        ros.commands = ros.collect(Twist, "cmd_vel")
        ros.handle, _ = ros.send(target=TEAPOT)
        ros.until(lambda: ros.commands and ros.commands[-1].linear.x > 0)
        yield ros


def stays_stopped(ros):
    ros.until(lambda: ros.commands[-1] == Twist(), 20)
    count = len(ros.commands)
    ros.spin(1)
    return all(command == Twist() for command in ros.commands[count:])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signals_stop_the_robot_and_every_node_exits_quietly(capfd, driving, number):
    children = driving.processes.children
    children["planner"].send_signal(number)
    assert children["planner"].wait(20) == 0 and stays_stopped(driving)
    assert driving.result(driving.handle).outcome == "motion_failed"
    for name in ("focal", "sim"):
        children[name].send_signal(number)
        assert children[name].wait(20) == 0
    assert "Traceback" not in capfd.readouterr().err


def test_a_signal_to_focal_ends_the_goal_and_stops_the_robot(driving):
    answer = driving.handle.get_result_async()
    driving.spin(0.3)
    driving.processes.children["focal"].terminate()
    driving.until(answer.done, 20)
    assert answer.result().result.outcome == "cancelled" and stays_stopped(driving)


@pytest.mark.parametrize(
    ("frozen", "outcomes"),
    [("focal", {"motion_failed", "no_input"}), ("sim", {"no_input", "motion_failed"})],
)
def test_a_frozen_node_stops_the_robot_and_it_never_resumes(driving, frozen, outcomes):
    child = driving.processes.children[frozen]
    child.send_signal(signal.SIGSTOP)
    try:
        assert stays_stopped(driving)
    finally:
        child.send_signal(signal.SIGCONT)
    assert driving.result(driving.handle).outcome in outcomes and stays_stopped(driving)


def test_deactivating_the_planner_stops_the_robot(driving):
    assert driving.transition("planner", "deactivate") and stays_stopped(driving)
    assert driving.transition("planner", "activate")
    assert driving.result(driving.handle).outcome == "motion_failed" and stays_stopped(driving)


def test_by_default_the_planner_commands_nothing():
    with running({"planner": {}}, "robot") as ros:
        statuses, moves = (
            ros.collect(MoveStatus, "planner/status"),
            ros.node.create_publisher(Move, "planner/move", 1),
        )
        ros.until(lambda: send(moves, {"id": "a"}) or statuses)
        assert "No motion output" in statuses[0].reason and not ros.node.count_publishers(
            "/robot/cmd_vel"
        )


def test_a_search_without_a_planner_or_a_camera_says_so(scorer):
    with running({"focal": load_setup("sim")["focal"]}) as ros:
        result = ros.result(ros.send()[0])
        assert result.outcome == "no_input" and "/sim/camera/image_raw" in result.message
    with simulation("planner", "frost") as ros:
        result = ros.result(ros.send(target=TEAPOT)[0])
        assert (
            result.outcome == "motion_failed"
            and "Start the planner" in result.message
            and result.label
        )
