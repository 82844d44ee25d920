import dataclasses
import json

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from focal_ros import Frost
from focal_ros.bench.frost.ffmpeg_camera import damage
from focal_ros.corruption_names import CORRUPTIONS, FAULTS
from focal_ros.errors import ModelError
from focal_ros.files import list_images, read_image
from focal_ros.frost.classifier import run_blended
from focal_ros.frost.codebook import SHIPPED, Codebook, Diagnosis, open_codebook
from focal_ros.frost.damage import CAMERA
from focal_ros.frost.hysteresis import Hysteresis
from focal_ros.frost.samples import Sample, draw_views
from focal_ros.frost.spectrum import features, median_level
from focal_ros.sim.corruptions import corrupt


@pytest.fixture(scope="module")
def frost():
    return Frost()


def accuracies(frost, images, labels):
    adapted, seen = frost.outputs(images)
    return (
        np.mean(frost.network(images).argmax(1) == labels),
        np.mean(adapted.argmax(1) == labels),
        seen,
    )


@pytest.mark.parametrize("name", CORRUPTIONS)
def test_severe_corruptions_are_named(frost, photos, name):
    pixels = frost.network.pixels(photos[0][:8])
    groups = [
        frost.codebook.diagnose(corrupt(frame, name, 5, seed)).group
        for seed, frame in enumerate(pixels)
    ]
    names = {name, "compression"} if name == "jpeg_compression" else {name}
    assert np.mean([bool(names & set(group.split("+"))) for group in groups]) >= 0.75


@pytest.mark.parametrize("size", [(256, 256), (640, 480), (1920, 1080)])
@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_noise_is_named_and_repaired_at_camera_resolutions(frost, photos, size, mode):
    count = 24 if size[0] < 1000 else 6
    frames = [np.asarray(Image.fromarray(photo).resize(size)) for photo in photos[0][:count]]
    noisy = [
        np.asarray(Image.fromarray(corrupt(frame, "gaussian_noise", 5, 0)).convert(mode))
        for frame in frames
    ]
    plain, adapted, seen = accuracies(frost, noisy, photos[1][:count])
    assert np.mean(["noise" in each.group or each.group == "low_light" for each in seen]) > 0.8
    assert adapted > plain if size[0] == 256 else adapted >= plain - 1 / count


@pytest.mark.parametrize("kind", ["clean", "dark", "jpeg", "on a wall"])
def test_ordinary_frames_lose_no_accuracy(frost, photos, tmp_path, kind):
    def ordinary(photo):
        if kind == "jpeg":
            Image.fromarray(photo).save(tmp_path / "a.jpg", quality=70)
            return read_image(tmp_path / "a.jpg")
        if kind == "on a wall":
            return np.pad(photo, ((112, 112), (192, 192), (0, 0)), constant_values=205)
        return photo // 5 if kind == "dark" else photo

    plain, adapted, _ = accuracies(frost, list(map(ordinary, photos[0])), photos[1])
    assert adapted >= plain - 2 / 64


def test_real_blur_is_rated_worse_than_the_same_scene_sharp(frost, data):
    def quality(folder):
        pixels = frost.network.pixels(
            list(map(read_image, list_images([data / "degraded/blur" / folder])))
        )
        return np.mean([frost.codebook.diagnose(frame).quality for frame in pixels])

    assert quality("sharp") > max(quality("defocus"), quality("motion"))


@pytest.mark.parametrize(("kind", "named"), [("dusk", "low_light"), ("steam", "haze")])
def test_another_generators_damage_is_named_and_repaired(frost, photos, kind, named):
    random = np.random.default_rng(0)
    damaged = [damage(photo, kind, 2, random) for photo in photos[0][:32]]
    plain, adapted, seen = accuracies(frost, damaged, photos[1][:32])
    assert np.mean([named in dict(each.blend) for each in seen]) > 0.7 and adapted > plain


@given(st.integers(0, 2**31))
def test_a_blend_stays_between_the_sets(frost, things, seed):
    sample = Sample(CAMERA, draw_views([things["teapot"]], (224, 224), 1, seed)[0], seed)
    pixels, shares = sample.draw(things["teapot"], (224, 224))
    seen, sets = frost.codebook.diagnose(pixels), np.stack(list(frost.codebook.sets.values()))
    assert 0.5 < sum(shares.values()) < 1.001 and sum(dict(seen.blend).values()) < 1.001
    assert (seen.norm_set == "clean") == (not seen.blend) and 0 < seen.quality < 1.001
    norms = frost.codebook.norms(seen.blend)
    assert (sets.min(0) - 1e-3 <= norms).all() and (norms <= sets.max(0) + 1e-3).all()


def test_the_median_level_is_read_from_the_features():
    ramp = np.linspace(0, 100, 224).astype(np.uint8)[:, None, None]
    assert median_level(features(np.tile(ramp, (1, 224, 3)))) == pytest.approx(50, abs=2)


def test_the_clip_codebook_helps_in_noise(scorer, photos):
    network, (images, labels) = scorer.encoder.network, photos
    codebook = open_codebook("", network)
    noisy = np.stack([corrupt(frame, "shot_noise", 5, 0) for frame in network.pixels(images)])
    adapted = run_blended(network, codebook, noisy, list(map(codebook.diagnose, noisy)))
    assert np.mean(scorer.vocabulary.similarity(adapted).argmax(1) == labels) > np.mean(
        scorer.similarity(noisy).argmax(1) == labels
    )


@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_blank_frame_is_harmless(frost, level):
    blank = np.full((224, 224, 3), level, np.uint8)
    assert np.isfinite(features(blank)).all() and np.isfinite(frost.outputs([blank])[0]).all()
    assert frost.classify([blank])[0][1].corruption in FAULTS


def test_a_hopeless_corruption_keeps_a_positive_quality(frost, things):
    groups = tuple(dataclasses.replace(group, agreement=0.0) for group in frost.codebook.groups)
    (pixels,) = frost.network.pixels([corrupt(things["teapot"], "shot_noise", 5, 0)])
    assert dataclasses.replace(frost.codebook, groups=groups).diagnose(pixels).quality > 0


def test_a_mixed_batch_gives_each_frame_its_own_set(frost, things):
    frames = [
        things["teapot"],
        corrupt(things["banana"], "shot_noise", 5, 0),
        corrupt(things["teapot"], "fog", 5, 0),
    ]
    together, seen = frost.outputs(frames)
    assert len({each.norm_set for each in seen}) > 1
    np.testing.assert_allclose(
        together, [frost.outputs([frame])[0][0] for frame in frames], atol=0.05
    )


def test_hysteresis_ignores_flicker_and_follows_change():
    hysteresis = Hysteresis(3)
    stream = [
        Diagnosis(name, name, 1, name, index) for index, name in enumerate("aababbaabbbbcdcc")
    ]
    held = list(map(hysteresis.update, stream))
    assert "".join(each.norm_set for each in held) == "aaaaaaaaaabbbbcc"
    assert [each.quality for each in held] == list(range(16))


def test_a_codebook_survives_saving(frost, tmp_path, things):
    frost.codebook.save(tmp_path / "copy.safetensors")
    copy, (pixels,) = (
        Codebook.load(tmp_path / "copy.safetensors"),
        frost.network.pixels([things["teapot"]]),
    )
    assert copy.groups == frost.codebook.groups and copy.diagnose(
        pixels
    ) == frost.codebook.diagnose(pixels)
    assert len(copy.groups) > 6


def test_wrong_codebooks_are_refused_clearly(frost, tmp_path):
    (other,) = (path for path in SHIPPED.iterdir() if "resnet" not in path.name)
    with pytest.raises(ModelError, match=r"fitted for ViT-B-32.*not for resnet50"):
        Frost(codebook=other)
    dataclasses.replace(frost.codebook, fingerprint="retrained").save(
        tmp_path / "retrained.safetensors"
    )
    with pytest.raises(ModelError, match="retrained"):
        Frost(codebook=tmp_path / "retrained.safetensors")
    safetensors.numpy.save_file({}, tmp_path / "new", {"frost": json.dumps({"format_version": 99})})
    with pytest.raises(ModelError, match="Upgrade"):
        Codebook.load(tmp_path / "new")
    (tmp_path / "cut").write_bytes(other.read_bytes()[:50_000])
    with pytest.raises(ModelError, match="not a readable"):
        Codebook.load(tmp_path / "cut")
    with pytest.raises(ModelError, match="No codebook ships for resnet18"):
        Frost(model="resnet18.a1_in1k")
