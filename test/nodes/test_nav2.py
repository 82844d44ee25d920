import itertools
import math

import numpy as np
import pytest
from support.ros import new_domain

# isort: split
from focal_ros.msg import Move, MoveStatus
from rclpy.action import ActionClient
from support.nav2 import Nav2Double, actions

from focal_ros.geometry.poses import wrap
from focal_ros.nodes.ros import QUEUED, fill, send
from focal_ros.nodes.testing.fault_tests import FaultTest
from focal_ros.recordings import messages

_IDS = itertools.count()


@pytest.fixture(scope="module")
def shared(scorer):
    new_domain()
    settings = {"output": "nav2", "stale_s": 1.2, "max_speed": 0.4, "max_distance_m": 2.5}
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
    nav2.detour, nav2.error_code, nav2.mute, nav2.paths, nav2.cancelled = [], 0, False, [], []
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
    assert x > 0.3 and abs(wrap(math.atan2(1 - y, 1.2 - x) - yaw)) < math.radians(7)
    assert len(trial.nav2.paths) > 1 and not trial.ros.node.count_publishers("/robot/cmd_vel")


@pytest.mark.parametrize(
    ("detour", "words"),
    [
        (None, "no path"),
        ([(0, 2), (0, -2), (0, 2)], "max_path_m"),
        ([(2.8, 0)], "max_distance_m"),
        ([(np.nan, 0)], "max_path_m"),
    ],
)
def test_a_bad_path_is_never_followed(trial, detour, words):
    trial.nav2.detour = detour
    status = move(trial, (1, 0), (2, 0))
    assert status.state == "blocked" and words in status.reason and not trial.nav2.paths


def test_a_move_within_the_goal_tolerance_is_not_called_an_arrival(trial):
    assert "tolerance" in move(trial, (0.15, 0), (2, 0)).reason


@pytest.mark.parametrize(
    ("change", "state"), [(("error_code", 105), "blocked"), (("mute", True), "stopped")]
)
def test_a_failing_controller_ends_the_move(trial, change, state):
    setattr(trial.nav2, *change)
    assert move(trial, (2.2, 0), (3, 0)).state == state


def test_someone_elses_path_is_neither_cancelled_nor_replaced(trial):
    client, sent = ActionClient(trial.ros.node, actions.FollowPath, "follow_path"), []
    trial.ros.until(client.server_is_ready)
    theirs = {"path": {"poses": [{"pose": {"position": {"x": 50}}}]}}

    def take_over():
        if trial.nav2.paths and not sent:
            sent.append(client.send_goal_async(fill(actions.FollowPath.Goal(), theirs)))

    assert move(trial, (1.5, 0), (3, 0), take_over).state == "stopped"
    assert "another path" in move(trial, (1.5, 0.5), (3, 0)).reason
    assert len(trial.nav2.paths) == 2 and not trial.nav2.cancelled
    trial.ros.until(sent[0].result().cancel_goal_async().done)
    trial.ros.spin(0.6)
    client.destroy()


@pytest.mark.parametrize("fault", ["camera_silent", "planner_deactivated", "planner_sigterm"])
def test_a_fault_cancels_our_path(trial, fault):
    trial.nav2.stopped_s = None
    outcome = trial.run(fault, lambda: trial.nav2.cancelled and trial.nav2.stopped_s)
    assert outcome.result.outcome in ("no_input", "motion_failed")
    assert len(trial.nav2.cancelled) == 1 and not trial.robot.body.velocity.any()
