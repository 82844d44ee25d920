import dataclasses
import json

import numpy as np
import pytest

from focal_ros.canonical.settings import CanonicalConfig
from focal_ros.files import write_image
from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.poses import look_at
from focal_ros.geometry.robot import RobotConfig
from focal_ros.recognition.looks import Looker
from focal_ros.recognition.own import OwnSteering
from focal_ros.recognition.taught import Taught
from focal_ros.scoring.scorer import ScorerConfig
from focal_ros.search.loop import search
from focal_ros.search.models import load_models
from focal_ros.search.rigs import SimulatedRig
from focal_ros.search.settings import SearchConfig
from focal_ros.search.types import Advised, Goal, Outcome
from focal_ros.sim.settings import SensorConfig
from focal_ros.sim.simulator import Simulator
from focal_ros.slots.settings import SlotsConfig
from focal_ros.splats.render import make_renderer

CONFIG = SearchConfig(answer_model="")
CLEAR = (0.1, 1.1, -np.pi / 2)
"""A start from which nothing hides the teapot."""


def run(world, models, *goal, start=None, rig=SimulatedRig, **settings):
    config = dataclasses.replace(CONFIG, **settings)
    world = dataclasses.replace(world, start=start or world.start)
    simulator = Simulator(world, RobotConfig(), SensorConfig())
    return search(rig(simulator, config), models, Goal(*goal), config)


@pytest.fixture(scope="module")
def folder(room, tmp_path_factory):
    """Three photos of the teapot, which fills a third of each and is off centre."""
    folder = tmp_path_factory.mktemp("examples")
    eyes = [(0.5, 0.6, 1.1), (-0.5, 0.5, 1.0), (0.6, -0.4, 1.2)]
    poses = np.array([look_at(eye, (0.16, 0.05, 0.72)) for eye in eyes])
    photos = make_renderer(room.parts).render(poses, Pinhole.centred(480, 360, 420)).rgb
    for index, photo in enumerate(photos):
        write_image(folder / f"PN-4471/{index}.jpg", photo)
    return folder


@pytest.fixture(scope="module")
def knowing(folder):
    config = dataclasses.replace(CONFIG, examples=str(folder))
    return load_models(ScorerConfig(), config, CanonicalConfig(), SlotsConfig())


def named(models, rgb, text=""):
    models = models.for_goal(text)
    return models.namer.name(models.rate([rgb[:, 40:280]], rgb), 1)


def test_photos_teach_a_part_number(room, knowing):
    result = run(room, knowing, "", room.target)
    assert (result.outcome, result.answer.label) == (Outcome.FOUND, "PN-4471")


def test_examples_alone_are_the_list_and_prompts_join_them(knowing, things):
    assert named(knowing, things["banana"]).other > 0.9
    mixed = knowing.with_prompts(["banana", "teapot"])
    assert named(mixed, things["banana"]).label == "banana"
    assert named(mixed, things["teapot"]).label == "PN-4471"
    assert named(mixed, things["teapot"], "teapot").confidence > 0.6
    assert mixed.with_prompts([]).namer.reader.labels == ("PN-4471",)


def test_examples_join_a_users_own_model(knowing, things):
    own = OwnSteering(lambda crops: [[0.9]] * len(crops), ("fruit",), (0,))
    for models in (dataclasses.replace(knowing, **{at: own}) for at in ("steering", "answering")):
        assert named(models, things["banana"]).label == "fruit"
        assert named(models, things["teapot"], "PN-4471").confidence > 0.6


def test_a_taught_label_can_be_asked_about_and_searched_for(room, knowing, things):
    assert named(knowing, things["teapot"], "PN-4471").confidence > 0.6
    assert named(knowing, things["soccer ball"], "PN-4471").other > 0.9
    result = run(room, knowing, "find", None, "PN-4471", start=CLEAR)
    assert result.outcome is Outcome.FOUND
    assert result.answer.position == pytest.approx(room.target, abs=0.1)


def test_a_restart_embeds_no_photo_again(folder, knowing, monkeypatch):
    monkeypatch.delattr(Looker, "at_photos")
    assert Taught(str(folder)).gallery.labels == ("PN-4471",)
    assert "looker" not in vars(Taught())


def test_the_robot_learns_all_round_and_knows_it_after_a_restart(tmp_path, focal):
    flags = ["search", "--examples", tmp_path / "new", "--answer-model", "", "--json"]
    taught = json.loads(focal(*flags, "--kind", "teach", "--text", "PN-9")[1])
    assert (taught["outcome"], taught["collisions"]) == ("found", 0)
    (sides,) = tmp_path.glob("new/PN-9/*/sides.json")
    azimuths = json.loads(sides.read_text())["azimuth_deg"].values()
    assert len(azimuths) >= 5 and np.ptp(list(azimuths)) > 150
    result = json.loads(focal(*flags)[1])
    assert (result["outcome"], result["label"]) == ("found", "PN-9")


class Parked(SimulatedRig):
    def travel(self, viewpoint):
        raise Advised(viewpoint, "The robot may not move.")


def test_a_robot_that_may_not_move_learns_one_view_and_says_so(room, models):
    models = dataclasses.replace(models, taught=Taught())
    result = run(room, models, "teach", room.target, "PN-9", start=CLEAR, rig=Parked)
    assert result.outcome is Outcome.FOUND
    assert "one side only. The robot may not move." in result.message
    assert run(room, models, "", room.target, start=CLEAR, rig=Parked).answer.label == "PN-9"


@pytest.mark.parametrize(
    ("target", "settings", "outcome"),
    [
        ((0.1, 0.0, 0.71), {"deadline_s": 3}, Outcome.DEADLINE),
        ((-1.2, 1.2, 0.0), {}, Outcome.NOTHING_THERE),
    ],
)
def test_an_empty_spot_or_a_goal_cut_short_teaches_nothing(room, models, target, settings, outcome):
    models = dataclasses.replace(models, taught=Taught())
    result = run(room, models, "teach", target, "PN-9", start=CLEAR, **settings)
    assert (result.outcome, result.answer.label) == (outcome, "")
    assert result.message.startswith("Nothing was taught") and not models.taught.gallery.lessons
