import numpy as np
import pytest

from focal_ros.sim.optics import Optics
from focal_ros.splats.reference import psnr


def test_a_healthy_camera_changes_little_and_keeps_the_colours(things):
    photo = Optics().photograph(things["banana"], np.random.default_rng(0))
    assert psnr(photo, things["banana"]) > 33


@pytest.mark.parametrize("electrons", [400, 6400])
def test_noise_follows_the_photon_count(electrons):
    grey = np.full((200, 200, 3), 186, np.uint8)  # Half of white's light.
    photo = Optics(electrons=electrons, read_noise=0).photograph(grey, np.random.default_rng(0))
    green = (photo[2:-2:2, 3:-2:2, 1] / 255) ** 2.2
    assert green.std() / green.mean() == pytest.approx((electrons / 2) ** -0.5, rel=0.1)


def test_gain_makes_up_for_the_dark_as_far_as_it_can(things):
    def level(light):
        camera = Optics(light=light, most_gain=16)
        return camera.photograph(things["teapot"], np.random.default_rng(0)).mean()

    assert level(1 / 16) == pytest.approx(level(1), rel=0.02)
    assert level(1 / 64) == pytest.approx(level(1) * 0.25 ** (1 / 2.2), rel=0.06)
