import dataclasses

import numpy as np

from focal_ros.canonical.settings import CanonicalConfig
from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.robot import Frame, RobotConfig, Stance
from focal_ros.recognition.steering import ClipSteering
from focal_ros.scoring.scorer import ScorerConfig, ViewScorer
from focal_ros.search import imagination
from focal_ros.search.loop import search
from focal_ros.search.models import Models, load_models
from focal_ros.search.rigs import SimulatedRig
from focal_ros.search.settings import SearchConfig
from focal_ros.search.things import Thing, located, projected
from focal_ros.search.tracks import Tracks
from focal_ros.search.types import Goal
from focal_ros.sim.settings import SensorConfig
from focal_ros.sim.simulator import Simulator
from focal_ros.slots.settings import SlotsConfig

CAMERA = Pinhole.centred(64, 48, 50)


def facing_a_wall(metres):
    depth_m = np.full((48, 64), metres, np.float32)
    return Frame(0, np.zeros((48, 64, 3), np.uint8), depth_m, CAMERA, Stance.floating(np.eye(4)))


def at(*xs):
    return [Thing(number, None, (x, 0, 1), 0.05) for number, x in enumerate(xs, 1)]


def facing_the_teapot(room, config):
    world = dataclasses.replace(room, start=(0.1, 1.0, -np.pi / 2))
    return SimulatedRig(Simulator(world, RobotConfig(), SensorConfig()), config)


def test_a_track_keeps_its_id_and_is_doubted_only_when_its_place_is_in_sight():
    tracks = Tracks()
    left, right = tracks.update(at(-0.2, 0.2), facing_a_wall(1))
    assert tracks.update(at(0.22, -0.19), facing_a_wall(1)) == [right, left]
    for _ in range(5):
        tracks.update([], facing_a_wall(0.5))
    assert tracks.believed() == [left, right]
    for _ in range(5):
        tracks.update(at(0.2), facing_a_wall(1))
    assert tracks.believed() == [right]
    assert [each.id for each in tracks.update(at(0, 0.2), facing_a_wall(1))] == [3, 2]


def test_a_cloud_s_things_fall_where_the_camera_sees_them():
    labels = np.zeros((48, 64), np.uint16)
    labels[10:20, 30:50], labels[30:, :8] = 1, 2
    points = CAMERA.lift(facing_a_wall(2).depth_m)
    np.testing.assert_array_equal(projected(points, labels, CAMERA), labels)
    points[labels == 2] *= -1
    mask = projected(points.reshape(-1, 3), labels.ravel(), CAMERA)
    assert [(each.id, each.box) for each in located(mask)] == [(1, (30, 10, 50, 20))]


def test_an_answer_has_the_thing_s_place_and_its_view_the_crop_that_was_scored(room, models):
    config = SearchConfig(max_moves=0)
    result = search(facing_the_teapot(room, config), models, Goal(), config)
    assert np.linalg.norm(np.subtract(result.answer.position, room.target)) < 0.08
    assert models.steering.rate([result.best.crop])[0].energy == result.best.energy


def test_new_prompts_leave_a_running_search_its_own(things):
    before = Models(ClipSteering.of(ViewScorer(prompts=["teapot", "mug"])))
    running, after = before.for_goal(""), before.with_prompts(["bowl", "banana", "teapot"])
    names = [each.namer.name(each.steering.rate([things["teapot"]])) for each in (running, after)]
    assert [each.label for each in names] == ["teapot", "teapot"]
    assert [each.namer.reader.labels[0] for each in (running, after)] == ["teapot", "bowl"]


def test_imagining_renders_on_the_chosen_device_and_first_while_loading(room, monkeypatch):
    devices, make = [], imagination.make_renderer
    monkeypatch.setattr(
        imagination,
        "make_renderer",
        lambda parts, device: devices.append(device) or make(parts, device),
    )
    config = SearchConfig(imagine="seen", max_moves=1, sure_confidence=1)
    models = load_models(ScorerConfig(device="cpu"), config, CanonicalConfig(), SlotsConfig())
    assert devices == ["cpu"]
    search(facing_the_teapot(room, config), models, Goal(), config)
    assert devices == ["cpu", "cpu"]
