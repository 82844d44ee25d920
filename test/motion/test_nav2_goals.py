import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from focal_ros.errors import FocalError
from focal_ros.geometry.poses import wrap
from focal_ros.motion.driver import Blocked
from focal_ros.motion.nav2 import Drive, Reaiming, failure

START = np.zeros(2)


def drive_to(x, y=0.0, tolerance_m=0.25):
    return Drive(START, np.array([x, y]), tolerance_m, 6.0, (START, 3.0))


def line(*corners):
    return np.array([START, *corners], float)


@given(st.floats(0.09, 2.5), st.floats(-3, 3), st.floats(0.06, 0.5))
def test_the_base_first_comes_within_tolerance_at_the_wanted_place(length_m, way, tolerance_m):
    drive = drive_to(length_m * math.cos(way), length_m * math.sin(way), tolerance_m)
    best, second = drive.goals_beyond(line(drive.wanted_xy))
    assert math.dist(best, START) == pytest.approx(length_m + tolerance_m)
    assert math.dist(drive.stop_xy(line(best)), drive.wanted_xy) < 0.011
    drive.check_stop(line(second))


def test_the_goal_continues_the_last_leg_of_a_detour():
    best, _ = drive_to(1).goals_beyond(line((0, 1), (1, 1), (1, 0)))
    np.testing.assert_allclose(best, (1, -0.25), atol=1e-9)


def test_a_tight_goal_checker_needs_no_other_goal():
    assert drive_to(1, tolerance_m=0.05).goals_beyond(line((1, 0))) == []


def test_a_path_that_would_leave_the_base_elsewhere_is_refused():
    with pytest.raises(Blocked, match=r"0\.40 m short"):
        drive_to(1).goals_beyond(line((0.6, 0)))
    with pytest.raises(Blocked, match=r"0\.50 m from"):  # It reaches the goal from its far side.
        drive_to(1).check_stop(line((0, 1), (2, 1), (2, 0), (1.25, 0)))


@pytest.mark.parametrize(
    ("path", "kind", "words"),
    [
        (line((0, 2), (0, -2), (1, 0)), Blocked, "max_path_m"),
        (line((2.97, 0), (1, 0)), Blocked, "max_distance_m"),
        (line((np.inf, 0), (1, 0)), FocalError, "not finite"),
        (np.array([(2.0, 0), (1, 0)]), FocalError, "2.0 m from the robot"),
    ],
)
def test_bad_paths_are_refused(path, kind, words):
    with pytest.raises(FocalError, match=words) as caught:
        drive_to(1).check_path(path)
    assert caught.type is kind


def test_a_base_at_the_fence_may_drive_back_but_not_on():
    drive = Drive(np.array([2.98, 0]), START, 0.25, 6.0, (START, 3.0))
    drive.check_path(np.array([(2.98, 0), (0, 0)]))
    with pytest.raises(Blocked):
        drive.check_path(np.array([(2.98, 0), (3.01, 0), (0, 0)]))


@given(st.floats(-3.1, 3.1), st.sampled_from([0.02, 0.1, 0.25]))
def test_two_turns_aim_the_base_whatever_the_real_tolerance(wanted, real_tolerance):
    reaiming, yaw = Reaiming(0.25), 0.0
    while (asked := reaiming.next_yaw(yaw, wrap(wanted - yaw))) is not None:
        turn = wrap(asked - yaw)
        yaw += math.copysign(max(abs(turn) - real_tolerance, 0), turn)
    assert abs(wrap(wanted - yaw)) <= math.radians(4)


def test_a_base_that_does_not_turn_has_not_arrived():
    reaiming = Reaiming(0.25)
    with pytest.raises(Blocked, match="57 degrees"):
        for _ in range(3):
            reaiming.next_yaw(0, 1)


def test_an_unknown_code_ends_the_search_with_nav2s_own_words():
    error = failure("Nav2 gave up", 199, "A new kind of fault")
    assert not isinstance(error, Blocked) and "199" in str(error) and "new kind" in str(error)
