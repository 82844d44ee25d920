import json

import numpy as np
import pytest
import torch

from focal_ros import Frost
from focal_ros.errors import ModelError
from focal_ros.frost.codebook import shipped_codebook
from focal_ros.runtime.onnx_export import check_onnx, open_onnx, write_onnx

onnx = pytest.importorskip("onnx")


def exported(focal, path, *words):
    assert focal("export", "-o", path, *words)[0] == 0
    model = onnx.load(path)
    # TensorRT takes `uint8` only into a cast.
    assert [node.op_type for node in model.graph.node if "pixels" in node.input] == ["Cast"]
    assert not any(node.metadata_props for node in model.graph.node)
    session = open_onnx(path)
    return session, json.loads(session.get_modelmeta().custom_metadata_map["focal_ros"])


def test_clip_with_its_prompts_and_sets_agrees_with_the_scorer(focal, tmp_path, scorer, things):
    session, about = exported(focal, tmp_path / "clip.onnx", "--codebook")
    network = scorer.encoder.network
    pixels, sets = network.pixels(list(things.values())), shipped_codebook(network).sets
    assert about["format_version"] == 1 and tuple(about["labels"]) == scorer.labels
    for name in ("clean", "fog"):
        index = np.array([about["norm_sets"].index(name)], np.int32)
        (found,) = session.run(["similarity"], {"pixels": pixels, "norm_set": index})
        np.testing.assert_allclose(found, scorer.similarity(pixels, sets[name]), atol=0.01)


def test_a_classifier_takes_only_pixels(focal, tmp_path, things):
    session, about = exported(focal, tmp_path / "resnet.onnx", "--classifier")
    (logits,) = session.run(None, {"pixels": Frost().network.pixels([things["soccer ball"]])})
    assert about["labels"][logits.argmax()] == "soccer ball"


def test_a_file_that_differs_from_its_model_is_refused(tmp_path):
    class Shift(torch.nn.Module):
        by = 1

        def forward(self, x):
            return (x + self.by,)

    model, ones = Shift(), {"x": np.ones((2, 3), np.float32)}
    write_onnx(tmp_path / "a.onnx", model, ones, ["y"], {})
    assert check_onnx(tmp_path / "a.onnx", model, [ones]) == 0
    model.by = 2
    with pytest.raises(ModelError, match="differs from torch"):
        check_onnx(tmp_path / "a.onnx", model, [ones])


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["--answering", "--answer-model", "mine:Model"], "Only an open_clip model"),
        (["--answering", "--answer-model", ""], "Only an open_clip model"),
        (["--answering", "--classifier"], "not allowed with"),
        (["--answer-model", "ViT-B-16"], "add --answering"),
    ],
)
def test_an_answering_model_that_would_not_be_written_is_refused(focal, tmp_path, words, advice):
    status, _, errors = focal("export", "-o", tmp_path / "a.onnx", *words)
    assert status and advice in errors and not list(tmp_path.iterdir())
