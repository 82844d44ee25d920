"""Range from the robot's own motion."""

import dataclasses

import numpy as np
import pytest
from support.flat import FAR, NEAR, flat, is_on

from focal_ros.geometry.bearings import Bearing, joined, spread_m
from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.poses import look_at
from focal_ros.geometry.robot import RobotConfig
from focal_ros.search.loop import search
from focal_ros.search.monocular import HIDDEN, Monocular
from focal_ros.search.parallax import Parallax
from focal_ros.search.rigs import SimulatedRig
from focal_ros.search.settings import SearchConfig
from focal_ros.search.types import Advised, Goal, Outcome
from focal_ros.sim.settings import SensorConfig
from focal_ros.sim.simulator import Simulator, free_frames
from focal_ros.splats.render import make_renderer

CONFIG = SearchConfig(max_moves=4)
CAMERA = Pinhole.with_fov(640, 480, 65)


def rig_in(world, rig=SimulatedRig, use_map=True, **robot):
    sensors = SensorConfig(depth_camera=False, odometry_drift=0.005)
    made = rig(Simulator(world, RobotConfig(**robot), sensors), CONFIG, use_map)
    made.frame_spacing = 1.5
    return made


def shots(world, gaze, *eyes):
    frames = free_frames(make_renderer(world.parts), [look_at(it, gaze) for it in eyes], CAMERA)
    return [dataclasses.replace(each, depth_m=None) for each in frames]


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    return flat(tmp_path_factory.mktemp("flat"), ("teapot", NEAR), ("football", FAR))


def test_sight_lines_give_a_place_only_where_they_cross():
    point = np.array([2.0, 0, 0])

    def guess(*eye):
        return Bearing(np.array(eye), eye + 1.3 * (point - eye), 2.0, 0.02)

    found, covariance = joined([guess(0, 0, 0), guess(1, 1, 0)])
    assert np.linalg.norm(found - point) < 0.01 and spread_m(covariance) < 0.05
    assert spread_m(joined([guess(0, 0, 0)] * 50)[1]) == pytest.approx(2)


@pytest.mark.parametrize(("aside_m", "ranged"), [(0.4, True), (0.02, False)])
def test_parallax_gives_a_range_only_with_a_baseline(room, aside_m, ranged):
    ball, parallax = np.array([1.9, -1.7, 0.11]), Parallax()
    first, second = shots(room, ball, (0.6, -1.2, 0.95), (0.6, -1.2 - aside_m, 0.95))
    parallax.add(second)
    fix = parallax.locate(first, (CAMERA.cx, CAMERA.cy, 80), 1.2, 3)
    assert np.linalg.norm(fix.point - ball) < 0.13 if ranged else fix is None


def test_what_stands_in_front_is_not_the_target(room):
    target, monocular = np.array(room.target), Monocular()
    for frame in (frames := shots(room, target, (-1.3, 0, 0.8), (-1.3, 0.3, 0.8))):
        monocular.add(frame, target, 0.15)
    assert monocular.sight(frames[0], target, 0.15).visibility == HIDDEN
    assert monocular.position() is None


def test_the_thing_ahead_is_placed_although_its_range_was_not_given(world, models):
    far_off = dataclasses.replace(world, start=(-1.0, -1.1, 1.8), target=(-1.5, 1.1, 0.68))
    result = search(rig_in(far_off), models, Goal(), CONFIG)
    assert (result.outcome, result.answer.label) == (Outcome.FOUND, "teapot")
    assert is_on(result.answer.position, NEAR) and result.answer.size is None


@pytest.mark.parametrize("goal", [Goal(), Goal(text="a teapot")], ids=["identify", "find"])
def test_a_camera_that_cannot_move_makes_up_no_position(world, models, goal):
    near = dataclasses.replace(world, start=(-1.5, 0.2, 1.57), target=(-1.5, 1.1, 0.68))
    result = search(rig_in(near, drive="none"), models, goal, CONFIG)
    assert (result.outcome, result.answer.position) == (Outcome.FOUND, None)


def test_a_robot_that_may_not_move_answers_from_a_good_view(world, models):
    class Advising(SimulatedRig):
        def travel(self, viewpoint):
            raise Advised(viewpoint, "It may not move.")

    near = dataclasses.replace(world, start=(-1.5, 0.2, 1.57), target=(-1.5, 1.1, 0.68))
    result = search(rig_in(near, Advising), models, Goal(), CONFIG)
    assert (result.outcome, result.answer.position) == (Outcome.FOUND, None)


def test_a_bare_table_is_not_found_to_be_anything(world, models):
    bare = dataclasses.replace(world, parts=world.parts[:-2], target=NEAR)
    listed = dataclasses.replace(models, listed=("hammer", "teapot"))
    result = search(rig_in(bare), listed, Goal(target=NEAR), SearchConfig(max_moves=2))
    assert result.outcome in (Outcome.NOTHING_THERE, Outcome.UNSURE)
    assert result.answer.position is None
