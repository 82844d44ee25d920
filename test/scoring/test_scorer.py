import subprocess
import sys
import uuid

import numpy as np
import open_clip
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from focal_ros import ViewScorer
from focal_ros.errors import ModelError, SettingError
from focal_ros.scoring.clip import load_clip
from focal_ros.scoring.energy import view_energy


def test_similarity_matches_open_clip(scorer, things):
    model, _, preprocess = open_clip.create_model_and_transforms("ViT-B-32-quickgelu", "openai")
    columns = [0, 805, 849, 954]
    sentences = [f"a photo of a {open_clip.IMAGENET_CLASSNAMES[column]}." for column in columns]
    with torch.no_grad():
        images = model.eval().encode_image(
            torch.stack([preprocess(Image.fromarray(x)) for x in things.values()]), True
        )
        texts = model.encode_text(open_clip.tokenize(sentences), True)
    similarity = scorer.similarity(np.stack(list(things.values())))
    np.testing.assert_allclose(similarity[:, columns], images @ texts.T, atol=0.004)
    assert [scorer.labels[index] for index in similarity.argmax(1)] == list(things)


def test_energy_is_the_published_formula(scorer, things):
    images = list(things.values())
    similarity = scorer.similarity(images)
    np.testing.assert_allclose(scorer.energy(images), similarity.mean(1) - 0.33 * similarity.max(1))
    assert scorer.energy(np.zeros((0, 8, 8, 3), np.uint8)).shape == (0,)


@given(st.integers(1, 12), st.floats(0.05, 3), st.integers(0, 99))
def test_a_better_top_match_always_lowers_the_energy(prompts, top_weight, seed):
    similarity = np.random.default_rng(seed).uniform(0.1, 0.3, prompts)
    better = similarity + 0.05 * (similarity == similarity.max())
    assert view_energy(better, top_weight) <= view_energy(similarity, top_weight) + 1e-12


def test_a_single_prompt_prefers_its_own_thing(things):
    assert (
        list(things)[ViewScorer(prompts=["banana"]).energy(list(things.values())).argmin()]
        == "banana"
    )


def test_a_new_prompt_is_embedded_offline_and_only_once(scorer):
    prompt = f"crème {uuid.uuid4().hex} {{x}}"
    code = f"""
import socket, sys
socket.socket.connect = socket.getaddrinfo = lambda *_: sys.exit('went online')
from focal_ros import ViewScorer
scorer = ViewScorer(prompts=[{prompt!r}], device='cpu')
print(scorer.vocabulary.vectors.sum(), 'torch' in sys.modules)
"""
    first, second = (
        subprocess.check_output([sys.executable, "-c", code], text=True).split() for _ in range(2)
    )
    assert first[0] == second[0] and second[1] == "False"


def test_the_encoder_gives_a_mid_layer_and_takes_other_norms(scorer, things):
    encoder, images = scorer.encoder, [things["teapot"]]
    assert encoder.mid_layer(images).shape == (1, 49, 768)
    before = encoder.embed_images(images)
    assert abs(encoder.embed_images(images, 1.2 * encoder.network.own_norms) - before).max() > 0.01
    np.testing.assert_array_equal(encoder.embed_images(images), before)


def test_openai_weights_always_get_quick_gelu():
    assert "QuickGELU" in repr(load_clip("ViT-B-32", "openai").visual)


@pytest.mark.parametrize(
    ("settings", "error", "words"),
    [
        ({"model": "ViT-B-33"}, ModelError, "Did you mean 'ViT-B-32'"),
        ({"pretrained": "opnai"}, ModelError, "Did you mean 'openai'"),
        ({"prompts": ["mug", " "]}, SettingError, "non-empty"),
        ({"prompts": "mug"}, SettingError, "prompts"),
        ({"template": "a photo"}, SettingError, "where the name goes"),
    ],
)
def test_mistakes_name_the_fix(settings, error, words):
    with pytest.raises(error, match=words):
        ViewScorer(**settings)


def test_a_prompt_file_as_people_save_it(tmp_path, scorer):
    text = "# kitchen\r\n\r\n mug \r\ncre\u0300me\u00a0pot\r\ncrème pot\rbanana"
    (file := tmp_path / "names.txt").write_bytes(text.encode("utf-8-sig"))
    own = ViewScorer(prompts_file=file)
    assert own.labels == ("mug", "crème pot", "banana")
    own.set_prompts(["bowl"])
    own.set_prompts([])
    assert len(own.labels) == 3


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("mug\ncafé".encode("cp1252"), "line 2, is not UTF-8"),
        ("mug".encode("utf-16"), "not UTF-8"),
        ("mug".encode("utf-16-le"), "not UTF-8"),
        (b"\n# nothing\n", "holds no names"),
    ],
)
def test_an_unusable_prompt_file_is_named(tmp_path, content, words):
    (file := tmp_path / "names.txt").write_bytes(content)
    with pytest.raises(SettingError, match=words):
        ViewScorer(prompts_file=file)
