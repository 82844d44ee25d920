import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.grid import OCCUPIED, OccupancyGrid
from focal_ros.geometry.poses import T_BODY_OPTICAL, planar_pose, pose, transform, turn
from focal_ros.geometry.ranging import DepthView, Scan, register_depth
from focal_ros.geometry.robot import RobotConfig, Viewpoint
from focal_ros.motion.driver import Blocked
from focal_ros.motion.guard import safe_speed
from focal_ros.motion.obstacles import Obstacles
from focal_ros.motion.paths import MARGIN_M, Paths
from focal_ros.search.rigs import SimulatedRig
from focal_ros.search.settings import SearchConfig
from focal_ros.sim.settings import SensorConfig, WorldConfig
from focal_ros.sim.simulator import LASER_ANGLES, Simulator
from focal_ros.sim.world import World, load_world

ROBOT = RobotConfig()


def boxes(seed, count=9):
    random, cells = np.random.default_rng(seed), np.zeros((120, 120), np.int8)
    for row, column, height, width in random.integers((0, 0, 1, 1), (120, 120, 16, 16), (count, 4)):
        cells[row : row + height, column : column + width] = OCCUPIED
    cells[50:70, 50:70] = 0
    return OccupancyGrid(cells, 0.05, (-3, -3))


def rig_in(grid, robot=ROBOT, **options):
    simulator = Simulator(
        World([], [], grid, grid, (0, 0, 0)), robot, SensorConfig(width=32, height=32)
    )
    return SimulatedRig(simulator, SearchConfig(), **options)


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.sampled_from(["differential", "holonomic"]), st.booleans())
def test_reachable_viewpoints_are_reached_and_faced_without_touching(seed, drive, pan_tilt):
    grid, random = boxes(seed), np.random.default_rng(seed)
    rig = rig_in(grid, RobotConfig(drive=drive, pan_tilt=pan_tilt))
    for _ in range(2):
        places = random.uniform(-2.2, 2.2, (200, 2))
        x, y = places[
            np.isfinite(
                Paths(rig.space().grid, rig.simulator.stance.xy, ROBOT.radius_m).cost_m(places)
            ).argmax()
        ]
        gaze = np.array([4 * np.cos(seed), 4 * np.sin(seed), 0.95])
        list(rig.travel(Viewpoint((x, y, 0.95), tuple(gaze))))
        stance = rig.look().stance
        assert np.hypot(*stance.xy - (x, y)) < 0.09 and rig.simulator.body.collisions == 0
        assert stance.forward @ (gaze - stance.eye) > 0.995 * np.linalg.norm(gaze - stance.eye)


def test_a_path_goes_through_the_gap_and_keeps_its_margin():
    cells = np.zeros((100, 100), np.int8)
    cells[:70, 50] = OCCUPIED
    grid = OccupancyGrid(cells, 0.05, (0, 0))
    path = Paths(grid, np.array([1.0, 1.0]), 0.2).to(np.array([4.0, 1.0]))
    lines = path[:-1] + np.linspace(0, 1, 50)[:, None, None] * np.diff(path, axis=0)
    assert path[:, 1].max() > 3.7 and grid.clearance(lines).min() > 0.2 + MARGIN_M - 0.03
    assert Paths(grid, np.array([1.0, 1.0]), 0.8).to(np.array([4.0, 1.0])) is None


def test_an_obstacle_that_the_map_lacks_is_seen_and_passed():
    grid = boxes(0, 0)
    grid.cells[52:68, 85:90] = OCCUPIED
    rig = rig_in(grid)
    rig.obstacles.map = boxes(0, 0)
    rig.obstacles.add = lambda scan, T, now: (
        rig.travel_m > 0.5 and Obstacles.add(rig.obstacles, scan, T, now)
    )
    list(rig.travel(Viewpoint((2.4, 0, 0.95), (5, 0, 0.95))))
    assert rig.simulator.body.collisions == 0 and rig.simulator.stance.xy[0] > 2.3


def test_a_shelf_over_the_laser_is_passed_although_the_head_has_looked_away(tmp_path):
    (file := tmp_path / "shelf.yaml").write_text(
        "boxes: [{size: [0.3, 0.8, 0.05], position: [1.5, 0, 0.6]},"
        " {size: [5, 0.1, 1], position: [1, 2, 0]}]\nstart: [0, 0, 0]"
    )
    world = dataclasses.replace(load_world(WorldConfig(scene=file)), target=(0, 5, 0.95))
    simulator = Simulator(world, ROBOT, SensorConfig(width=80, height=60))
    rig = SimulatedRig(simulator, SearchConfig(), use_map=False)
    list(rig.travel(Viewpoint((2.4, 0, 0.95), (1.3, -0.5, 0.6))))
    assert simulator.body.collisions == 0 and simulator.stance.xy[0] > 2.3


@pytest.mark.parametrize(
    ("robot", "eye"),
    [(ROBOT, (9, 0, 1)), (ROBOT, (np.nan, 0, 1)), (RobotConfig(drive="none"), (1, 0, 1))],
)
def test_impossible_viewpoints_are_blocked_before_any_motion(robot, eye):
    rig = rig_in(boxes(0, 0), robot)
    with pytest.raises(Blocked):
        list(rig.travel(Viewpoint(eye, (5, 0, 1))))
    assert rig.travel_m == 0


@given(st.floats(0.2, 3))
def test_the_guard_always_leaves_room_to_brake(distance):
    ranges = np.where(abs(LASER_ANGLES) < 1, distance / np.cos(LASER_ANGLES), np.inf)
    speed = safe_speed([Scan(ranges, LASER_ANGLES)], 0, ROBOT)
    assert 0 <= speed**2 / (2 * ROBOT.max_acceleration) <= distance - ROBOT.radius_m + 1e-9


def test_the_guard_treats_invalid_and_unseen_as_blocked():
    clear = Scan(np.full(360, np.inf), LASER_ANGLES)
    assert safe_speed([clear], 0, ROBOT) >= ROBOT.max_speed
    assert (
        safe_speed(
            [
                dataclasses.replace(
                    clear, ranges_m=np.where(abs(LASER_ANGLES) < 0.3, np.nan, np.inf)
                )
            ],
            0,
            ROBOT,
        )
        == 0
    )
    assert safe_speed([Scan(clear.ranges_m[90:270], LASER_ANGLES[90:270])], np.pi, ROBOT) == 0


def floor_view(pan=0.0, tilt=0.45):
    camera = Pinhole.with_fov(160, 120, 70)
    T = pose(turn(0, tilt, pan), (0, 0, 0.4)) @ T_BODY_OPTICAL
    descent = -camera.lift(np.ones((120, 160))) @ T[2, :3]
    return DepthView(np.where(descent > 0.05, 0.4 / descent, np.nan), camera, T)


def test_depth_allows_driving_only_where_it_shows_the_way():
    view = floor_view()
    assert safe_speed([view], 0, ROBOT) >= ROBOT.max_speed
    assert safe_speed([view], np.pi, ROBOT) == safe_speed([floor_view(pan=0.7)], 0, ROBOT) == 0
    assert safe_speed([floor_view(tilt=-0.3)], 0, ROBOT) == safe_speed([], 0, ROBOT) == 0
    assert safe_speed([view], 0, ROBOT, remembered=np.array([[0.26, 0.0]])) == 0
    for legs_m in (np.nan, 0.3):  # Too close to measure, or measured.
        depth = view.depth_m.copy()
        depth[:, 70:90] = legs_m
        assert safe_speed([dataclasses.replace(view, depth_m=depth)], 0, ROBOT) == 0


def test_depth_adds_what_the_laser_passes_under_and_old_readings_slow_the_robot():
    clear, view = Scan(np.full(360, np.inf), LASER_ANGLES), floor_view(tilt=0)
    view.depth_m[20:25] = 0.26
    assert safe_speed([clear, view], 0, ROBOT) == 0
    wall = Scan(np.full(360, 0.45), LASER_ANGLES)
    assert safe_speed([dataclasses.replace(wall, age_s=0.3)], 0, ROBOT) < safe_speed(
        [wall], 0, ROBOT
    )


def test_the_robots_own_posts_do_not_block_it_but_a_covered_laser_does():
    for width, moves in ((0.03, True), (0.5, False)):
        scan = Scan(np.where(abs(LASER_ANGLES - 0.6) < width, 0.1, np.inf), LASER_ANGLES)
        assert (safe_speed([scan.outside(0.18)], 0, ROBOT) > 0) == moves


def test_a_person_who_has_left_is_forgotten():
    obstacles = Obstacles()
    for now_s, range_m in enumerate((1.0, np.inf)):
        obstacles.add(
            Scan(np.where(abs(LASER_ANGLES) < 0.2, range_m, np.inf), LASER_ANGLES), np.eye(4), now_s
        )
        assert obstacles.around(np.zeros(2), now_s).occupied.any() == (range_m == 1)


@given(st.floats(-3, 3))
def test_a_fine_map_in_a_turned_frame_keeps_its_thin_wall(yaw):
    obstacles, cells = Obstacles(), np.zeros((400, 400), np.int8)
    cells[:, 300] = OCCUPIED
    obstacles.map, obstacles.T_world_map = (
        OccupancyGrid(cells, 0.01, (-2, -2)),
        planar_pose(0.3, 0, yaw),
    )
    grid = obstacles.around(np.zeros(2), 0)
    wall, middle, outside = transform(
        obstacles.T_world_map, [(1.005, 0.4, 0), (0, 0, 0), (-2.5, 0, 0)]
    )[:, :2]
    assert (
        grid.clearance(wall) < 0.04 and grid.clearance(middle) > 0.9 and not grid.clearance(outside)
    )


@settings(max_examples=10)
@given(st.sampled_from(["differential", "holonomic"]), st.floats(-3, 3))
def test_commands_keep_within_speed_and_acceleration(drive, angle):
    robot, commands = RobotConfig(drive=drive, pan_tilt=False), [(0, 0, 0)]
    rig = rig_in(boxes(0, 0), robot)
    rig.on_step.append(lambda: commands.append(rig.simulator.body._wanted))
    list(rig.travel(Viewpoint((np.cos(angle), np.sin(angle), 0.95), (0, 0, 0.95))))
    speeds, changes = np.array(commands), np.diff(commands, axis=0) / 0.05
    assert np.hypot(*speeds[:, :2].T).max() <= robot.max_speed + 1e-9
    assert abs(changes[:, 2]).max() <= robot.max_turn_acceleration + 1e-6
    assert np.diff(np.hypot(*speeds[:, :2].T)).max() <= 0.05 * robot.max_acceleration + 1e-9


def test_depth_from_another_camera_is_registered():
    source, target = Pinhole.with_fov(160, 120, 87), Pinhole.with_fov(320, 240, 60)
    depth = np.full((120, 160), 3, np.float32)
    depth[50:70, 70:90] = 1
    registered = register_depth(depth, source, pose(position=(0.1, 0, 0)), target)
    middle = np.nonzero(registered == 1)[1].mean() / registered.shape[1] * 320
    assert (
        middle == pytest.approx(160 + 0.1 * target.fx, abs=3) and np.isnan(registered).mean() < 0.05
    )
