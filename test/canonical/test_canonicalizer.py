import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from focal_ros import Canonicalizer, Family
from focal_ros.canonical.light import Colour, Contrast
from focal_ros.canonical.stream import Stream
from focal_ros.canonical.viewpoint import Viewpoint
from focal_ros.canonical.warps import Rotation
from focal_ros.errors import DataError, ModelError, SettingError
from focal_ros.files import read_image, write_image
from focal_ros.geometry.camera import Pinhole

ALL = ("rotation", "colour", "contrast")


@pytest.fixture
def repair(scorer):
    return lambda *vary, **settings: Canonicalizer(None, scorer, vary=vary, **settings)


@pytest.fixture(scope="module")
def few(photos):
    return photos[0][::6]


def turned(rgb, degrees):
    return Rotation().apply(rgb, np.array([degrees % 360.0]))


class Negative(Family):
    names, limits, refinements = ("negative",), ((0.0, 1.0),), 0

    def apply(self, rgb, values):
        return (rgb + values[0] * (255 - 2.0 * rgb)).astype(np.uint8)


@pytest.mark.parametrize("settings", [{}, {"angles": 0}, {"preset": "published", "angles": 4}])
def test_all_quarter_turns_give_the_same_result_with_the_check_off(repair, things, settings):
    repair = repair("rotation", check=False, **settings)
    noise = np.random.default_rng(0).integers(0, 256, (75, 100, 3), np.uint8)
    for rgb in (things["teapot"], noise):
        results = [repair(np.rot90(rgb, quarters)) for quarters in range(4)]
        for quarters, result in enumerate(results):
            np.testing.assert_array_equal(result.image, results[0].image)
            apart = (
                result.values["rotation_deg"] + 90 * quarters - results[0].values["rotation_deg"]
            )
            assert (apart + 1) % 360 == pytest.approx(1)


def test_turned_photos_are_righted_and_upright_ones_cost_little(repair, few):
    repair = repair("rotation")
    found = [repair(turned(rgb, 45 * i)).values["rotation_deg"] for i, rgb in enumerate(few)]
    assert np.mean(found == -45 * np.arange(len(few)) % 360) > 0.7
    assert np.median([repair(rgb).evaluations for rgb in few]) <= 2


def test_a_free_angle_is_found_between_the_steps(repair, few):
    repair = repair("rotation", angles=0)
    found = [repair(turned(rgb, -67)).values["rotation_deg"] for rgb in few[:7]]
    assert np.median(abs(np.subtract(found, 67))) < 10


@pytest.mark.parametrize(
    ("name", "family", "values"),
    [("colour", Colour(), (-0.7, 0.8)), ("contrast", Contrast(), (1.4,))],
)
def test_light_is_restored(repair, few, name, family, values):
    results = [repair(name)(family.apply(rgb, np.array(values))) for rgb in few[:7]]
    assert np.median([abs(each.steps[0][1] + values).max() for each in results]) < max(values) / 2


def test_the_preset_spends_what_the_paper_does(repair, things):
    dark = Contrast().apply(things["banana"], np.array([1.0]))
    assert repair("contrast", preset="published")(dark).evaluations in range(10, 13)


def test_night_brightens_only_the_dark_and_a_crop_zooms_in(repair, things):
    assert repair("night")(things["banana"]).evaluations == 0
    assert repair("night")(things["banana"] // 24).image.mean() > things["banana"].mean() / 6
    small = np.pad(things["teapot"], ((480, 480), (640, 640), (0, 0)), "edge")
    assert repair("crop")(small).values["log_zoom"] > 0.3


def test_your_own_family_and_energy(scorer, things):
    rgb, prefers_dark = things["banana"] // 4, lambda pictures: [each.mean() for each in pictures]
    result = Canonicalizer(None, scorer, [Negative()], [(1.0, prefers_dark)])(255 - rgb)
    np.testing.assert_array_equal(result.image, rgb)
    with pytest.raises(ModelError, match="one finite number"):
        Canonicalizer(None, scorer, [Negative()], [(1.0, lambda _: [np.nan])])(rgb)


@pytest.mark.parametrize("shape", [(1, 1, 3), (3, 500), (64, 48, 1)])
@pytest.mark.parametrize("level", [0, 255])
def test_blank_and_odd_frames_pass_through(repair, shape, level):
    result = repair(*ALL, "night", "crop")(np.full(shape, level, np.uint8))
    assert np.isfinite(list(result.values.values())).all() and (result.image == level).all()


def test_mistakes_are_named(repair):
    with pytest.raises(SettingError, match="Did you mean 'rotation'"):
        repair("rotaton")
    with pytest.raises(DataError, match="uint8"):
        repair()(np.zeros((8, 8, 3)))
    with pytest.raises(ModelError, match="focal calibrate"):
        repair(fitted_energy=__file__)


def test_a_stream_is_cheap_ignores_a_glitch_and_follows_a_change(repair, few):
    stream, photo = Stream(repair(*ALL)), few[1]
    frames = [photo] * 20 + [np.rot90(photo)] + [photo] * 3 + [np.rot90(photo)] * 6
    results = list(map(stream, frames))
    assert [each.values["rotation_deg"] for each in results[:24]] == [0] * 24
    assert results[-1].values["rotation_deg"] == 270
    assert np.mean([each.evaluations for each in results[:20]]) < 0.5


def test_a_better_viewpoint_of_a_whole_object(scorer, data):
    whole = Viewpoint.of_splat(next(data.glob("objects/ycb_*mug*")) / "model.obj")
    from_below = whole.apply(np.zeros((1, 1, 3), np.uint8), np.array([0, -80.0]))
    result = Canonicalizer(None, scorer, [whole])(from_below)
    before, after = (
        scorer.labels[i] for i in scorer.similarity([from_below, result.image]).argmax(1)
    )
    assert {"mug", "cup"} & set(after.split()) and after != before
    with pytest.raises(DataError, match="do not map back"):
        result.boxes_to_original(np.zeros(4))


def test_a_lifted_frame_is_seen_from_the_side(things):
    rgb = things["banana"]
    family = Viewpoint.of_depth(rgb, np.ones(rgb.shape[:2]), Pinhole.centred(320, 240, 560))
    front, side = ((family.apply(rgb, np.array([a, 0.0])).min(2) < 250).mean() for a in (0.1, 60))
    assert side / front == pytest.approx(0.5, abs=0.1)


def test_the_command_prints_the_turn_and_writes_the_picture(focal, few, tmp_path):
    write_image(tmp_path / "in/é 1.png", np.rot90(few[1]))
    (tmp_path / "in/broken.jpg").write_bytes(b"")
    words = ("canonicalize", tmp_path / "in", "--vary", "rotation", "--json", "--out")
    status, out, err = focal(*words, tmp_path / "out")
    line = json.loads(out)
    assert status == 1 and "broken.jpg" in err and line["rotation_deg"] == 270 and line["label"]
    np.testing.assert_array_equal(read_image(Path(line["output"])), few[1])
    assert "would replace the pictures" in focal(*words, tmp_path / "in")[2]


def test_the_command_takes_depth_for_a_viewpoint(focal, things, tmp_path):
    write_image(tmp_path / "rgb.png", things["teapot"])
    Image.fromarray(np.full((240, 320), 900, np.uint16)).save(tmp_path / "mm.png")
    words = ("canonicalize", tmp_path / "rgb.png", "--vary", "viewpoint", "--json")
    assert "--splat or --depth" in focal(*words)[2]
    line = json.loads(focal(*words, "--depth", tmp_path / "mm.png")[1])
    assert line["label"] == "teapot" and abs(line["azimuth_deg"]) <= 30


def test_calibrating_learns_a_camera_that_hangs_upside_down(focal, repair, things, tmp_path):
    frames = [np.roll(np.rot90(things["teapot"], 2), 3 * i - 36, 1) for i in range(25)]
    for index, frame in enumerate(frames):
        write_image(tmp_path / f"frames/{index}.png", frame)
    path = tmp_path / "own.safetensors"
    status, _, err = focal("calibrate", tmp_path / "frames", "-o", path, "--groups", 50)
    assert status == 0, err
    assert repair("rotation")(frames[12]).values["rotation_deg"] == 180
    assert repair("rotation", fitted_energy=path)(frames[12]).values["rotation_deg"] == 0
