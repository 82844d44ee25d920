import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import open_clip
import pytest
import timm
import torch

from focal_ros.frost.codebook import shipped_codebook
from focal_ros.runtime.device import RuntimeConfig
from focal_ros.runtime.int8.layout import GROUP, PANEL, ROTATION
from focal_ros.runtime.int8.rotation import rotate_group
from focal_ros.runtime.int8.support import instructions
from focal_ros.runtime.model import Source
from focal_ros.runtime.network import Network
from focal_ros.runtime.norms import SwappableNorms
from focal_ros.runtime.pixels import InputSpec
from focal_ros.scoring.clip import _ImageTower
from focal_ros.scoring.towers import image_transformer

pytestmark = pytest.mark.skipif(not instructions(), reason="needs an x86 CPU without AMX")


def cosines(a, b):
    a, b = (each.reshape(len(each), -1) for each in (a, b))
    return (a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)


def in_torch(source, pixels, norms):
    with torch.no_grad():
        outputs = SwappableNorms(source.module, source.spec)(
            torch.tensor(pixels), torch.tensor(norms)
        )
    return [each.numpy() for each in outputs]


def random_vit(side, patch, heads=12):
    torch.manual_seed(0)
    visual = open_clip.transformer.VisionTransformer(side, patch, 768, 2, heads, 4).eval()
    return Source(_ImageTower(visual), "vit", InputSpec(side, side), (), image_transformer(visual))


def opened(source, tmp_path, monkeypatch, **settings):
    monkeypatch.setenv("FOCAL_CACHE", str(tmp_path))
    return Network(lambda: source, RuntimeConfig("cpu", **settings), "vit", int8=True)


def test_clip_matches_torch_under_its_own_set_and_frosts(scorer, things):
    network = scorer.encoder.network
    source, pixels = network.load(), network.pixels(list(things.values()))
    pixels = np.concatenate([pixels, pixels[:1] // 8, 0 * pixels[:1], pixels[:1] | 255])
    sets = shipped_codebook(network).sets
    for norms in (sets["clean"], sets["generic"], sets["contrast"]):
        pairs = zip(network.outputs(pixels, norms), in_torch(source, pixels, norms), strict=True)
        embedding, middle = (cosines(ours, exact) for ours, exact in pairs)
        assert embedding.min() > 0.99 and middle[:4].min() > 0.99
        # With AVX2's seven bits, the mid-layer of a blank frame comes to 0.98.
        assert middle[4:].min() > (0.975 if instructions() == "avx2" else 0.99)


@pytest.mark.parametrize(("side", "patch"), [(32, 32), (96, 32), (144, 16)])
def test_any_number_of_tokens_and_plain_gelu(side, patch, tmp_path, monkeypatch):
    source, random = random_vit(side, patch), np.random.default_rng(0)
    network = opened(source, tmp_path, monkeypatch)
    pixels = random.integers(256, size=(3, side, side, 3), dtype=np.uint8)
    norms = np.float32(network.own_norms + random.normal(0, 0.3, network.own_norms.shape))
    assert network.backend.startswith("int8")
    for ours, exact in zip(
        network.outputs(pixels, norms), in_torch(source, pixels, norms), strict=True
    ):
        assert ours.shape == exact.shape and cosines(ours, exact).min() > 0.999


def random_siglip(**settings):
    torch.manual_seed(0)
    visual = torch.nn.Sequential()
    visual.trunk = timm.create_model(
        "vit_base_patch16_siglip_224", img_size=48, depth=1, **settings
    )
    visual.head = torch.nn.Sequential()
    visual.trunk.reset_classifier(0)
    for name, values in visual.named_parameters():
        if name.endswith(("bias", "latent")):
            torch.nn.init.normal_(values, std=0.3)
    return Source(
        _ImageTower(visual.eval()), "siglip", InputSpec(48, 48), (), image_transformer(visual)
    )


def test_a_vit_with_a_pooling_head_matches_torch(tmp_path, monkeypatch):
    source, random = random_siglip(), np.random.default_rng(0)
    network = opened(source, tmp_path, monkeypatch)
    pixels = random.integers(256, size=(3, 48, 48, 3), dtype=np.uint8)
    norms = np.float32(network.own_norms + random.normal(0, 0.3, network.own_norms.shape))
    (ours,), (exact,) = network.outputs(pixels, norms), in_torch(source, pixels, norms)
    assert network.backend.startswith("int8") and cosines(ours, exact).min() > 0.999
    assert cosines(ours - ours.mean(0), exact - exact.mean(0)).min() > 0.99


@pytest.mark.parametrize("settings", [{"qk_norm": True}, {"act_layer": "relu"}])
def test_a_variant_of_it_is_not_taken_for_it(settings):
    assert random_siglip(**settings).transformer is None


def test_the_rotation_is_orthogonal_and_the_kernel_applies_it():
    np.testing.assert_array_equal(ROTATION @ ROTATION.T, GROUP * np.eye(GROUP))
    values = np.random.default_rng(0).normal(size=(4, PANEL)).astype(np.float32)
    expected = values.copy()
    expected[1::2] = (values[1::2].ravel() @ ROTATION).reshape(2, PANEL)
    rotate_group(values.ravel(), PANEL, 2 * PANEL)
    np.testing.assert_allclose(values, expected, atol=1e-4)


def test_a_model_that_is_held_up_does_not_hold_up_another(tmp_path, monkeypatch):
    source, pixels = random_vit(32, 32), np.zeros((2, 32, 32, 3), np.uint8)
    slow, quick = (opened(source, tmp_path, monkeypatch) for _ in range(2))
    expected, held, release = quick(pixels), threading.Event(), threading.Event()
    help_with = slow._run._help_with
    slow._run._help_with = lambda *given: (held.set(), release.wait(), help_with(*given))
    with ThreadPoolExecutor(2) as pool:
        try:
            waiting = pool.submit(slow, pixels)
            assert held.wait(60)
            np.testing.assert_array_equal(pool.submit(quick, pixels).result(60), expected)
        finally:
            release.set()
    np.testing.assert_array_equal(waiting.result(), expected)


def test_a_result_depends_on_neither_its_batch_nor_the_threads(tmp_path, monkeypatch):
    source = random_vit(96, 32)
    one, all_ = (opened(source, tmp_path, monkeypatch, threads=n) for n in (1, 0))
    pixels = np.random.default_rng(0).integers(256, size=(19, 96, 96, 3), dtype=np.uint8)
    alone = np.concatenate([one(frame[None]) for frame in pixels])
    with ThreadPoolExecutor(3) as pool:
        for count, found in enumerate(pool.map(lambda n: all_(pixels[:n]), range(20))):
            np.testing.assert_array_equal(found, alone[:count])


def test_another_architecture_stays_in_floating_point(tmp_path, monkeypatch):
    assert opened(random_vit(32, 32, 8), tmp_path, monkeypatch).backend.startswith("OpenVINO")


def test_a_cpu_with_only_avx2_names_the_same_things(scorer, things, tmp_path):
    np.save(tmp_path / "things.npy", list(things.values()))
    code = f"""
import numpy, focal_ros
scorer = focal_ros.ViewScorer(device='cpu')
assert scorer.encoder.network.backend == 'int8 avx2'
numpy.save('{tmp_path}/found', scorer.similarity(numpy.load('{tmp_path}/things.npy')))
"""
    older = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma"}
    environment = {**os.environ, **older, "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)
    found, ours = np.load(tmp_path / "found.npy"), scorer.similarity(list(things.values()))
    assert abs(found - ours).max() < 0.02 and (found.argmax(1) == ours.argmax(1)).all()
