import dataclasses
import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from focal_ros.errors import ModelError, SettingError
from focal_ros.geometry.grid import OCCUPIED
from focal_ros.geometry.poses import bearing, look_at, pose, wrap
from focal_ros.geometry.robot import RobotConfig, Stance
from focal_ros.motion.driver import Blocked
from focal_ros.recognition.namer import Namer
from focal_ros.recognition.own import OwnReader, OwnSteering
from focal_ros.search.evidence import Evidence
from focal_ros.search.loop import Watcher, search
from focal_ros.search.rigs import FreeRig, SimulatedRig
from focal_ros.search.settings import SearchConfig
from focal_ros.search.sighting import sight
from focal_ros.search.types import Goal, Outcome, View
from focal_ros.sim import props
from focal_ros.sim.room import put
from focal_ros.sim.settings import SensorConfig
from focal_ros.sim.simulator import Simulator
from focal_ros.splats.gaussians import Placed
from focal_ros.splats.render import make_renderer

CONFIG = SearchConfig()


def rig_for(world, start=None, config=CONFIG, robot=None, use_map=True, **sensors):
    world = dataclasses.replace(world, start=start or world.start)
    return SimulatedRig(
        Simulator(world, RobotConfig(**robot or {}), SensorConfig(**sensors)), config, use_map
    )


def off_course_deg(stance, xy):
    return abs(
        np.degrees(wrap(bearing(stance.forward)[0] - bearing(np.append(xy - stance.eye[:2], 0))[0]))
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"robot": {"drive": "holonomic"}},
        {"robot": {"pan_tilt": False}},
        {"use_map": False},
        {"odometry_drift": 0.02, "latency_s": 0.15, "depth_noise": 0.003, "exposure_s": 0.01},
        {"corruption": "gaussian_noise", "severity": 1},
    ],
    ids=str,
)
def test_a_poor_view_becomes_a_good_one(room, models, options):
    rig, seen = rig_for(room, **options), []
    result = search(rig, models, Goal(target=room.target), CONFIG, watcher=Watcher(seen.append))
    assert seen[0].answer.label != "teapot" and (result.outcome, result.answer.label) == (
        Outcome.FOUND,
        "teapot",
    )
    assert (
        result.answer.confidence > seen[0].answer.confidence + 0.3
        and result.best.energy < seen[0].view.energy
    )
    assert 0 < result.moves <= 8 and rig.simulator.body.collisions == 0
    assert np.linalg.norm(rig.simulator.stance.eye - result.best.stance.eye) < 0.6


def test_a_good_view_costs_no_move(room, models):
    result = search(rig_for(room, (0.1, 1.0, -np.pi / 2)), models, Goal(), CONFIG)
    assert (result.answer.label, result.moves, result.travel_m) == ("teapot", 0, 0)


@pytest.mark.parametrize("drive", ["differential", "none"])
def test_the_head_turns_before_any_wheel(room, models, drive):
    rig = rig_for(dataclasses.replace(room, target=None), (0.1, 1.0, 0), robot={"drive": drive})
    result = search(rig, models, Goal(target=room.target), CONFIG)
    assert (result.answer.label, result.moves, result.travel_m) == ("teapot", 1, 0)


def test_without_a_way_to_see_better_it_is_unsure(room, models):
    result = search(
        rig_for(room, robot={"drive": "none"}), models, Goal(target=room.target), CONFIG
    )
    assert result.outcome is Outcome.UNSURE and result.travel_m == 0


@pytest.mark.parametrize("depth_m", [None, np.full((480, 640), np.nan, np.float32)])
def test_it_works_without_depth(room, models, depth_m):
    rig = rig_for(room)
    capture = rig.simulator.capture
    rig.simulator.capture = lambda: dataclasses.replace(capture(), depth_m=depth_m)
    assert search(rig, models, Goal(target=room.target), CONFIG).answer.label == "teapot"


def test_a_blocked_viewpoint_is_dropped_and_the_search_goes_on(room, models):
    rig, asked = rig_for(room), []
    travel = rig.travel

    def refuse_the_first(viewpoint):
        asked.append(viewpoint)
        if len(asked) == 1:
            raise Blocked("Someone stands there.")
        yield from travel(viewpoint)

    rig.travel = refuse_the_first
    assert search(rig, models, Goal(target=room.target), CONFIG).answer.label == "teapot"
    assert all(np.linalg.norm(np.subtract(later.eye, asked[0].eye)) > 0.2 for later in asked[1:])


def test_candidates_respect_the_grid(room, models):
    cells = room.grid.cells.copy()
    cells[room.grid.index((0, 0.45))[0] :] = OCCUPIED
    world, rankings = (
        dataclasses.replace(room, grid=dataclasses.replace(room.grid, cells=cells)),
        [],
    )
    result = search(
        rig_for(world),
        models,
        Goal(target=room.target),
        CONFIG,
        watcher=Watcher(on_ranking=rankings.append),
    )
    assert result.moves and all(
        world.grid.clearance(each.options.eyes[:, :2]).min() > 0.23 for each in rankings
    )


def test_the_deadline_ends_it_with_the_best_so_far(room, models):
    config = SearchConfig(deadline_s=1.5)
    result = search(rig_for(room, config=config), models, Goal(target=room.target), config)
    assert result.outcome is Outcome.DEADLINE and result.best and result.travel_m < 0.6


def test_a_map_leads_straight_to_a_good_view(room, models):
    mapped = dataclasses.replace(models, known_map=make_renderer(room.parts))
    result = search(rig_for(room), mapped, Goal(target=room.target), SearchConfig(max_moves=1))
    assert result.answer.label == "teapot"


@pytest.mark.parametrize("kind", ["stale", "misaligned", "empty", "seen"])
def test_a_wrong_or_partial_map_never_decides_the_answer(room, models, kind):
    parts = {
        "stale": [
            *(part for part in room.parts if part.instance != 1),
            Placed(put(props.football(), 0.1, 0, 0.62)),
        ],
        "misaligned": [
            dataclasses.replace(part, T_world_file=pose(position=(-1.8, 1.7, 0.6)))
            for part in room.parts
        ],
    }.get(kind, [])
    known_map, config = (
        (None, SearchConfig(imagine="seen")) if kind == "seen" else (make_renderer(parts), CONFIG)
    )
    mapped = dataclasses.replace(models, known_map=known_map)
    assert search(rig_for(room), mapped, Goal(target=room.target), config).answer.label == "teapot"


def test_a_text_with_a_target_checks_that_thing(room, models):
    start = (0.1, 1.0, -np.pi / 2)
    yes, no = (
        search(
            rig_for(room, start),
            models,
            Goal(target=room.target, text=text),
            SearchConfig(max_moves=1),
        )
        for text in ("a teapot", "a banana")
    )
    assert (yes.outcome, no.outcome) == (Outcome.FOUND, Outcome.NONE_OF_THESE)


@pytest.mark.parametrize(
    ("seed", "eye"), list(enumerate([(-2.4, -3.4, 1.2), (3.2, -6.3, 1.0), (-4.7, -2, 1.4)]))
)
def test_explore_turns_a_tilted_pose_into_an_upright_view_of_furniture(
    apartment, models, scorer, seed, eye
):
    rig = FreeRig(
        rig_for(apartment).simulator, pose(Rotation.random(random_state=seed).as_matrix(), eye)
    )
    search(rig, models, Goal("explore"), CONFIG)
    final = rig.look()
    assert abs(final.stance.T_world_optical[2, 0]) < 0.1 and abs(final.stance.forward[2]) < 0.5
    vocabulary = scorer.embed_prompts(
        ["room with furniture", "blank wall", "ceiling", "bare floor", "blur"]
    )
    assert vocabulary.similarity(scorer.encoder.embed_images([final.rgb])).argmax() == 0


def test_sighting_boxes_the_thing_and_not_its_table(room):
    frame = rig_for(room, (0.1, 1.0, -np.pi / 2)).look()
    rows, columns = np.nonzero(frame.instance == 1)
    seen = sight(frame, np.array(room.target), 0.15)
    np.testing.assert_allclose(
        seen.box,
        ((columns.min() + columns.max()) / 2, (rows.min() + rows.max()) / 2, np.ptp(columns)),
        atol=14,
    )
    assert sight(frame, np.array([0.1, 3, 0.7]), 0.15).visibility == 0


def test_standing_still_adds_no_evidence_and_better_views_count_more():
    def view(eye, log_weight, *probabilities):
        stance = Stance.floating(look_at(eye, (0, 0, 0)))
        where = {"stamp_s": 0, "stance": stance, "box": (0, 0, 1), "gaze": np.zeros(3)}
        return View(None, 0, np.array(probabilities), log_weight, **where)

    evidence = Evidence(Namer(OwnReader(OwnSteering(None, ("mug", "bowl"), (0, 1)), steers=True)))
    evidence.add(view((1, 0, 0), 0, 0.6, 0.4))
    evidence.read()
    once = evidence.naming
    for _ in range(50):
        evidence.add(view((1, 0.01, 0), 0, 0.6, 0.4))
    evidence.read()
    assert evidence.naming == once
    evidence.add(better := view((0, 1, 0), 2, 0.3, 0.7))
    evidence.read()
    assert evidence.naming.label == "bowl" and evidence.best() is better


def test_the_documented_recogniser_steers_the_search(focal, monkeypatch, request):
    monkeypatch.syspath_prepend(request.config.rootpath / "docs/examples")
    status, out, _ = focal("search", "--recogniser", "own_recogniser:ResNet", "--json")
    result = json.loads(out)
    assert (
        status == 0
        and result["label"] == "teapot"
        and result["best"]["energy"] < result["first"]["energy"]
    )


def test_a_faulty_recogniser_and_bad_goals_are_named():
    with pytest.raises(ModelError, match=r"package\.module:Class"):
        OwnSteering.load("no_such_module:Thing")
    with pytest.raises(ModelError, match="scores from 0 to 1"):
        OwnSteering(lambda crops: [[7.0]], ("mug",), (0,)).rate([np.zeros((8, 8, 3), np.uint8)])
    for goal in (
        {"kind": "fnd"},
        {"kind": "find"},
        {"target": (np.nan, 0, 0)},
        {"kind": "explore", "target": (0, 0, 1)},
    ):
        with pytest.raises(SettingError):
            Goal(**goal)
