import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from focal_ros.errors import SettingError
from focal_ros.geometry import poses
from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.grid import OCCUPIED, UNKNOWN, OccupancyGrid
from focal_ros.geometry.transforms import TransformError, TransformTree

angles = st.floats(-3, 3)


@given(angles, angles, angles)
def test_turn_is_ros_roll_pitch_yaw(roll, pitch, yaw):
    expected = Rotation.from_euler("xyz", [roll, pitch, yaw]).as_matrix()
    np.testing.assert_allclose(poses.turn(roll, pitch, yaw), expected, atol=1e-12)


@given(st.integers(0, 999))
def test_look_at_centres_the_target_with_up_upwards(seed):
    eye, target = np.random.default_rng(seed).normal(size=(2, 3))
    camera, T = Pinhole.centred(640, 480, 500), poses.look_at(eye, target)
    centre, above = camera.project(
        poses.transform(np.linalg.inv(T), [target, target + np.array([0, 0, 1e-3])])
    )
    np.testing.assert_allclose(centre, (319.5, 239.5), atol=1e-6)
    assert above[1] < centre[1] and np.linalg.det(T) == pytest.approx(1)


def test_look_at_refuses_a_view_along_up():
    with pytest.raises(SettingError, match="up axis"):
        poses.look_at((0, 0, 1), (0, 0, 0))


def test_lifting_and_projecting_cancel_at_any_resolution():
    camera = Pinhole(64, 48, 50, 55, 30, 25).resized(128, 96)
    pixels = camera.project(camera.lift(np.full((96, 128), 2.0)))
    np.testing.assert_allclose(pixels, np.moveaxis(np.indices((96, 128))[::-1], 0, -1), atol=1e-9)


def test_clearance_counts_unknown_cells_and_the_edge():
    cells = np.zeros((40, 40), np.int8)
    cells[20, 30], cells[30, 20] = OCCUPIED, UNKNOWN
    grid = OccupancyGrid(cells, 0.1, (-2, -2))
    found = grid.clearance([(0.55, 0.05), (0.05, 0.75), (-1.85, 0.05), (9, 9)])
    np.testing.assert_allclose(found, [0.45, 0.25, 0.15, 0], atol=1e-6)


@pytest.fixture
def tree():
    tree = TransformTree(keep_s=10)
    tree.add("/map", "base", 100, (0, 0, 0, 0, 0, 0, 1))
    tree.add("map", "base", 101, (2, 0, 0, 0, 0, -1, -1))
    tree.add("base", "camera", 0, (1, 0, 0, 0, 0, 0, 1), static=True)
    return tree


def test_transforms_interpolate_along_the_short_way(tree):
    T = tree.lookup("map", "camera", 100.25)
    np.testing.assert_allclose(
        poses.planar_part(T), (0.5 + np.cos(np.pi / 8), np.sin(np.pi / 8), np.pi / 8)
    )
    np.testing.assert_allclose(tree.lookup("camera", "map", 100.25) @ T, np.eye(4), atol=1e-12)
    assert tree.newest("map", "camera") == 101


def test_transforms_never_extrapolate_and_name_missing_frames(tree):
    with pytest.raises(TransformError, match="around time"):
        tree.lookup("map", "camera", 101.1)
    with pytest.raises(TransformError, match="'odom' and 'camera'"):
        tree.lookup("odom", "camera")


def test_transforms_drop_nan_and_restart_after_a_jump_back(tree):
    tree.add("map", "base", 102, (np.nan, 0, 0, 0, 0, 0, 1))
    assert tree.newest("map", "base") == 101
    tree.add("map", "base", 98, (7, 0, 0, 0, 0, 0, 1))
    assert tree.lookup("map", "base")[0, 3] == 7
