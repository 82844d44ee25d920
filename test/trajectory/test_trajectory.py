import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from focal_ros.files import write_image
from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.poses import look_at, pose, turn
from focal_ros.geometry.robot import Stance
from focal_ros.recordings import messages
from focal_ros.recordings.recorder import Recorder
from focal_ros.search.evidence import Evidence
from focal_ros.search.space import directions
from focal_ros.search.types import View
from focal_ros.splats.render import make_renderer
from focal_ros.trajectory import triplets
from focal_ros.trajectory.footage import recorded
from focal_ros.trajectory.head import open_head
from focal_ros.trajectory.losses import trajectory_loss, vicreg_loss
from focal_ros.trajectory.resnet import SmallResNet

TEAPOT = np.array([0.1, 0, 0.7])


@pytest.fixture(scope="module")
def head(scorer):
    return open_head("", scorer.encoder.network)


@pytest.fixture(scope="module")
def walk(room):
    """Once round the teapot, in steps of 10 degrees."""
    eyes = TEAPOT + 0.7 * directions(np.radians(np.arange(0, 360, 10)), -0.6)
    poses = np.array([look_at(eye, TEAPOT) for eye in eyes])
    return make_renderer(room.parts).render(poses, Pinhole.centred(160, 160, 260)).rgb, poses


def write_bag(path, frames, poses):
    with Recorder(path) as bag:
        for time_s, (rgb, T) in enumerate(zip(frames, poses, strict=True), 1):
            moved = {"transforms": [messages.transform(time_s, "odom", "eye", T)]}
            bag.write("/tf", "tf2_msgs/msg/TFMessage", time_s, moved)
            bag.write(
                "/eye",
                "sensor_msgs/msg/Image",
                time_s,
                messages.image(messages.header(time_s, "eye"), rgb),
            )
    return path


def shaken(rgb, count):
    noise = np.random.default_rng(0).normal(0, 3, (count, *rgb.shape))
    return (rgb + noise).clip(0, 255).astype(np.uint8)


@given(st.floats(0.05, 1.2), st.floats(0.05, 1.2), st.floats(0.1, 10))
def test_a_great_circle_is_straight_at_any_pace_and_scale(before, after, scale):
    left, centre, right = torch.tensor(directions(np.array([-before, 0, after]), 0))[:, None]
    assert trajectory_loss(scale * left, centre, right) == pytest.approx(-1)
    assert trajectory_loss(left, centre, left) == pytest.approx(1)


def test_standing_still_gives_no_nan():
    same = torch.ones(4, 8, requires_grad=True)
    (trajectory_loss(same, same, same) + vicreg_loss(same, same)).backward()
    assert same.grad.isfinite().all()


def test_vicreg_wants_agreement_spread_and_independence():
    a = torch.randn(4000, 4, generator=torch.Generator().manual_seed(0))
    assert vicreg_loss(a, a) < 0.5
    assert vicreg_loss(a, a + 1) == pytest.approx(25, abs=0.5)
    assert vicreg_loss(0 * a, 0 * a) == pytest.approx(24.75)
    assert vicreg_loss(*[a[:, [0, 0, 1, 2]]] * 2) == pytest.approx(1, abs=0.5)


@given(st.lists(st.floats(0, 4), min_size=60, max_size=120))
def test_triplets_are_evenly_spaced_whatever_the_speed(steps_deg):
    yaws = np.cumsum(steps_deg)
    found = triplets.by_pose(np.array([pose(turn(yaw=np.radians(yaw))) for yaw in yaws]))
    gaps = np.diff(yaws[found])
    assert ((gaps > 11.99) & (gaps < 16.01)).all() and len(found) >= np.ptp(yaws) // 16 - 1


def test_standing_or_turning_back_gives_no_triplet(walk):
    jitter = np.random.default_rng(0).normal(0, 0.01, (2000, 3))
    assert not len(triplets.by_pose(np.array([pose(turn(*each), each) for each in jitter])))
    assert not len(triplets.by_pose(walk[1][[0, 2, 0, 2, 0]]))
    assert not len(triplets.by_look(shaken(walk[0][0], 50))) and len(triplets.by_look(walk[0])) > 8


def test_unordered_views_give_their_midpoints():
    found = triplets.on_sphere(directions(np.radians([0, 60, 30, 90, 200]), 0))
    assert sorted(found.tolist()) == [[0, 2, 1], [2, 1, 3]]


def test_the_estimated_rotation_grows_with_the_real_one(head, scorer, walk):
    embeddings = head(scorer.encoder.mid_layer([*walk[0][::2], *shaken(walk[0][0], 2)]))
    turned = [
        head.rotation_deg(embeddings[:18], np.roll(embeddings[:18], n, 0)).mean() for n in (1, 2, 4)
    ]
    assert head.rotation_deg(*embeddings[-2:]) < 15 < turned[0] < turned[1] < turned[2]


def test_views_that_look_alike_count_once_and_make_other_sides_less_worth_a_visit(head):
    def evidence(embeddings, head):
        gathered = Evidence(None, head)
        for index, embedding in enumerate(embeddings):
            stance = Stance.floating(look_at(directions(index, 0), (0, 0, 0)))
            where = {"stamp_s": 0, "stance": stance, "box": (0, 0, 0), "gaze": np.zeros(3)}
            gathered.add(View(None, 0, np.ones(1), index, pose_embedding=embedding, **where))
        return len(gathered.views), gathered.changeability()

    alike = np.eye(3) * head.angles[0, 1] / 2**0.5
    assert evidence(np.ones((3, 3)), head)[0] == 1
    assert (
        evidence(alike, None) == (3, 1)
        and evidence(alike, head)[1] < 0.6 < evidence(np.eye(3), head)[1]
    )


def test_a_bag_gives_poses_and_a_folder_does_not(walk, tmp_path):
    footage = recorded(write_bag(tmp_path / "run.mcap", *walk))
    assert len(footage.triplets) == 16 and footage.pairs[0] == pytest.approx((0, 1, 20), abs=0.1)
    for index, rgb in enumerate(walk[0]):
        write_image(tmp_path / f"frames/{index}.png", rgb)
    footage = recorded(tmp_path / "frames")
    assert len(footage.triplets) > 8 and not len(footage.pairs)


def test_the_loss_straightens_a_trained_heads_path(focal, scorer, walk, tmp_path):
    bag, tokens, bends = (
        write_bag(tmp_path / "run.mcap", *walk),
        scorer.encoder.mid_layer(walk[0]),
        [],
    )
    for weight in (0, 5):
        words = ("-o", tmp_path / "head.safetensors", "--steps", 60, "--trajectory-weight", weight)
        assert focal("trajectory", "train", bag, *words)[0] == 0
        path = torch.tensor(open_head(str(words[1]), scorer.encoder.network)(tokens))
        bends.append(trajectory_loss(path[:-2], path[1:-1], path[2:]))
    assert bends[1] < min(bends[0] - 0.2, -0.7)


def test_the_resnet_trains_from_the_simulator_and_loads(focal, tmp_path):
    words = ("--form", "resnet", "--orbits", 2, "--steps", 3, "--resnet-width", 4)
    assert focal("trajectory", "train", "-o", tmp_path / "net.safetensors", *words)[0] == 0
    model, pixels = (
        SmallResNet.load(tmp_path / "net.safetensors"),
        torch.zeros(2, 32, 32, 3, dtype=torch.uint8),
    )
    assert (model(pixels).shape, model(pixels, stages=3).shape) == ((2, 32), (2, 16 * 8 * 8))
    assert model.stem[1].num_batches_tracked == 3


def test_a_standing_robot_is_told_to_move(focal, walk, tmp_path):
    bag = write_bag(tmp_path / "run.mcap", shaken(walk[0][0], 30), walk[1][[0] * 30])
    status, _, err = focal("trajectory", "train", bag, "-o", tmp_path / "head.safetensors")
    assert (
        status == 1
        and "There are 0 triplets" in err
        and not (tmp_path / "head.safetensors").exists()
    )


def test_a_replay_takes_keyframes_of_new_views_only(focal, walk, tmp_path):
    frames = [*shaken(walk[0][0], 4), *walk[0][6::6], walk[0][6]]
    bag = write_bag(tmp_path / "run.mcap", frames, walk[1][: len(frames)])
    assert focal("replay", bag, "--out", tmp_path / "out", "--no-frost")[0] == 0
    keys = [json.loads(line)["keyframe"] for line in (tmp_path / "out/frames.jsonl").open()]
    assert keys[:5] == [True, False, False, False, True] and not keys[-1]
    assert f"of {sum(keys)})" in (tmp_path / "out/report.html").read_text()
