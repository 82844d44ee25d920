"""Acting on shake, glare and holes in depth."""

import dataclasses

import cv2
import numpy as np
import pytest

from focal_ros.geometry.robot import RobotConfig, Viewpoint
from focal_ros.search.finding.coverage import Coverage
from focal_ros.search.glare import dazzled
from focal_ros.search.identify import Identify
from focal_ros.search.pieces import Surfaces
from focal_ros.search.rigs import SimulatedRig
from focal_ros.search.settings import SearchConfig
from focal_ros.search.shake import is_smeared, steadied
from focal_ros.search.sighting import sight
from focal_ros.sim.settings import SensorConfig
from focal_ros.sim.simulator import Simulator


def rig_in(room, **sensors):
    world = dataclasses.replace(room, start=(0.1, 1.3, -np.pi / 2))
    return SimulatedRig(Simulator(world, RobotConfig(), SensorConfig(**sensors)), SearchConfig())


def test_a_swaying_camera_is_waited_for_and_a_steady_one_is_not(room):
    rig = rig_in(room, sway_deg=6, exposure_s=0.05)
    first = rig.look()
    assert steadied(first, rig.look) is first
    rig.frame_spacing = 9
    list(rig.travel(Viewpoint((0.1, 1.1, 0.95), room.target)))
    shaken = rig.look()
    assert is_smeared(shaken.rgb) and not is_smeared(steadied(shaken, rig.look).rgb)


def test_a_lens_that_is_always_soft_costs_one_more_look(room):
    frame, looks = rig_in(room).look(), []
    soft = dataclasses.replace(frame, rgb=cv2.blur(frame.rgb, (15, 15)))
    steadied(soft, lambda: looks.append(soft) or soft)
    assert len(looks) == 1


def test_white_paper_is_no_glare(room):
    rgb = rig_in(room).look().rgb.copy()
    rgb[100:300, 200:400] = 255
    assert not dazzled(rgb).any()
    assert dazzled(rig_in(room, glare=3, glare_from_deg=-90).look().rgb).any()


def test_after_glare_the_next_view_does_not_face_it(room, models):
    def facing_the_sun(remedies):
        rig = rig_in(room, glare=4, glare_from_deg=-90)
        task = Identify(models.for_goal(""), SearchConfig(remedies=remedies), room.target)
        task.observe(rig.look(), True)
        ranking = task.rank(rig.space())
        way = (ranking.options.gazes - ranking.options.eyes)[ranking.gain_per_s.argmax(), :2]
        return -way[1] / np.linalg.norm(way)

    assert facing_the_sun(True) < min(0.5, facing_the_sun(False))


def test_what_glare_washes_out_stays_unsearched(room):
    def searched(glare):
        coverage = Coverage(0, 4.0)
        coverage.see(Surfaces(rig_in(room, glare=glare, glare_from_deg=-90).look()))
        return coverage.searched().area_m2

    assert 0 < searched(4) < 0.8 * searched(0)


def test_a_black_thing_without_depth_is_still_singled_out(room):
    frame, target = rig_in(room).look(), np.array(room.target)
    whole, own = sight(frame, target, 0.3), frame.instance == room.labels.index("teapot") + 1
    frame.rgb[own], frame.depth_m[own] = 10, np.nan
    seen = sight(frame, target, 0.3)
    assert seen.box[:2] == pytest.approx(whole.box[:2], abs=15)
    assert np.linalg.norm(seen.centre - whole.centre) < 0.08
