"""What users hold still opens. Each folder here was written by that release, and never changes.

The numbers are what that release made of the same files.
"""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from rosbags.highlevel import AnyReader
from torch import nn

from focal_ros import Frost, Segmenter, ViewScorer
from focal_ros.batclip.adapter import Adapter
from focal_ros.canonical.fitted import open_fitted
from focal_ros.frost.export import export
from focal_ros.runtime.device import RuntimeConfig
from focal_ros.runtime.network import Network, Source
from focal_ros.runtime.norms import fingerprint
from focal_ros.runtime.onnx_export import open_onnx
from focal_ros.sim.world_file import read_world_file
from focal_ros.trajectory.head import open_head
from focal_ros.trajectory.resnet import SmallResNet

OLD = Path(__file__).parent / "v0.2.0"
PIXELS = np.tensordot([0, 1, 2, 70], np.indices((1, 224, 224, 3)), 1).astype(np.uint8)
FOGGY_LOGITS = [[8.70343, 12.18643]]


def close(found, expected, tolerance=1e-4):
    np.testing.assert_allclose(found, expected, atol=tolerance)


@pytest.fixture(scope="module")
def tiny_frost():
    model = nn.Sequential(
        nn.Conv2d(3, 2, 4, 4), nn.BatchNorm2d(2), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    )
    for each in model.parameters():
        each.data = (torch.arange(each.numel()) % 5 / 8 + 0.125).view(each.shape)
    network = Network(lambda: Source(model.eval(), "tiny"), RuntimeConfig())
    return Frost(network=network, codebook=str(OLD / "codebook.safetensors"))


def test_the_encoders_keep_their_fingerprints(scorer):
    for network, expected in (
        (scorer.encoder.network, "d95abde3df98cdcb"),
        (Frost().network, "5ffcd84475e46112"),
        (Segmenter().backbone, "c323e901ac246ecc"),
    ):
        # The card may have been cached under older libraries.
        assert network.card.fingerprint == fingerprint(network.load().module) == expected


def test_a_codebook(tiny_frost):
    logits, (seen,) = tiny_frost.outputs(PIXELS)
    assert (seen.corruption, seen.norm_set) == ("fog", "fog")
    close([seen.confidence, seen.quality], [0.88537, 0.77866], 1e-3)
    close(logits, FOGGY_LOGITS, 0.2)  # Some CPUs compute in bfloat16.


def test_an_export_and_todays_are_used_alike(tiny_frost, tmp_path):
    pytest.importorskip("onnxscript")
    export(tmp_path / "new.onnx", tiny_frost.network.load(), None, tiny_frost.codebook)
    old, new = open_onnx(OLD / "classifier.onnx"), open_onnx(tmp_path / "new.onnx")
    for session in (old, new):
        (logits,) = session.run(["logits"], {"pixels": PIXELS, "norm_set": np.ones(1, np.int32)})
        close(logits, FOGGY_LOGITS, 1e-3)
    about = [each.get_modelmeta().custom_metadata_map["focal_ros"] for each in (old, new)]
    assert about[0] == about[1]
    assert [each.shape for each in old.get_inputs()] == [each.shape for each in new.get_inputs()]


def test_a_fitted_energy(scorer):
    energy = open_fitted(str(OLD / "energy.safetensors"), scorer.encoder.network)
    close(energy.heads["contrast"](np.eye(3)).ravel(), [5.52953, 10.5723, 8.8271])


def test_both_trajectory_models(scorer):
    head = open_head(str(OLD / "pose_head.safetensors"), scorer.encoder.network)
    poses = head(np.sin(np.arange(128.0)).reshape(2, 4, 16))
    close(poses, [[0.96369, -0.26704], [0.99687, -0.0791]])
    close(head.rotation_deg(*poses), 8.58817)
    features = SmallResNet.load(OLD / "resnet.safetensors")(torch.tensor(PIXELS[:, :32, :32]))
    close(1e5 * features.detach()[0], [67, 261, 12, 120, 482, 12, 23, 188], 1)


def test_a_batclip_state():
    adapter = Adapter(scorer := ViewScorer(prompts=["mug", "bowl"]))
    adapter.load(OLD / "batclip.safetensors")
    own = scorer.encoder.network.own_norms
    norms, _ = adapter.snapshot.apply("fog", own, scorer.vocabulary)
    close(norms - own, np.arange(len(own)) % 4 / 256)


def test_a_slot_model():
    model, _ = Segmenter(slot_models=[str(OLD / "slots.safetensors")]).models["points"]
    total = sum(each.double().abs().sum() for each in model.state_dict().values())
    assert total == pytest.approx(4361.267457)


def test_a_world_file():
    (part,), labels, rest = read_world_file(OLD / "world.yaml")
    assert (labels, rest.start, rest.target) == (["door stop"], (0, 0, 30), "door stop")
    T = [[0, -1.5, 0, 1.27302], [1.5, 0, 0, 0.25358], [0, 0, 1.5, 0.5], [0, 0, 0, 1]]
    close(part.T_world_file, T, 1e-3)


def assert_holds(new, old):
    """Whatever read the old JSON finds the same keys and types in the new."""
    assert old is None or type(new) is type(old)
    if isinstance(old, dict):
        for key in old:
            assert_holds(new[key], old[key])
    elif isinstance(old, list) and old:
        assert_holds(new[0], old[0])


def test_a_search_result_keeps_its_keys(focal, tmp_path):
    focal("search", "--max-moves", 0, "--prompts", "teapot", "bowl", "--out", tmp_path)
    assert_holds(*(json.loads((each / "result.json").read_bytes()) for each in (tmp_path, OLD)))


def test_a_replay_folder_opens_and_todays_says_the_same(focal, tmp_path):
    def read(folder):
        with AnyReader([folder / "results.mcap"]) as bag:
            told = {c.topic: bag.deserialize(raw, c.msgtype) for c, _, raw in bag.messages()}
        last = json.loads((folder / "frames.jsonl").read_bytes().splitlines()[-1])
        assert (last["stamp"], last["label"], told["/focal/score"].labels[0]) == (51, "mug", "mug")
        close([last["energy"], told["/focal/score"].energy], 0.15157, 0.01)
        return {"frame": last, **json.loads((folder / "summary.json").read_bytes())}

    assert focal("replay", OLD / "bag.mcap", "--out", tmp_path, "--prompts", "mug", "bowl")[0] == 0
    assert_holds(read(tmp_path), read(OLD / "replay"))
