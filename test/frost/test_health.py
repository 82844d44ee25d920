import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from focal_ros.corruption_names import FAULTS
from focal_ros.frost.health import CameraHealth, picture_fault
from focal_ros.geometry.poses import planar_pose
from focal_ros.sim.optics import Optics

GLOW = cv2.resize(np.array([[[90, 20, 10], [30, 8, 5]]], np.uint8), (640, 480))
SPOILED = {
    "black": lambda rgb: rgb // 60,
    "covered": lambda rgb: GLOW,
    "saturated": lambda rgb: cv2.add(rgb, np.full_like(rgb, 240)),
    "out_of_focus": lambda rgb: cv2.GaussianBlur(rgb, (0, 0), 12),
}


@pytest.fixture(scope="module")
def frames(photos):
    return [cv2.resize(photo, (640, 480)) for photo in photos[0][:24]]


@pytest.mark.parametrize("fault", SPOILED)
def test_a_picture_that_shows_nothing_is_named_through_sensor_noise(frames, fault):
    camera, random = Optics(jpeg_quality=80), np.random.default_rng(0)
    named = [picture_fault(camera.photograph(SPOILED[fault](x), random)) for x in frames]
    assert named.count(fault) >= 21 and all(named)


@pytest.mark.parametrize(
    "camera", [Optics(), Optics(light=0.01, most_gain=8), Optics(haze=0.4), Optics(shake=0.03)]
)
def test_a_poor_picture_is_still_believed(frames, camera):
    random = np.random.default_rng(0)
    assert not any(picture_fault(camera.photograph(frame, random)) for frame in frames)


def test_a_wall_that_depth_shows_is_no_covered_lens():
    wall, depth_m = np.full((120, 160, 3), 180, np.uint8), np.ones((120, 160), np.float32)
    assert picture_fault(wall, depth_m) == ""
    depth_m[:, 60:90] = 3
    assert picture_fault(wall, depth_m) == picture_fault(wall) == "covered"


def test_a_repeated_picture_is_frozen_unless_the_camera_stands_still(things):
    def stream(poses):
        health = CameraHealth()
        named = [health.check(things["teapot"].copy(), T) for T in poses]
        return [*named, health.check(things["banana"], poses[-1])]

    assert stream([planar_pose(0, 0, 0)] * 8) == [""] * 9
    assert stream([planar_pose(x, 0, 0) for x in (0, 0.1, 0.2)]) == ["", "", "frozen", ""]
    assert stream([None] * 5) == ["", "", "", "", "frozen", ""]


@given(st.integers(1, 700), st.integers(1, 700), st.integers(1, 256))
def test_any_picture_gets_a_verdict(height, width, most):
    rgb = np.random.default_rng(0).integers(most, size=(height, width, 3), dtype=np.uint8)
    assert CameraHealth().check(rgb) in ("", *FAULTS)
