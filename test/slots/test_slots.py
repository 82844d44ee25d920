import argparse
import itertools
import json
import types

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from focal_ros import Segmenter
from focal_ros.bench.slots.scenes import Scenes, fg_ari, points_of, split
from focal_ros.errors import DataError, ModelError
from focal_ros.files import write_image
from focal_ros.geometry.poses import pose, transform, turn
from focal_ros.recordings.clouds import read_cloud
from focal_ros.recordings.posed_files import T_OPTICAL_OPENGL
from focal_ros.runtime import training
from focal_ros.slots.examples import training_scene
from focal_ros.slots.masks import parted
from focal_ros.slots.model import Moments
from focal_ros.slots.settings import FORMS
from focal_ros.slots.tokens import Tokens


@pytest.fixture(scope="module")
def segmenter():
    return Segmenter(adapt_budget_s=1e6)


@pytest.fixture(scope="module")
def varied(segmenter):
    def make(**settings):
        other = Segmenter(**{"adapt_budget_s": 1e6, **settings})
        other.backbone = segmenter.backbone
        return other

    return make


@pytest.fixture(scope="module")
def frames():
    return training_scene([5, 3]).views(4, 224)


@pytest.fixture(scope="module")
def crowded(data):
    scenes = Scenes(argparse.Namespace(data=data))
    return [scenes.views(1000 + index) for index in range(6)]


def test_the_score_is_the_adjusted_rand_index():
    assert fg_ari([0, 1, 1, 2, 2], [9, 5, 5, 3, 3]) == 1
    assert fg_ari([1, 1, 2, 3], [0, 0, 1, 1]) == pytest.approx(4 / 7)


@given(st.tuples(*[st.floats(-0.5, 0.5)] * 3))
def test_rays_through_a_point_have_their_centre_there(point):
    directions = torch.nn.functional.normalize(
        torch.tensor([[1.0, 0, -1], [0, 1, -1], [-1, -1, -1]])
    )
    point = torch.tensor(point)
    origins = point - directions * (directions @ point)[:, None]
    centre, _ = Moments(Tokens(None, origins[None], directions[None], None))(
        torch.full((1, 1, 3), 1 / 3)
    )
    torch.testing.assert_close(centre[0, 0], point, atol=0.03, rtol=0)


def test_only_background_parts_a_mask():
    labels = np.array([[1, 2, 1, 0, 1]], np.uint16)
    assert parted(labels).tolist() == [[1, 2, 1, 0, 3]] and parted(labels[:, :3]).min() == 1


@pytest.mark.parametrize("form", FORMS)
def test_adapting_helps_in_a_crowd_and_leaves_no_trace(segmenter, varied, crowded, form):
    direct, adapted = (
        [split(each, form, views)[0] for views in crowded]
        for each in (varied(adapt="off"), segmenter)
    )
    assert np.mean(adapted) > max(np.mean(direct), 0.65)
    assert split(segmenter, form, crowded[0])[0] == adapted[0]


def test_the_papers_way_changes_only_a_copy_of_the_weights(varied, frames):
    paper = varied(adapt="weights", adapt_steps=3)
    first, second = (paper.views(frames[:3]) for _ in range(2))
    np.testing.assert_array_equal(first.labels, second.labels)
    assert first.steps == 3


def test_steps_time_and_cancelling_each_end_the_adaptation(segmenter, varied, frames):
    rgb, calls = frames[0].rgb, itertools.count()
    assert segmenter.image(rgb).steps == 10
    assert segmenter.image(rgb, lambda: next(calls) == 2).steps == 2
    assert varied(adapt_budget_s=1e-9).image(rgb).steps == 0


def test_a_new_view_is_rendered_better_than_by_the_mean_colour(segmenter, frames):
    picture = segmenter.views(frames[:3]).render(frames[3].stance.T_world_optical, frames[3].camera)
    truth, things = frames[3].rgb.astype(float), frames[3].instance > 0
    assert (
        np.square(picture - truth)[things].mean()
        < np.square(truth.mean((0, 1)) - truth)[things].mean()
    )


def test_a_cloud_gives_the_same_things_in_any_sensor_frame(segmenter, frames):
    points = points_of(frames[0])
    turned = segmenter.points(transform(pose(turn(1, 2, 3)), points).reshape(-1, 3)).labels
    assert fg_ari(segmenter.points(points).labels, turned) > 0.9


@pytest.mark.parametrize(
    "points",
    [np.zeros((0, 3)), np.full((9, 3), np.nan), np.ones((50, 3)), np.mgrid[:30, :30, 1:2].T / 50],
)
def test_a_cloud_with_nothing_on_it_has_no_things(segmenter, points):
    labels = segmenter.points(points).labels
    assert labels.shape == points.shape[:-1] and not labels.any()


@pytest.mark.parametrize("shape", [(1, 1, 3), (480, 640), (20, 900, 3)])
def test_a_blank_picture_of_any_shape_gets_a_mask_of_that_shape(segmenter, shape):
    assert segmenter.image(np.zeros(shape, np.uint8)).labels.shape == shape[:2]


def test_mistakes_are_named(segmenter, frames):
    with pytest.raises(DataError, match="10 degrees or more apart"):
        segmenter.views([frames[0]] * 2)
    with pytest.raises(DataError, match="Only a segmentation of posed views"):
        segmenter.image(frames[0].rgb).render(np.eye(4), frames[0].camera)
    with pytest.raises(ModelError, match="focal slots train"):
        Segmenter(slot_models=[__file__])


@given(st.sampled_from("<>"), st.sampled_from([7, 8]), st.integers(0, 9), st.integers(0, 9))
def test_padding_and_byte_order_do_not_change_a_cloud(order, datatype, point_padding, row_padding):
    points, size = np.arange(1.0, 19).reshape(2, 3, 3), {7: 4, 8: 8}[datatype]
    rows = (
        b"".join(p[::-1].astype(f"{order}f{size}").tobytes() + bytes(point_padding) for p in row)
        + bytes(row_padding)
        for row in points
    )
    fields = [
        types.SimpleNamespace(name=name, offset=size * i, datatype=datatype)
        for i, name in enumerate("zyx")
    ]
    step = 3 * size + point_padding
    cloud = types.SimpleNamespace(
        height=2,
        width=3,
        fields=fields,
        is_bigendian=order == ">",
        point_step=step,
        row_step=3 * step + row_padding,
        data=b"".join(rows),
    )
    np.testing.assert_array_equal(read_cloud(cloud), points)
    cloud.data = cloud.data[:-30]
    with pytest.raises(DataError, match="bytes"):
        read_cloud(cloud)


def test_the_command_takes_each_form(focal, frames, tmp_path):
    listed = []
    for index, frame in enumerate(frames[:3]):
        write_image(tmp_path / f"in/{index}.png", frame.rgb)
        matrix = (frame.stance.T_world_optical @ T_OPTICAL_OPENGL).tolist()
        listed.append({"file_path": f"in/{index}.png", "transform_matrix": matrix})
    camera = frames[0].camera
    lens = {"fl_x": camera.fx, "fl_y": camera.fy, "cx": 112, "cy": 112, "w": 224, "h": 224}
    (tmp_path / "transforms.json").write_text(json.dumps({**lens, "frames": listed}))
    write_image(tmp_path / "mm.png", np.nan_to_num(1000 * frames[0].depth_m).astype(np.uint16))
    depth = (tmp_path / "in/0.png", "--depth", tmp_path / "mm.png", "--fov-deg", 30)
    for words in (
        depth,
        (*depth, "--points"),
        (tmp_path / "in", "--poses", tmp_path / "transforms.json"),
    ):
        status, out, err = focal("segment", *words, "--json", "--out", tmp_path / "out")
        line = json.loads(out.splitlines()[0])
        assert status == 0 and fg_ari(frames[0].instance, Image.open(line["mask"])) > 0.6, err
        assert Image.open(line["overlay"]).size == (224, 224) and line["things"][0]["label"]
        assert "--poses" in words or 0.5 < line["things"][0]["position"][2] < 1.4


def test_training_learns_and_its_file_replaces_the_shipped_model(focal, varied, frames, tmp_path):
    path = tmp_path / "own.safetensors"
    status, _, err = focal("slots", "train", "points", "-o", path, "--scenes", 50, "--steps", 120)
    assert status == 0, err
    own = varied(slot_models=[path])
    assert split(own, "points", frames)[0] > 0.6
    assert not own.models["points"][0].first.equal(varied().models["points"][0].first)


def test_interrupted_training_ends_where_an_unbroken_run_does(monkeypatch, tmp_path):
    monkeypatch.setenv("FOCAL_CACHE", str(tmp_path))
    monkeypatch.setattr(training, "_SAVE_EVERY_S", 0)

    def run(most_calls):
        torch.manual_seed(0)
        model, calls = torch.nn.Linear(3, 1), itertools.count(1)

        def loss_of(random):
            if next(calls) > most_calls:
                raise KeyboardInterrupt
            return (
                (model(torch.tensor(random.random(3)).float() + torch.rand(3)) - 1).square().sum()
            )

        training.train(model, loss_of, 10, 0.1, ("a line",))
        return model.weight

    whole = run(10)
    with pytest.raises(KeyboardInterrupt):
        run(6)
    assert run(4).equal(whole)


def test_an_inventory_places_and_names_what_is_on_the_side_table(focal):
    words = ("--kind", "inventory", "--target", 2.55, 1.5, 0.6, "--start", 1.3, 1.0, 20)
    result = json.loads(focal("search", *words, "--max-moves", 3, "--json")[1])
    places = {thing["label"]: thing["position"] for thing in result["things"]}
    assert places["banana"] == pytest.approx((2.5, 1.45, 0.57), abs=0.06)
    assert places["coffee mug"] == pytest.approx((2.55, 1.15, 0.6), abs=0.06)
    assert result["collisions"] == 0 < result["moves"] and len(result["things"]) <= 5
