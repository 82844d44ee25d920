import json
import re
from unittest import mock

import numpy as np
import pytest
import torch
from torch import nn

from focal_ros import Frost
from focal_ros.errors import DataError, SettingError
from focal_ros.files import list_images, read_image, write_image
from focal_ros.frost import distil
from focal_ros.frost.codebook import Codebook
from focal_ros.frost.fit import fit_codebook, split_recording
from focal_ros.frost.imitation import ImitatedCorruption
from focal_ros.frost.sets import SetFitting
from focal_ros.frost.settings import FitConfig
from focal_ros.runtime.device import RuntimeConfig
from focal_ros.runtime.network import Network, Source
from focal_ros.runtime.pixels import InputSpec, to_pixels
from focal_ros.sim.corruptions import corrupt
from focal_ros.sim.optics import Optics


def dusty(image, seed):
    grain = np.random.default_rng(seed).normal(0, 14, (*image.shape[:2], 1))
    return (0.3 * image + np.array([130, 110, 80]) + grain).clip(0, 255).astype(np.uint8)


@pytest.fixture(scope="module")
def own_network():
    torch.manual_seed(0)
    layers = [
        nn.Conv2d(3, 16, 5, 4),
        nn.GroupNorm(4, 16),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3, 2),
        nn.BatchNorm2d(32),
    ]
    model = nn.Sequential(
        *layers, nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 10)
    )
    return Network(lambda: Source(model, "own", InputSpec(64, 96)), RuntimeConfig())


@pytest.fixture(scope="module")
def frames(things):
    return [
        np.roll(picture, shift, 1) for shift in range(0, 120, 10) for picture in things.values()
    ]


def test_an_imitation_has_the_conditions_level_and_noise(photos):
    pixels = to_pixels(photos[0], InputSpec())
    imitation = ImitatedCorruption.fit(
        pixels[:32], np.stack([dusty(x, i) for i, x in enumerate(pixels[32:])])
    )
    imitated, real = imitation.apply(pixels[0], np.random.default_rng(1)), dusty(pixels[0], 0)
    np.testing.assert_allclose(imitated.mean((0, 1)), real.mean((0, 1)), atol=15)
    assert np.diff(imitated.astype(float), axis=1).std() == pytest.approx(
        np.diff(real.astype(float), axis=1).std(), rel=0.35
    )


def test_a_fit_of_an_own_network_resumes_where_it_stopped(
    own_network, frames, tmp_path, monkeypatch
):
    config = FitConfig(96, 20, ("gaussian_noise",), tmp_path)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(SetFitting, "_judge", mock.Mock(side_effect=KeyboardInterrupt))
        fit_codebook(own_network, frames, config)
    monkeypatch.setattr(distil.Distiller, "fit", None)  # Nothing is trained again.
    fit_codebook(own_network, frames, config).save(tmp_path / "own.safetensors")
    frost = Frost(network=own_network, codebook=tmp_path / "own.safetensors")
    outputs, seen = frost.outputs([frames[0], corrupt(frames[0][::3, ::3], "gaussian_noise", 5, 0)])
    assert outputs.shape == (2, 10) and seen[0].corruption == "clean" != seen[1].corruption


def test_a_set_without_a_held_out_gain_is_dropped(own_network, frames, tmp_path, monkeypatch):
    monkeypatch.setattr(distil, "_RATE", 5.0)
    codebook = fit_codebook(own_network, frames, FitConfig(96, 20, ("brightness",), tmp_path))
    assert list(codebook.sets) == ["clean"] and codebook.set_for("brightness") == "clean"


def test_a_recording_is_split_into_what_is_clean_and_what_it_often_has(photos):
    frost, random = Frost(), np.random.default_rng(0)
    dim = Optics(light=0.01, most_gain=30)
    black = [np.zeros_like(photos[0][0])] * 40
    recording = [*photos[0], *(dim.photograph(each, random) for each in photos[0]), *black]
    clean, conditions = split_recording(frost.network, frost.codebook, recording)
    assert 48 <= len(clean) <= 64 and list(conditions) == ["own_low_light"]


def test_a_healthy_camera_needs_no_fit(focal, photos, tmp_path):
    for index, photo in enumerate(photos[0]):
        write_image(tmp_path / f"frames/{index}.png", photo)
    out = tmp_path / "mine.safetensors"
    status, said, _ = focal("frost", "fit", tmp_path / "frames", "--base", "-o", out)
    assert status == 0 and said.startswith("Nothing to fit") and not out.exists()


def test_too_few_frames_and_taken_names_are_refused(own_network, frames):
    with pytest.raises(DataError, match="Record 30 or more"):
        fit_codebook(own_network, frames[:5])
    with pytest.raises(SettingError, match="cannot be named 'fog'"):
        fit_codebook(own_network, frames, conditions={"fog": frames})


def test_a_recorded_condition_is_added_and_helps(focal, data, photos, tmp_path):
    for index, file in enumerate(list_images([data / "photos/imagenet"])[:360:3]):
        image = read_image(file)
        write_image(
            tmp_path / ("dusty" if index % 2 else "clean") / f"{index}.png",
            dusty(image, index) if index % 2 else image,
        )
    common = ("frost", "fit", tmp_path / "clean", "--model", "resnet18.a1_in1k")
    base, added = tmp_path / "base.safetensors", tmp_path / "added.safetensors"
    small = ("--views", 96, "--steps", 1, "--corruptions", "pixelate")
    assert focal(*common, *small, "-o", base)[0] == 0
    condition = ("--condition", f"dusty aisle={tmp_path / 'dusty'}")
    status, said, _ = focal(
        *common, "--views", 240, "--steps", 30, "--base", base, *condition, "-o", added
    )
    assert status == 0 and re.search(r"dusty aisle: \d+% untouched.* It helped", said)
    assert Codebook.load(added).groups[:-1] == Codebook.load(base).groups

    for index, photo in enumerate(photos[0]):
        write_image(tmp_path / f"test/{index}.png", dusty(photo, index))
    accuracy = {}
    for flags in ((), ("--no-frost",)):
        _, out, _ = focal(
            "classify",
            tmp_path / "test",
            "--json",
            "--model",
            "resnet18.a1_in1k",
            "--codebook",
            added,
            *flags,
        )
        lines = list(map(json.loads, out.splitlines()))
        accuracy[flags] = np.mean(np.array([line["class_index"] for line in lines]) == photos[1])
    assert np.mean([line["corruption"] == "dusty aisle" for line in lines]) > 0.8
    assert accuracy[()] > accuracy["--no-frost",] + 0.05
