import itertools
import math

import numpy as np
import pytest
from support.ros import new_domain

# isort: split
from diagnostic_msgs.msg import DiagnosticArray
from focal_ros.msg import Move, MoveStatus
from rclpy.action import ActionClient
from support.nav2 import Nav2Double, actions

from focal_ros.geometry.poses import wrap
from focal_ros.nodes.ros import QUEUED, fill, send
from focal_ros.nodes.testing.fault_tests import FaultTest
from focal_ros.nodes.testing.faults import FAULTS
from focal_ros.recordings import messages

_IDS = itertools.count()


@pytest.fixture(scope="module")
def shared(scorer):
    new_domain()
    settings = {"output": "nav2", "stale_s": 1.2, "max_speed": 0.4, "max_distance_m": 2.5}
    settings.update(nav2_progress_checker_id="patient", nav2_path_handler_id="not_before_lyrical")
    with Nav2Double("robot") as nav2, FaultTest("robot", **settings) as trial:
        trial.nav2, nav2.body = nav2, trial.robot.body
        trial.statuses = trial.ros.collect(MoveStatus, "planner/status")
        trial.moves = trial.ros.node.create_publisher(Move, "planner/move", QUEUED)
        trial.ros.spin(1.5)
        yield trial


@pytest.fixture
def trial(shared):
    nav2, body = shared.nav2, shared.robot.body
    shared.ros.until(lambda: not body.velocity.any())
    nav2.reset()
    body.place[:] = body.odometry[:] = 0
    shared.ros.spin(0.3)
    return shared


def move(trial, eye, gaze, meanwhile=lambda: None):
    """Be the focal node for one move, and return how it ends."""
    fields = {"id": str(next(_IDS)), "camera_frame": "camera_optical_frame"}
    fields.update(eye=messages.xyz((*eye, 0.4)), gaze=messages.xyz((*gaze, 0.4)))
    for renewal in itertools.chain([False], itertools.repeat(True, 900)):
        header = messages.header(trial.robot.body.time_s, "odom")
        send(trial.moves, {"header": header, "renewal": renewal, **fields})
        trial.ros.spin(0.1)
        meanwhile()
        last = trial.statuses[-1] if trial.statuses else MoveStatus()
        if last.id == fields["id"] and last.state != "moving":
            return last


def test_it_drives_through_nav2_alone_and_corrects_the_aim(trial):
    assert move(trial, (0.6, 0), (1.2, 1.0)).state == "arrived"
    x, y, yaw = trial.robot.body.place
    assert math.dist(trial.robot.simulator.stance.eye[:2], (0.6, 0)) < 0.1
    assert abs(wrap(math.atan2(1 - y, 1.2 - x) - yaw)) < math.radians(7)
    drive, *turns = trial.nav2.followed
    assert drive.path in trial.nav2.planned and drive.progress_checker_id == "patient"
    assert turns and not trial.ros.node.count_publishers("/robot/cmd_vel")


@pytest.mark.parametrize(
    ("x", "behaviour", "within_m"),
    [(0.25, {}, 0.08), (0.7, {"tolerance": 0.03}, 0.15), (0.7, {"wall_x": 0.8}, 0.15)],
    ids=["shorter than the tolerance", "a tighter goal checker", "little room beyond"],
)
def test_a_move_ends_near_its_viewpoint(trial, x, behaviour, within_m):
    trial.nav2.reset(**behaviour)
    assert move(trial, (x, 0), (3, 0)).state == "arrived"
    assert math.dist(trial.robot.simulator.stance.eye[:2], (x, 0)) < within_m


@pytest.mark.parametrize(
    ("behaviour", "state", "words"),
    [
        ({"planner_error": 0}, "blocked", "no path"),
        ({"planner_error": 208}, "blocked", "NO_VALID_PATH"),
        ({"planner_error": 201}, "stopped", "nav2_planner_id"),
        ({"planner_error": 202}, "stopped", "TF_ERROR"),
        ({"active": False}, "stopped", "Activate"),
        ({"detour": [(2.8, 0)]}, "blocked", "max_distance_m"),
        ({"detour": [(np.nan, 0)]}, "stopped", "not finite"),
        ({"frame": "moon"}, "stopped", "'moon'"),
        ({"wall_x": 0.9}, "blocked", "no room"),
    ],
)
def test_without_a_good_path_nothing_is_followed(trial, behaviour, state, words):
    trial.nav2.reset(**behaviour)
    status = move(trial, (1, 0), (2, 0))
    assert (status.state, trial.nav2.followed) == (state, []) and words in status.reason


@pytest.mark.parametrize(
    ("behaviour", "state", "words"),
    [
        ({"controller_error": 105}, "blocked", "FAILED_TO_MAKE_PROGRESS"),
        ({"controller_error": 0}, "blocked", "no reason"),
        ({"controller_error": 101}, "stopped", "nav2_controller_id"),
        ({"tolerance": 3}, "blocked", "nav2_xy_tolerance"),
        ({"mute_after": 3}, "stopped", "silent on /robot/follow_path"),
        ({"accept_after_s": 3.5}, "stopped", "silent on /robot/follow_path"),
    ],
)
def test_a_failing_controller_ends_the_move(trial, behaviour, state, words):
    trial.nav2.reset(**behaviour)
    status = move(trial, (2, 0), (3, 0))
    assert status.state == state and words in status.reason
    trial.ros.until(lambda: trial.nav2.stopped_s)
    assert trial.robot.body.place[0] < 1


def test_two_servers_are_given_no_goal(trial):
    reports = trial.ros.collect(DiagnosticArray, "/diagnostics")

    def planner_says():
        said = [each for report in reports for each in report.status if "planner" in each.name]
        return said[-1].message if said else ""

    with Nav2Double("robot") as second:
        trial.ros.until(lambda: "2 Nav2 servers" in planner_says())
        assert "2 Nav2 servers" in move(trial, (1, 0), (2, 0)).reason
    assert not (trial.nav2.followed or second.followed)
    trial.ros.until(lambda: planner_says() == "Idle")


def test_someone_elses_path_is_neither_cancelled_nor_replaced(trial):
    client, sent = ActionClient(trial.ros.node, actions.FollowPath, "follow_path"), []
    trial.ros.until(client.server_is_ready)
    theirs = {"path": {"poses": [{"pose": {"position": {"x": 50}}}]}}

    def take_over():
        if trial.nav2.followed and not sent:
            sent.append(client.send_goal_async(fill(actions.FollowPath.Goal(), theirs)))

    status = move(trial, (1.5, 0), (3, 0), take_over)
    assert status.state == "stopped" and "Another goal" in status.reason
    assert "another path" in move(trial, (1.5, 0.5), (3, 0)).reason
    assert len(trial.nav2.followed) == 2 and not trial.nav2.cancelled
    trial.ros.until(sent[0].result().cancel_goal_async().done)
    trial.ros.spin(0.6)
    client.destroy()


@pytest.mark.parametrize("fault", ["camera_silent", "planner_deactivated", "planner_sigterm"])
def test_a_fault_cancels_our_path(trial, fault):
    outcome = trial.run(FAULTS[fault], lambda: trial.nav2.cancelled and trial.nav2.stopped_s)
    assert outcome.result.outcome in ("no_input", "motion_failed")
    assert len(trial.nav2.cancelled) == 1 and not trial.robot.body.velocity.any()


def test_a_server_that_goes_away_is_named(trial):
    """This comes last, since it ends the double."""
    status = move(trial, (2, 0), (3, 0), lambda: trial.nav2.followed and trial.nav2.close())
    assert status.state != "arrived"
    trial.ros.until(
        lambda: not trial.ros.node.count_publishers("/robot/follow_path/_action/status")
    )
    trial.ros.spin(0.5)
    assert "No Nav2 server answers" in move(trial, (1, 1), (3, 0)).reason
