import dataclasses
import json
import shutil

import pytest
from support.flat import FAR, FLOOR, NEAR, flat, is_on, rig_in

from focal_ros.files import write_image
from focal_ros.memory.recall import Memory
from focal_ros.memory.records import Place
from focal_ros.memory.store import Store
from focal_ros.search.loop import search
from focal_ros.search.mapping import Mapper
from focal_ros.search.settings import SearchConfig
from focal_ros.search.types import Goal, Outcome

MAP, BESIDE = Place("map"), (1.78, 1.0, 0.6)


def seek(world, models, path, text, place=MAP):
    memory = Memory(
        Store(path, create=True), models.encoder.scorer, models.answering, models.taught
    )
    rig, mapper = rig_in(world), Mapper(memory, place)
    rig.on_frame.append(mapper.observe)
    models = dataclasses.replace(models, memory=memory)
    return search(rig, models, Goal(text=text, size_m=0.1), SearchConfig(), mapper=mapper)


def at(path, place):
    return [
        each
        for each in Store(path).records()
        if is_on(each.position, place) and max(each.size) < 0.5
    ]


@pytest.fixture(scope="module")
def toured(tmp_path_factory, models):
    folder = tmp_path_factory.mktemp("tour")
    world = flat(folder, ("teapot", FAR), ("mug", BESIDE), ("football", FLOOR))
    assert seek(world, models, folder / "things.db", "a hammer").outcome is Outcome.NOT_FOUND
    return world, folder / "things.db"


@pytest.fixture
def path(toured, tmp_path):
    return shutil.copy(toured[1], tmp_path / "things.db")


def test_sightings_merge_and_neighbours_stay_apart(path):
    assert [len(at(path, place)) for place in (FAR, BESIDE, FLOOR)] == [1, 1, 1]
    assert len(Store(path).records()) <= 6


def test_where_answers_any_later_text_photo_or_taught_label(path, focal, things, tmp_path):
    write_image(photo := tmp_path / "parts/PN-7/front.png", things["teapot"])
    for words, place in (
        (["a red mug"], BESIDE),
        (["--photo", photo], FAR),
        (["PN-7", "--examples", tmp_path / "parts"], FAR),
    ):
        (match,) = map(json.loads, focal("where", path, *words, "--json")[1].splitlines())
        assert is_on(match["position"], place) and match["confidence"] > 0.5 < match["last_seen"]
    assert focal("where", path, "a", "ladder", "--json")[:2] == (0, "")


def test_other_models_are_refused_until_the_pictures_are_embedded_again(path, focal):
    assert "memory rebuild" in focal("where", path, "teapot", "--answer-model", "")[2]
    assert focal("memory", "rebuild", path, "--answer-model", "")[0] == 0
    assert "teapot" in focal("where", path, "teapot", "--answer-model", "")[1]


def test_a_remembered_thing_is_driven_to_and_checked(toured, models, path):
    before, result = at(path, FAR)[0], seek(toured[0], models, path, "teapot")
    assert result.outcome is Outcome.FOUND and is_on(result.answer.position, FAR)
    assert 2 < result.travel_m < 5.5 and result.moves <= 4
    (after,) = at(path, FAR)
    assert after.id == before.id and after.last_seen > before.last_seen


def test_memory_alone_never_finds_and_a_moved_thing_keeps_its_record(models, path, tmp_path):
    old, world = at(path, FLOOR)[0], flat(tmp_path, ("football", (-2.6, -1.1, 0)), ("mug", BESIDE))
    assert seek(world, models, path, "teapot").outcome is Outcome.NOT_FOUND
    assert at(path, FAR)[0].gone and not at(path, BESIDE)[0].gone and not at(path, NEAR)
    (new,) = at(path, (-2.6, -1.1, 0))
    assert sum(each.gone is not None for each in Store(path).records()) == 1
    assert (new.id, new.was, new.gone) == (old.id, old.position, None) and not at(path, FLOOR)


def test_another_runs_odometry_leads_nowhere(models, path):
    memory = Memory(Store(path), models.encoder.scorer, models.answering, models.taught)
    seeking = dataclasses.replace(models, memory=memory).seeking(Goal(text="teapot"))
    assert seeking.recall(MAP) and not seeking.recall(Place.of("odom"))


def test_a_bag_fills_a_memory_once(focal, tmp_path):
    bag, path = tmp_path / "run.mcap", tmp_path / "things.db"
    focal("search", "--start", 0.1, 1.3, -90, "--text", "teapot", "--record", bag)
    assert not path.exists() and focal("map", bag, "--memory", path)[0] == 0
    quick = ("--no-frost", "--no-answers", "--out", tmp_path / "out")
    assert "0 of them new" in focal("replay", bag, "--memory", path, *quick)[1]
    things = json.loads((tmp_path / "out/summary.json").read_text())["things"]
    assert any(is_on(each["position"], (0.1, 0, 0.71)) for each in things)
    match = json.loads(focal("where", path, "teapot", "--json")[1])
    assert is_on(match["position"], (0.1, 0, 0.71)) and match["frame"] == "sim/map"
