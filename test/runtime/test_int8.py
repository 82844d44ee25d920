import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import open_clip
import pytest
import torch

from focal_ros.frost.codebook import shipped_codebook
from focal_ros.runtime.device import RuntimeConfig
from focal_ros.runtime.int8.support import instructions
from focal_ros.runtime.model import Source
from focal_ros.runtime.network import Network
from focal_ros.runtime.norms import SwappableNorms
from focal_ros.runtime.pixels import InputSpec
from focal_ros.scoring.clip import _ImageTower, _transformer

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
    return Source(_ImageTower(visual), "vit", InputSpec(side, side), (), _transformer(visual))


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
