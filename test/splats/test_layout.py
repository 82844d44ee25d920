import dataclasses

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.splats import random_gaussians

from focal_ros.splats.formats import load_gaussians
from focal_ros.splats.gaussians import concatenate
from focal_ros.splats.layout import estimate_layout

DOWN_Y = np.array([0, -1.0, 0])


def scrambled(gaussians, seed, scale):
    """Turn and scale a scene, and add far outliers."""
    rotation, strays = (
        Rotation.random(random_state=seed),
        random_gaussians(seed, len(gaussians) // 100, size=1),
    )
    joined = concatenate([gaussians, dataclasses.replace(strays, means=300 * strays.means)])
    quats = (rotation * Rotation.from_quat(np.roll(joined.quats_wxyz, -1, 1))).as_quat()
    means = scale * rotation.apply(joined.means)
    return dataclasses.replace(
        joined, means=means, scales=scale * joined.scales, quats_wxyz=np.roll(quats, 1, 1)
    ), rotation


@pytest.mark.parametrize("seed", range(4))
def test_a_turned_and_scaled_room_is_stood_up(room, seed):
    gaussians, rotation = scrambled(concatenate([part.gaussians for part in room.parts]), seed, 0.1)
    layout = estimate_layout(gaussians, DOWN_Y)
    assert layout.up @ rotation.apply((0, 0, 1)) > np.cos(np.radians(1))
    assert abs(layout.floor) < 0.003 and layout.scale == pytest.approx(10, rel=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_a_turned_apartment_is_stood_up(apartment, seed):
    gaussians, rotation = scrambled(apartment.parts[0].gaussians[::4], seed, 1)
    assert estimate_layout(gaussians, DOWN_Y).up @ rotation.apply((0.0147, -0.0034, 1)) > np.cos(
        np.radians(1)
    )


def test_the_apartments_tilted_floor_is_found(apartment):
    for x, y in ((-2.4, -3.4), (3.2, -6.3), (-4.6, -2)):
        assert (
            abs((apartment.parts[0].T_world_file @ (x, y, -0.623 - 0.0147 * x + 0.0034 * y, 1))[2])
            < 0.04
        )
    assert apartment.parts[0].scale == pytest.approx(1)


def test_an_object_keeps_its_formats_axis_and_overrides_win(data):
    plant = load_gaussians(data / "splats/plant.splat")
    layout = estimate_layout(plant, DOWN_Y)
    assert (
        not layout.has_floor
        and layout.up @ DOWN_Y == 1
        and layout.floor == pytest.approx(-0.48, abs=0.03)
    )
    given = estimate_layout(plant, DOWN_Y, np.array([1.0, 0, 0]), -2, 3)
    np.testing.assert_allclose(given.T_world_file @ (-1, 0, 0, 1), (0, 0, 3, 1), atol=1e-9)
