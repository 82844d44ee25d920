"""The planner's judgement of its inputs, without ROS."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from focal_ros.errors import DataError, FocalError
from focal_ros.geometry.poses import planar_pose
from focal_ros.geometry.ranging import Scan
from focal_ros.geometry.robot import RobotConfig, Stance
from focal_ros.motion.guard import safe_speed
from focal_ros.motion.plausibility import PoseWatch, is_repeat
from focal_ros.motion.stop_holds import StopHolds
from focal_ros.recordings.messages import read_scan

ANGLES = np.linspace(-np.pi, np.pi, 360, endpoint=False)
BUTTONS = {b"a": "/a", b"b": "/b"}


@given(st.lists(st.tuples(st.sampled_from(list(BUTTONS)), st.booleans()), max_size=9), st.randoms())
def test_each_button_holds_by_its_own_last_word_however_copies_are_ordered(words, random):
    holds, copies = StopHolds(), [(who, 0.1 * i, word) for i, (who, word) in enumerate(words)] * 3
    random.shuffle(copies)
    for copy in copies:
        holds.hear(*copy, BUTTONS)
    assert sorted(holds.holders(BUTTONS)) == sorted(BUTTONS[k] for k, v in dict(words).items() if v)


def test_a_vanished_button_holds_until_a_new_publisher_releases_it():
    holds = StopHolds()
    holds.hear(b"a", 1, True, BUTTONS)
    holds.hear(b"b", 2, False, BUTTONS)
    holds.hear(b"b", 3, False, left := {b"b": "/b"})
    assert holds.holders(left) == ["/a"]
    holds.hear(b"c", 4, False, {**left, b"c": "/cli"})
    assert not holds.holders(left)


def test_a_restarted_driver_releases_its_hold_once_its_old_publisher_has_gone():
    holds, both = StopHolds(), {b"a": "/a", b"new": "/a"}
    holds.hear(b"a", 1, True, {b"a": "/a"})
    holds.hear(b"new", 2, False, both)
    assert holds.holders(both) and not holds.holders({b"new": "/a"})


def test_a_false_from_an_unknown_one_of_several_releases_nothing():
    holds = StopHolds()
    holds.hear(None, 1, True, BUTTONS)
    holds.hear(None, 2, False, BUTTONS)
    assert holds.holders(BUTTONS)


def test_a_press_counts_after_the_buttons_clock_has_stepped_back():
    holds = StopHolds()
    holds.hear(b"a", 100, False, BUTTONS)
    holds.hear(b"a", 50, True, BUTTONS)
    assert holds.holders(BUTTONS) == ["/a"]


def at(x, yaw=0.0):
    return Stance(planar_pose(x, 0, yaw), planar_pose(x, 0, yaw))


def test_a_pose_may_be_corrected_but_neither_leap_nor_freeze():
    watch = PoseWatch(RobotConfig(), 0.4, at(0), 0)
    for step in range(1, 18):  # A base may take its time to set off.
        watch.check(at(0), 0.05 * step, 0.2, 0)
    watch.check(at(0.2, 0.2), 0.9, 0.2, 0)
    watch.check(at(0.2, 0.2), 9.0, 0.0, 0.1)
    with pytest.raises(FocalError, match="frozen"):
        watch.check(at(0.2, 0.2), 9.4, 0.2, 0)
    for leap in (at(0.5), at(0, 1.0)):
        with pytest.raises(FocalError, match="jumped"):
            PoseWatch(RobotConfig(), 0.4, at(0), 0).check(leap, 0.05, 0, 0)


def test_only_a_reading_that_motion_would_change_can_be_a_repeat():
    room, ring = Scan(3 + np.cos(ANGLES), ANGLES), Scan(np.full(360, 4.0), ANGLES)
    assert is_repeat(room, room) and not is_repeat(ring, ring)
    assert not is_repeat(room, Scan(room.ranges_m + 1e-3, ANGLES))


@given(
    st.sampled_from([np.inf, np.nan, -np.inf, 0.0, -1.0, 0.1, 12.0, 13.0, 1e30]),
    st.sampled_from(["angle_min", "angle_increment", "range_min", "range_max", "none"]),
    st.sampled_from([np.nan, np.inf, -1e9, 0.0]),
)
def test_no_scan_of_one_senseless_value_lets_the_robot_drive(value, field, garbage):
    fields = {"angle_min": -3.14, "angle_increment": 0.01745, "range_min": 0.15, "range_max": 12.0}
    message = SimpleNamespace(**{**fields, field: garbage}, ranges=[value] * 360)
    try:
        scan = read_scan(message, np.eye(4)).outside(0.18)
    except DataError:
        return
    in_range = value in (12.0, 13.0, 1e30) and message.range_max == np.inf
    assert in_range or scan.flaw(0.03) or not safe_speed([scan], 0, RobotConfig())
