import dataclasses

import numpy as np
import pytest

from focal_ros.canonical.canonicalizer import Canonicalizer
from focal_ros.geometry.robot import RobotConfig
from focal_ros.search.levelling import Leveller
from focal_ros.search.loop import Watcher, search
from focal_ros.search.rigs import SimulatedRig
from focal_ros.search.settings import SearchConfig
from focal_ros.search.sighting import sight, upright_crop
from focal_ros.search.types import Goal
from focal_ros.sim.settings import SensorConfig
from focal_ros.sim.simulator import Simulator

TEAPOT = np.array([0.1, 0, 0.71])


def facing_the_teapot(room, **sensors):
    world = dataclasses.replace(room, start=(0.1, 1.1, -np.pi / 2), target=tuple(TEAPOT))
    return Simulator(world, RobotConfig(), SensorConfig(depth_noise=0.002, **sensors))


@pytest.mark.parametrize("roll_deg", [-45, -17.3, -3, 6, 30])
def test_a_twist_is_found_and_the_crop_comes_out_upright(room, roll_deg):
    level, given = (
        facing_the_teapot(room, camera_roll_deg=each).capture() for each in (0, roll_deg)
    )
    frame = Leveller()(given)
    assert np.degrees(frame.stance.twist) == pytest.approx(roll_deg, abs=0.6)
    np.testing.assert_allclose(
        frame.stance.T_world_reported, given.stance.T_world_optical, atol=1e-9
    )
    (*middle, side), wanted = sight(frame, TEAPOT, 0.15).box, sight(level, TEAPOT, 0.15).box
    found = upright_crop(frame, (*middle, wanted[2])).astype(float)
    assert (
        side == pytest.approx(wanted[2], rel=0.1)
        and abs(found - upright_crop(level, wanted)).mean() < 12
    )


def test_tf_holds_for_a_level_camera_a_bare_wall_and_no_depth(room):
    frame = facing_the_teapot(room).capture()
    for depth_m in (frame.depth_m, np.ones((480, 640), np.float32), np.nan * frame.depth_m, None):
        assert Leveller()(dataclasses.replace(frame, depth_m=depth_m)).stance.twist == 0


def test_a_rolled_camera_under_changing_corruption_finds_the_teapot(room, models):
    sensors = SensorConfig(camera_roll_deg=40, corruption_period_s=4, severity=1)
    rig = SimulatedRig(simulator := Simulator(room, RobotConfig(), sensors), SearchConfig())
    seen = set()
    rig.on_step.append(lambda: seen.add(simulator.corruption))
    assert search(rig, models, Goal(target=room.target), SearchConfig()).answer.label == "teapot"
    assert len(seen) > 1 and {severity for _, severity in seen} <= {1, 2}


@pytest.mark.parametrize(("corruption", "views"), [("clean", 1), ("gaussian_noise", 2)])
def test_only_a_degraded_stop_also_scores_a_mean_of_frames(room, models, corruption, views):
    config, steps = SearchConfig(max_moves=0, sure_confidence=1), []
    rig = SimulatedRig(facing_the_teapot(room, corruption=corruption), config)
    search(rig, models, Goal(target=tuple(TEAPOT)), config, watcher=Watcher(steps.append))
    roughness = [np.diff(step.frame.rgb.astype(float), axis=0).std() for step in steps]
    assert len(steps) == views and (views == 1 or roughness[1] < 0.7 * roughness[0])


def test_without_depth_a_search_can_repair_its_crops(room, models, scorer):
    config, energies = SearchConfig(max_moves=0), []
    for repair in (None, Canonicalizer(None, scorer)):
        rig = SimulatedRig(facing_the_teapot(room, camera_roll_deg=180), config)
        rig.look = lambda look=rig.look: dataclasses.replace(look(), depth_m=None)
        energies.append(
            search(
                rig, dataclasses.replace(models, repair=repair), Goal(target=tuple(TEAPOT)), config
            ).best.energy
        )
    assert energies[1] < energies[0]


@pytest.mark.parametrize("goal", [Goal("explore"), Goal(text="a giraffe")], ids=str)
def test_exploring_and_finding_score_a_mean_of_degraded_frames_too(room, models, goal):
    config, steps = SearchConfig(max_moves=0, sure_confidence=1), []
    rig = SimulatedRig(facing_the_teapot(room, corruption="gaussian_noise"), config)
    search(rig, models, goal, config, watcher=Watcher(steps.append))
    single, mean = (np.diff(step.frame.rgb.astype(float), axis=0).std() for step in steps)
    assert mean < 0.7 * single
