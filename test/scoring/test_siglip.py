import subprocess
import sys

import numpy as np
import open_clip
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image

from focal_ros.recognition.default_texts import default_sentences
from focal_ros.scoring.clip import load_clip, tokenizer
from focal_ros.scoring.encoder import Encoder, EncoderConfig
from focal_ros.scoring.shipped_texts import shipped_texts
from focal_ros.scoring.words import token_ids

NAMES = {"model": "ViT-B-16-SigLIP2", "pretrained": "webli"}


@pytest.fixture(scope="module")
def siglip():
    return Encoder(EncoderConfig(**NAMES))


@pytest.fixture(scope="module")
def exact():
    return load_clip(**NAMES).requires_grad_(False)


@pytest.fixture(scope="module")
def tokenize():
    return tokenizer(NAMES["model"])


def test_images_match_open_clip(siglip, exact, things):
    preprocess = open_clip.image_transform(224, False, 0.5, 0.5, "squash", "bicubic")
    pixels = torch.stack([preprocess(Image.fromarray(each)) for each in things.values()])
    found = siglip.embed_images(list(things.values()))
    assert (found * exact.encode_image(pixels, True).numpy()).sum(1).min() > 0.995
    texts = siglip.embed_texts([f"a photo of a {name}." for name in things])
    assert (found @ texts.T).argmax(1).tolist() == [0, 1, 2]


def test_shipped_and_new_sentences_match_open_clip(siglip, exact, tokenize):
    sentences = ["a photo of a banana.", "a photo of a wall.", "Crème_pot #7, 赤いドリル"]
    expected = exact.encode_text(tokenize(sentences), True).numpy()
    for found in (siglip.embed_texts(sentences), siglip.open_text_tower()(sentences)):
        assert found.dtype == np.float32 and (found * expected).sum(1).min() > 0.999


@given(st.lists(st.text() | st.sampled_from(open_clip.IMAGENET_CLASSNAMES), min_size=1, max_size=3))
@example(["", "A  Photo_of\n&amp;amp; cafÃ© <eos> 🔧\U000e0041▁▁", "screwdriver " * 100])
def test_the_stored_words_give_the_whole_tokenizers_ids(siglip, tokenize, sentences):
    found = token_ids(siglip.open_text_tower()._folder / "words.sqlite", sentences)
    np.testing.assert_array_equal(found, tokenize(sentences))


def test_every_default_sentence_is_shipped(siglip, scorer):
    missing = set(default_sentences(scorer)) - shipped_texts(siglip.network.card).keys()
    assert not missing, "Run `python -m focal_ros.recognition.default_texts`."
    assert not shipped_texts(scorer.encoder.network.card)


def test_a_warm_start_needs_neither_torch_nor_a_network_even_for_a_new_sentence():
    Encoder(EncoderConfig(device="cpu", **NAMES)).open_text_tower()
    code = f"""
import socket, sys, uuid, numpy
socket.socket.connect = socket.getaddrinfo = lambda *_: sys.exit('went online')
from focal_ros.scoring.encoder import Encoder, EncoderConfig
encoder = Encoder(EncoderConfig(device='cpu', **{NAMES}))
texts = encoder.embed_texts([uuid.uuid4().hex])
found = encoder.embed_images([numpy.zeros((8, 8), 'uint8')]) @ texts.T
print(found.shape, 'torch' in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "(1, 1) False\n"
