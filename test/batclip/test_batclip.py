import argparse
import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors import safe_open

from focal_ros import ViewScorer
from focal_ros.batclip import condition
from focal_ros.batclip.adapter import Adapter
from focal_ros.batclip.memory import FrameBuffer, NoveltyFilter
from focal_ros.batclip.paper import Batclip, batclip_loss, entropy
from focal_ros.bench.batclip.methods import Ours, predict
from focal_ros.bench.batclip.streams import load
from focal_ros.errors import FocalError
from focal_ros.recordings import messages
from focal_ros.recordings.recorder import Recorder
from focal_ros.search.models import Models


@pytest.fixture(scope="module")
def noisy(data):
    return load(argparse.Namespace(data=data, images=192), "cifar10").shifted("gaussian_noise")


@pytest.fixture(scope="module")
def ten(noisy):
    return ViewScorer(prompts=noisy.names)


@pytest.fixture(scope="module")
def adapted(ten, noisy):
    ours = Ours(ten, adapt=True, frost=False)
    predict(ours, noisy.images[:128], 16)
    ours.adapter.frozen = True
    return ours


def test_the_loss_is_the_papers():
    torch.manual_seed(0)
    features, texts = torch.randn(12, 8), torch.nn.functional.normalize(torch.randn(5, 8))
    logits = features @ texts.T
    means = {c: features[logits.argmax(1) == c].mean(0) for c in logits.argmax(1).tolist()}
    matching = sum(mean @ texts[c] for c, mean in means.items()) / len(means)
    apart = sum(
        1 - torch.cosine_similarity(a, b, 0)
        for a in means.values()
        for b in means.values()
        if a is not b
    )
    torch.testing.assert_close(
        batclip_loss(features, texts, logits), entropy(logits) - matching - apart
    )


def test_the_paper_moves_only_the_norms_of_both_encoders_and_resets(noisy, ten):
    model, images = Batclip([f"a photo of a {name}." for name in noisy.names]), noisy.images[:8]
    before = {name: each.clone() for name, each in model._clip.state_dict().items()}
    first = model(images)
    moved = [n for n, each in model._clip.state_dict().items() if not each.equal(before[n])]
    assert all("ln_" in name for name in moved)
    assert {name.startswith("visual") for name in moved} == {True, False}
    np.testing.assert_allclose(first, 100 * ten.similarity(images), atol=1)  # It is in int8.
    model.reset()
    np.testing.assert_array_equal(model(images), first)


def test_ours_gains_on_frames_that_it_has_not_seen(adapted, ten, noisy):
    images, labels = noisy.images[128:], noisy.labels[128:]
    before, after = (
        (each(images).argmax(1) == labels).mean() for each in (ten.similarity, adapted)
    )
    assert after > before + 0.05 and adapted.adapter.status()["batclip_steps"] >= 3


def test_one_scene_teaches_nothing(ten, noisy):
    ours, noise = (
        Ours(ten, adapt=True, frost=False),
        np.random.default_rng(0).normal(0, 3, (40, 32, 32, 3)),
    )
    predict(ours, (noisy.images[0] + noise).clip(0, 255).astype(np.uint8), 8)
    status = ours.adapter.status()
    assert (status["batclip_frames"], status["batclip_state"]) == (1, "waiting for variety")
    np.testing.assert_allclose(ours(noisy.images[:4]), ten.similarity(noisy.images[:4]), atol=1e-6)


def test_a_collapse_is_rolled_back(ten, noisy, monkeypatch):
    monkeypatch.setattr(condition, "_RATE", 2.0)
    ours = Ours(ten, adapt=True, frost=False)
    for at in range(0, len(noisy.images), 8):
        ours(noisy.images[at : at + 8])
        if ours.adapter.rollbacks:
            break
    assert ours.adapter.rollbacks == 1
    np.testing.assert_allclose(ours(noisy.images[:4]), ten.similarity(noisy.images[:4]), atol=1e-6)


def test_each_condition_has_its_own_state(adapted, ten):
    snapshot, own = adapted.adapter.snapshot, ten.encoder.network.own_norms
    assert snapshot.apply("fog", own, ten.vocabulary) == (own, ten.vocabulary)
    assert (snapshot.apply("clean", own, ten.vocabulary)[0] != own).any()


def test_a_search_keeps_the_state_that_it_began_with(ten, noisy):
    ours = Ours(ten, adapt=True, frost=False)
    pinned, probe = Models(ours.clip).for_goal("").steering, [noisy.images[-1]]
    before = pinned.rate(probe)[0].energy
    predict(ours, noisy.images[:32], 16)
    later = Models(ours.clip).for_goal("").steering
    assert pinned.rate(probe)[0].energy == before != later.rate(probe)[0].energy


def test_a_saved_state_loads_whole_and_holds_no_frame(adapted, ten, noisy, tmp_path):
    adapted.adapter.save(path := tmp_path / "state.safetensors")
    other = Ours(ten, adapt=True, frost=False)
    other.adapter.load(path)
    np.testing.assert_array_equal(other(noisy.images[:4]), adapted(noisy.images[:4]))
    with safe_open(path, "np") as file:
        assert json.loads(file.metadata()["batclip"])["format_version"] == 1
        assert {key[2:] for key in file.keys()} == {"change", "steps", "means", "counts"}  # noqa: SIM118


def test_a_wrong_file_is_neither_loaded_nor_replaced(scorer, tmp_path):
    (path := tmp_path / "other.safetensors").write_bytes(b"mine")
    for act in (Adapter(scorer).load, Adapter(scorer).save):
        with pytest.raises(FocalError, match="BATCLIP state"):
            act(path)
    assert path.read_bytes() == b"mine"


@given(st.lists(st.integers(1, 9), max_size=40))
def test_a_long_run_never_pushes_rarer_classes_out_of_memory(rare):
    frames = FrameBuffer()
    for label in [*rare, *[0] * 300]:
        frames.add(np.array([label]), label)
    pixels, labels = frames.sample(12, np.random.default_rng(0))
    assert len(frames) == 128 and set(labels) == {0, *rare} and (pixels[:, 0] == labels).all()


def test_a_covered_lens_is_never_learned_from():
    assert not NoveltyFilter().admits(np.full((224, 224, 3), 7, np.uint8))


def test_replay_adapts_and_leaves_a_state_to_start_from(focal, noisy, tmp_path):
    with Recorder(tmp_path / "run.mcap") as bag:
        for time_s, image in enumerate(noisy.images[:48], 1):
            bag.write(
                "/eye",
                "sensor_msgs/msg/Image",
                time_s,
                messages.image(messages.header(time_s, "eye"), image),
            )

    def energies(name, *flags):
        words = ("--out", tmp_path / name, "--no-frost", "--prompts", *noisy.names, *flags)
        assert focal("replay", tmp_path / "run.mcap", *words)[0] == 0
        lines = (tmp_path / name / "frames.jsonl").read_text().splitlines()
        return np.array([json.loads(line)["energy"] for line in lines])

    learning = energies("first", "--batclip")
    frozen = energies("second", "--batclip-state", tmp_path / "first/batclip.safetensors")
    assert frozen[:16].mean() < learning[:16].mean()
    assert not (tmp_path / "second/batclip.safetensors").exists()
