"""Whatever goes wrong while driving, the robot stops, stays stopped, and the goal says why."""

import itertools
import os
import re

import numpy as np
import pytest
from support.ros import TEAPOT, diagnosed, fault_test, new_domain, running, simulation

# isort: split
from nav_msgs.msg import OccupancyGrid
from rcl_interfaces.msg import Log

from focal_ros.nodes.ros import LATCHED, send
from focal_ros.nodes.startup.setups import load_setup
from focal_ros.nodes.testing.fake_robot import Hardware, velocity_of
from focal_ros.nodes.testing.faults import FAULTS, free_map
from focal_ros.recordings.messages import seconds

INPUTS = {
    "camera": "/robot/camera/image_raw",
    "depth": "Depth on /robot/camera/depth",
    "scan": "The scan on /robot/scan",
    "odometry": "Odometry on /robot/odom",
    "tf": "TF",
    "joints": "pan_joint and tilt_joint on /robot/joint_states",
}
# What the goal's result and the diagnostics must both say.
REASONS = {
    **{f"{name}_silent": named for name, named in INPUTS.items()},
    **{f"{name}_late": f"{named}.* s behind.* clocks" for name, named in INPUTS.items()},
    **{f"{name}_early": f"{named}.* s ahead.* clocks" for name, named in INPUTS.items()},
    **{f"{name}_frozen": f"{named}.*stamps" for name, named in INPUTS.items()},
    **{f"{name}_doubled": f"{named}.*[Tt]wo nodes" for name, named in INPUTS.items()},
    "tf_frozen": "TF",
    "depth_stuck": "Depth .* repeats one reading",
    "scan_stuck": "The scan .* repeats one reading",
    "tf_stuck": "TF does not change",
    "camera_garbage": "camera's frames",
    "depth_garbage": "Depth .*rgb9",
    "depth_blind": "Depth .* covered",
    "depth_in_millimetres": "Depth .* units",
    "scan_garbage": "The scan .* nan rad",
    "scan_blind": "The scan .* blinded",
    "scan_out_of_range": "The scan .* blinded",
    "odometry_garbage": "Odometry .* not finite",
    "tf_garbage": "TF",
    "tf_leap": "TF jumped",
    "joints_garbage": "pan_joint.* not finite",
    "joints_leap": "pan_joint.* radians",
    "map_garbage": "The map .* cells",
    "map_elsewhere": "The map .*nowhere",
    "moves_doubled": "Two nodes send moves",
    "clock_stopped": "ROS time",
    "clock_back": "Time jumped back",
    "clock_ahead": "Time jumped ahead|s (ahead|behind)",
    "clock_doubled": "Time jumped|s (ahead|behind)",
    "emergency_stop": "emergency stop .* engaged by /robot/trial",
    "emergency_stop_doubled": "emergency stop .* engaged",
    "emergency_stop_garbage": "sent as std_msgs/msg/String",
    "focal_hung": "stopped renewing|stopped answering|Time jumped ahead",
    "terminal_suspended": "stopped renewing|stopped answering|Time jumped ahead",
}
# These are no faults of an input, so only the result speaks of them.
ENDINGS = {
    "cancel": "cancelled",
    "person": "cancelled",
    "focal_deactivated": "cancelled The focal node is stopping",
    "planner_deactivated": "motion_failed The planner is stopping",
    "planner_sigint": "motion_failed The planner is stopping",
    "planner_sigterm": "motion_failed The planner is stopping",
    "planner_sighup": "motion_failed The planner is stopping",
    "focal_sigterm": "cancelled The focal node is stopping",
    "focal_killed": "",
}


@pytest.fixture(scope="module")
def trial(scorer):
    new_domain()
    # The limit is wider than the default only so that a busy machine causes no stop of its own.
    hardware = Hardware(stamped=True, range_sensors=("scan", "camera/depth"))
    with fault_test("robot", hardware=hardware, pan_tilt=True, stale_s=1.0) as trial:
        trial.idle_commands = len(trial.robot.commands)
        yield trial


def test_nothing_is_published_before_a_goal(trial):
    assert trial.idle_commands == 0 and diagnosed(trial.ros, "Idle")


def test_commands_keep_their_limits_and_are_stamped_when_sent(trial):
    trial.drive_off()
    stamps = [seconds(sent.header.stamp) for _, sent in trial.robot.commands]
    speeds = np.array([velocity_of(sent) for _, sent in trial.robot.commands[: len(stamps)]])
    trial.handle.cancel_goal_async()
    trial.ros.until(trial.answer.done)
    assert (abs(speeds) <= (0.2, 0.8)).all() and abs(stamps[-1] - trial.robot.body.time_s) < 20
    assert (np.diff(speeds[:, 0], prepend=0) <= 0.4 * 0.2 + 1e-9).all() and speeds[0, 0] < 0.1


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_stops_the_robot_for_good(trial, fault, capfd):
    before = dict(trial.processes.children)
    outcome = trial.run(FAULTS[fault])
    assert not outcome.resumed or fault == "person"
    assert not trial.robot.velocity.any() and trial.robot.body.collisions == 0
    said = outcome.result and f"{outcome.result.outcome} {outcome.result.message}"
    assert re.search((REASONS | ENDINGS)[fault], said or "")
    assert fault in ENDINGS or any(re.search(REASONS[fault], each) for each in outcome.diagnostics)
    assert "Traceback" not in capfd.readouterr().err
    assert all(child.poll() in (None, 0) for child in before.values()) or fault == "focal_killed"


def test_the_emergency_stop_holds_through_a_restart_until_it_is_released(trial):
    send(trial.emergency_stop, {"data": True})
    trial.processes.children["planner"].kill()
    trial.restart("planner")
    assert diagnosed(trial.ros, "emergency stop")
    trial.send()
    assert "emergency stop" in trial.ros.result(trial.handle).message and not trial.robot.commands
    send(trial.emergency_stop, {"data": False})
    assert diagnosed(trial.ros, "Idle")


def test_a_restarted_planner_does_not_take_up_the_search(trial):
    trial.drive_off()
    trial.processes.children["planner"].kill()
    trial.restart("planner")
    trial.robot.commands.clear()
    assert trial.ros.result(trial.handle).outcome == "motion_failed"
    trial.ros.spin(0.5)
    assert not trial.robot.commands and not trial.robot.body.velocity.any()


def test_one_bad_frame_in_twenty_does_not_end_a_search(trial):
    count, robot = itertools.count(), trial.robot
    bad = itertools.cycle([{"step": 7}, {"encoding": "rgb9"}, {"data": np.zeros(5, np.uint8)}])
    robot.edits["camera/image_raw"] = lambda f: f if next(count) % 20 else {**f, **next(bad)}
    trial.drive_off()
    trial.ros.spin(4.5)
    assert not trial.answer.done()
    trial.handle.cancel_goal_async()
    trial.ros.until(trial.answer.done)
    del robot.edits["camera/image_raw"]


def test_a_log_that_cannot_be_written_holds_up_nothing(trial):
    unread, full = os.pipe()
    os.set_blocking(full, False)
    with pytest.raises(BlockingIOError):
        while True:
            os.write(full, bytes(4096))
    os.set_blocking(full, True)
    trial.processes.children["planner"].terminate()
    trial.restart("planner", stderr=full)
    maps = trial.ros.node.create_publisher(OccupancyGrid, "map", LATCHED)
    logs = trial.ros.collect(Log, "/rosout")
    trial.ros.until(
        lambda: send(maps, {"info": {"width": 3}}) or any("map" in each.msg for each in logs)
    )
    send(maps, free_map("odom"))
    assert "emergency stop" in trial.run(FAULTS["emergency_stop"]).result.message
    os.close(unread), os.close(full)


def test_a_search_without_a_planner_or_a_camera_says_so(scorer):
    with running({"focal": load_setup("sim", overrides={"answer_model": ""})["focal"]}) as ros:
        result = ros.result(ros.send()[0])
        assert result.outcome == "no_input" and "/sim/camera/image_raw" in result.message
    with simulation("planner", "frost", sure_confidence=1.0, answer_model="") as ros:
        result = ros.result(ros.send(target=TEAPOT)[0])
        assert result.outcome == "motion_failed" and "Start the planner" in result.message
        assert result.confidence > 0
