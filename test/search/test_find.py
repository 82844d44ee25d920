import dataclasses
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support.flat import FAR, FLOOR, NEAR, ROOMS, flat, is_on, rig_in

from focal_ros.errors import SettingError
from focal_ros.geometry.poses import bearing, planar_part, wrap
from focal_ros.geometry.region import Region
from focal_ros.motion.driver import Blocked
from focal_ros.motion.paths import Paths
from focal_ros.search.finding.coverage import Coverage
from focal_ros.search.finding.sizes import USUAL_M, size_of
from focal_ros.search.loop import Search, Watcher, search
from focal_ros.search.pieces import Surfaces
from focal_ros.search.rigs import FreeRig, SimulatedRig
from focal_ros.search.settings import SearchConfig
from focal_ros.search.types import Advised, Goal, Outcome
from focal_ros.sim import props
from focal_ros.sim.homes import generate_home
from focal_ros.sim.room import put
from focal_ros.sim.world import build_world
from focal_ros.splats.formats import ply

CONFIG = SearchConfig()


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    things = (("football", FLOOR), ("teapot", FAR), ("teapot", NEAR))
    return flat(tmp_path_factory.mktemp("flat"), *things)


@pytest.mark.parametrize("options", [{"use_map": False}, {"pan_tilt": False}], ids=str)
def test_it_goes_through_a_door_and_ends_where_nav2_could(world, models, options):
    rig = rig_in(dataclasses.replace(world, target=(-1.5, 1.1, 0.4)), **options)
    result = search(rig, models, Goal(text="the soccer ball"), CONFIG)
    assert result.outcome is Outcome.FOUND and is_on(result.answer.position, FLOOR)
    assert rig.simulator.body.collisions == 0 and 0.1 < max(result.answer.size) < 0.35
    x, y, yaw = planar_part(result.approach)
    towards = np.subtract(FLOOR, (x, y, 0))
    assert world.grid.clearance((x, y)) > 0.2 and np.linalg.norm(towards) < 2
    assert abs(wrap(bearing(towards)[0] - yaw)) < 0.15


def test_what_is_absent_is_not_found_and_a_shut_room_is_named(world, models):
    cells = world.grid.cells.copy()
    cells[world.grid.index([(0, y) for y in np.arange(-1.5, -0.85, 0.02)])[:2]] = 100
    narrow = dataclasses.replace(world, grid=dataclasses.replace(world.grid, cells=cells))
    seen, goal = [], Goal(text="a hammer", size_m=0.1)
    result = search(rig_in(narrow), models, goal, CONFIG, Watcher(seen.append))
    assert (result.outcome, result.answer.label, result.approach) == (Outcome.NOT_FOUND, "", None)
    assert 0.4 < result.searched.share < 0.97 and result.searched.unreached[0].x > 0
    assert seen[1].searched.area_m2 < result.searched.area_m2 and result.answer.confidence < 0.9


def test_all_instances_are_found_once_each(world, models):
    result = search(rig_in(world), models, Goal(text="teapot", find_all=True), CONFIG)
    places = sorted(thing.position for thing in result.things)
    assert len(places) == 2 and is_on(places[0], NEAR) and is_on(places[1], FAR)
    assert result.outcome is Outcome.FOUND and result.searched.share > 0.85


def test_a_region_leaves_out_what_is_nearer_and_a_photo_needs_no_words(world, models, things):
    goal = Goal(photo=things["teapot"], region=Region(((1, 0.5), (2.5, 1.5))))
    result = search(rig_in(world, use_map=False), models, goal, CONFIG)
    assert result.outcome is Outcome.FOUND and is_on(result.answer.position, FAR)
    assert not models.taught.gallery.lessons


@pytest.mark.parametrize(
    "budget", [{"max_travel_m": 0.3}, {"max_moves": 1}, {"max_moves": 0}], ids=str
)
def test_a_budget_that_runs_out_is_no_no(world, models, budget):
    start = dataclasses.replace(world, start=(-2.4, -1, 0))
    result = search(rig_in(start), models, Goal(text="a bed"), SearchConfig(**budget))
    assert result.outcome is Outcome.UNSURE and "used up" in result.message
    assert result.moves <= budget.get("max_moves", 99)
    assert result.travel_m < budget.get("max_travel_m", 4) + 0.5


def test_a_robot_that_cannot_get_anywhere_ends(world, models):
    class Stuck(SimulatedRig):
        def travel(self, viewpoint):
            raise Blocked("Someone stands there.")

    result = search(rig_in(world, rig=Stuck), models, Goal(text="a hammer"), CONFIG)
    assert result.outcome is Outcome.UNSURE and result.travel_m == 0


@pytest.mark.parametrize("fault", ["black", "covered", "saturated", "frozen"])
@pytest.mark.parametrize(
    "goal", [Goal(text="a hammer"), Goal(target=FAR)], ids=["find", "identify"]
)
def test_a_blind_camera_gives_no_answer(world, models, fault, goal):
    rig = rig_in(world)
    capture, first = rig.simulator.capture, rig.look().rgb
    level = {"black": 3, "covered": 90, "saturated": 255}.get(fault)
    rgb = first if level is None else np.full_like(first, level)
    rig.simulator.capture = lambda: dataclasses.replace(capture(), rgb=rgb)
    result = search(rig, models, goal, CONFIG)
    assert result.outcome is Outcome.NO_INPUT and fault in result.message


@pytest.mark.parametrize("camera", ["stand", "free", "no depth"])
def test_other_cameras_find_too(world, models, camera):
    rig = rig_in(world, drive="none" if camera == "stand" else "differential")
    capture = rig.simulator.capture
    if camera == "no depth":
        rig.simulator.capture = lambda: dataclasses.replace(capture(), depth_m=None)
    if camera == "free":
        rig = FreeRig(rig.simulator, rig.simulator.stance.T_world_optical)
    result = search(rig, models, Goal(text="a teapot"), CONFIG)
    assert result.outcome is Outcome.FOUND and is_on(result.answer.position, NEAR)


@pytest.mark.parametrize(
    "goal", [Goal(text="teapot"), Goal(target=(0.1, 0, 0.71))], ids=["find", "identify"]
)
def test_an_advised_search_goes_on_with_its_evidence(room, models, goal):
    class Advising(SimulatedRig):
        def travel(self, viewpoint):
            raise Advised(viewpoint, "It may not move.")

    rig, going, goals = rig_in(room, rig=Advising), Search(models, goal, CONFIG), 1
    while (result := going.run(rig)).outcome is Outcome.ADVISED and (goals := goals + 1) < 20:
        list(SimulatedRig.travel(rig, result.advice))
    assert (result.outcome, result.answer.label) == (Outcome.FOUND, "teapot") and goals > 1


@pytest.mark.parametrize(
    ("text", "start", "footprint"),
    [
        ("the sofa", (-2.4, -3.4, 3.1), ((1.0, -5.7), (3.0, -1.9))),
        ("the bed", (-4.7, -2, 0), ((-8.9, -1.7), (-5.9, 0.6))),
    ],
)
def test_furniture_is_found_in_a_real_capture(apartment, models, text, start, footprint):
    rig = rig_in(dataclasses.replace(apartment, start=start))
    result = search(rig, models, Goal(text=text), SearchConfig(max_travel_m=15))
    assert result.outcome is Outcome.FOUND and rig.simulator.body.collisions == 0
    assert Region(footprint).holds(np.array([result.answer.position]))[0]


def test_pieces_are_the_things_and_not_the_surfaces(world):
    frame = rig_in(dataclasses.replace(world, target=NEAR)).look()
    small = [each for each in Surfaces(frame).pieces() if each.size_m < 0.5 and each.whole]
    assert any(is_on(each.centre, NEAR) and each.size_m > 0.2 for each in small) and len(small) < 6


def test_only_what_is_seen_closely_is_searched_and_context_orders_the_rest(world):
    frame = rig_in(dataclasses.replace(world, start=(-2.5, -0.9, 0), target=(0, -0.9, 0))).look()
    coverage = Coverage(0, 2.0)
    coverage.see(Surfaces(frame))
    coverage.expect_floor(np.array([(-2.5, 1.1), (1.1, -0.9)]))
    spots = coverage.spots
    away_m = np.linalg.norm(spots["point"] - frame.stance.eye, axis=1)
    assert spots["searched"].any() and away_m[spots["searched"]].max() < 2 < away_m.max()
    before = coverage.pending()[1]
    coverage.rate(rig_in(dataclasses.replace(world, start=(-2.5, -0.9, np.pi))).look(), 0)
    coverage.rate(frame, 3)
    pending, after = coverage.pending()
    behind = pending["point"][:, 1] > 1
    assert (after[behind] == before[behind]).all() and np.median(after / before) > 1.5


@pytest.mark.parametrize(
    ("text", "size_m"),
    [
        ("the red Sofa", 1),
        ("mug on the table", USUAL_M),
        ("a toy piano", USUAL_M),
        ("PN-7", USUAL_M),
    ],
)
def test_a_size_is_guessed_from_the_noun(text, size_m):
    assert size_of(text) == size_m


@given(st.lists(st.tuples(st.floats(), st.floats()), max_size=4))
def test_a_region_is_sound_or_refused(corners):
    try:
        region = Region(tuple(corners))
        reach_m = region.reach_m(np.zeros(2))
    except SettingError:
        return
    assert 0 < reach_m <= 200 and not region.holds(np.array([[reach_m, 0.0]]))[0]


@pytest.mark.parametrize("seed", [2, 3])
def test_every_room_of_a_generated_home_can_be_reached(seed):
    home = generate_home(seed)
    world = build_world(home.parts, home.labels, (*home.start_deg[:2], 0))
    roomy = world.map.clearance_m > 0.5
    reached = Paths(world.map, np.array(world.start[:2]), 0.2).reached
    assert reached[roomy].mean() > 0.97 and {"teapot", "sofa"} <= set(home.labels)


def test_a_rehearsal_moves_the_thing_about_and_maps_the_outcome(focal, tmp_path):
    ply.write(tmp_path / "ball.ply", put(props.football(), 0, 0))
    thing = "objects: [{path: ball.ply, label: soccer ball, up: +z, scale: 1, position: [2, 0, 0]}]"
    (file := tmp_path / "lab.yaml").write_text(ROOMS + thing)
    words = ("evaluate", file, "--episodes", 1, "--out", tmp_path / "out", "--json")
    report = json.loads(focal(*words)[1])
    assert (report["success"], report["false_finds"], report["collisions"]) == (1, 0, 0)
    assert 0 < report["spl"] <= 1 and np.std(Image.open(tmp_path / "out/map.png")) > 10
    assert "Unknown thing 'drill'" in focal(*words, "--sought", "drill")[2]
    file.write_text(ROOMS)
    assert "things of up to" in focal("evaluate", tmp_path / "." / "lab.yaml", "--seed", 1)[2]


@pytest.mark.parametrize(
    ("item", "words"),
    [
        ("boxes: [{position: [0, 0, 0]}]", "needs a 'size'"),
        ("boxes: [{size: [1200, 800, 740]}]", "Give it in metres"),
        ("tables: [{size: [1, 1, 1], colour: teak}]", "no colour"),
    ],
)
def test_a_slip_in_a_typed_item_is_named(focal, tmp_path, item, words):
    (tmp_path / "room.yaml").write_text(f"\n{item}")
    error = focal("search", tmp_path / "room.yaml")[2]
    assert words in error and "line 2" in error
