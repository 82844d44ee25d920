"""Yes, no and where, in the built-in room."""

import dataclasses

import numpy as np
import pytest

from focal_ros.geometry.robot import RobotConfig
from focal_ros.recognition.zero_shot import ZeroShot
from focal_ros.search.loop import search
from focal_ros.search.rigs import SimulatedRig
from focal_ros.search.settings import SearchConfig
from focal_ros.search.types import Goal, Outcome
from focal_ros.sim.settings import SensorConfig
from focal_ros.sim.simulator import Simulator

CONFIG = SearchConfig(max_moves=3)


def ask(world, models, target, labels=None, depth=True):
    world = dataclasses.replace(world, start=(0.1, 1.0, -np.pi / 2), target=target)
    simulator = Simulator(world, RobotConfig(), SensorConfig())
    if not depth:
        capture = simulator.capture
        simulator.capture = lambda: dataclasses.replace(capture(), depth_m=None)
    listed = dataclasses.replace(models, listed=labels)
    return search(SimulatedRig(simulator, CONFIG), listed, Goal(target=target), CONFIG)


@pytest.mark.parametrize("labels", [("banana",), ("banana", "hammer", "mug", "bowl", "lamp")])
def test_a_thing_that_the_list_lacks_is_none_of_these_and_still_has_a_place(room, models, labels):
    result = ask(room, models, room.target, labels)
    assert (result.outcome, result.answer.label) == (Outcome.NONE_OF_THESE, "")
    assert result.moves and np.linalg.norm(np.subtract(result.answer.position, room.target)) < 0.05


def test_a_list_of_one_can_be_right_and_the_size_is_the_things(room, models):
    result = ask(room, models, room.target, ("teapot",))
    teapot = np.vstack([part.gaussians.means for part in room.parts if part.instance == 1])
    assert result.outcome is Outcome.FOUND and result.answer.confidence > 0.95
    np.testing.assert_allclose(result.answer.size, np.ptp(teapot, axis=0), atol=0.06)


@pytest.mark.parametrize(
    "target", [(0.1, 0.1, 0.62), (1.0, 0.6, 0.0), (0.1, 0.0, 1.4)], ids=["table", "floor", "air"]
)
def test_a_bare_place_is_nothing(room, models, target):
    bare = dataclasses.replace(room, parts=[part for part in room.parts if part.instance != 1])
    result = ask(bare, models, target, ("hammer", "teapot"))
    assert (result.outcome, result.answer.position) == (Outcome.NOTHING_THERE, None)


@pytest.mark.parametrize("depth", [True, False])
def test_a_target_too_far_to_see_gets_no_answer(room, models, depth):
    result = ask(room, models, (0.1, -2000.0, 500.0), ("cup", "bowl", "teapot"), depth)
    assert result.outcome is Outcome.UNSURE and result.answer.confidence < 0.1


def test_synonyms_pool_their_chances_but_contrasts_do_not(models):
    def pooled(*labels):
        reader = ZeroShot(labels, models.encoder.scorer, models.answering)
        return reader.candidates.pooled(np.array([0.5, 0.4])).tolist()

    assert pooled("sofa", "couch") == pooled("spanner", "wrench") == [0.9, 0]
    for pair in (("mug", "bowl"), ("left shoe", "right shoe"), ("M6", "M8")):
        assert pooled(*pair) == [0.5, 0.4]


def test_the_answering_model_reads_few_crops_and_only_at_rest(room, models, monkeypatch):
    simulator, speeds = Simulator(room, RobotConfig(), SensorConfig()), []
    embed = models.answering.embed_images

    def spy(crops):
        speeds.extend([abs(simulator.body.velocity).max()] * len(crops))
        return embed(crops)

    monkeypatch.setattr(models.answering, "embed_images", spy)
    result = search(SimulatedRig(simulator, CONFIG), models, Goal(target=room.target), CONFIG)
    assert result.answer.label == "teapot" and not any(speeds)
    assert 0 < len(speeds) <= 2 * (result.moves + 1)
