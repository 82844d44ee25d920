import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from open_clip.transformer import ResidualAttentionBlock
from PIL import Image
from support.devices import on_each_device
from timm.layers import BatchNormAct2d, LayerNorm2d
from torch import nn
from torchvision import transforms

from focal_ros.errors import DataError, ModelError
from focal_ros.runtime.device import RuntimeConfig, cuda_problem, resolve_device
from focal_ros.runtime.model import Source
from focal_ros.runtime.network import Network
from focal_ros.runtime.norms import (
    FromPixels,
    SwappableNorms,
    editable_copy,
    fingerprint,
    fold,
    norm_layers,
)
from focal_ros.runtime.openvino_backend import trace
from focal_ros.runtime.pixels import InputSpec, to_pixels
from focal_ros.runtime.precision import lower_products
from focal_ros.runtime.torch_backend import device_pixels, open_torch

SPEC = InputSpec(32, 32)
PIXELS = np.random.default_rng(0).integers(256, size=(3, 32, 32, 3), dtype=np.uint8)
NORMS = {
    "batch": lambda: nn.BatchNorm2d(8),
    "batch_without_affine": lambda: nn.BatchNorm2d(8, affine=False),
    "batch_with_activation": lambda: BatchNormAct2d(8),
    "group": lambda: nn.GroupNorm(2, 8),
    "layer": lambda: LayerNorm2d(8),
}


def tiny(norm):
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Conv2d(3, 8, 3), norm(), nn.Conv2d(8, 8, 15, 15), norm(), nn.Flatten()
    ).eval()


def disturbed(model):
    """Return a copy with other normalisation values, statistics included."""
    other = editable_copy(model)
    for layer in norm_layers(other):
        for tensor in layer.state_dict().values():
            if tensor.is_floating_point():
                tensor += torch.rand(tensor.shape)
    return other


def in_torch(model):
    with torch.no_grad():
        return FromPixels(model, SPEC)(torch.from_numpy(PIXELS))[0].numpy()


@pytest.mark.parametrize("norm", NORMS)
def test_a_swapped_set_acts_like_a_model_with_those_values(norm):
    model = tiny(NORMS[norm])
    other, network = disturbed(model), Network(lambda: Source(model, "tiny", SPEC), RuntimeConfig())
    assert abs(in_torch(model) - in_torch(other)).max() > 0.5
    np.testing.assert_allclose(network(PIXELS, fold(other).numpy()), in_torch(other), atol=0.08)
    np.testing.assert_allclose(network(PIXELS), in_torch(model), atol=0.08)


@on_each_device
@pytest.mark.parametrize("norm", ["batch", "layer"])
def test_the_fp16_path_matches_torch(device, norm):
    model = tiny(NORMS[norm])
    other, (_, _, run) = disturbed(model), open_torch(Source(model, "tiny", SPEC), device)
    for count, each in ((3, other), (1, other), (3, editable_copy(model))):  # Graphs are replayed.
        found = run(PIXELS[:count], fold(each).numpy())[0]
        np.testing.assert_allclose(found, in_torch(each)[:count], atol=0.02)


def test_every_matrix_is_stored_in_16_bits_and_no_norm_is():
    model = nn.Sequential(ResidualAttentionBlock(8, 2), nn.MultiheadAttention(8, 2))
    lower_products(model, torch.float16)
    for name, each in model.named_parameters():
        assert each.dtype == (torch.float32 if ".ln_" in name else torch.float16), name


@pytest.mark.parametrize(("batch", "shape"), [(1, "[1,32,32,3]"), (2, "[?,32,32,3]")])
def test_openvino_knows_every_size_but_the_batch(batch, shape):
    """Otherwise it fuses less, and ResNet-50 takes a quarter longer."""
    model = SwappableNorms(tiny(NORMS["batch"]), SPEC)
    converted = trace(model, torch.tensor(PIXELS[:batch]), model.own_norms)
    assert [str(each.partial_shape) for each in converted.inputs] == [shape, "[32]"]


def test_threads_never_mix_their_sets():
    model = tiny(NORMS["batch"])
    network = Network(lambda: Source(model, "tiny", SPEC), RuntimeConfig())
    sets = [fold(disturbed(model)).numpy() for _ in range(4)]
    alone = [network(PIXELS, norms) for norms in sets]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda norms: network(PIXELS, norms), sets * 50))
    np.testing.assert_array_equal(together, alone * 50)
    with pytest.raises(ModelError, match="normalisation values"):
        network(PIXELS, sets[0][1:])


def test_the_fingerprint_follows_the_weights():
    model = tiny(NORMS["batch"])
    assert fingerprint(model) == fingerprint(tiny(NORMS["batch"])) != fingerprint(disturbed(model))


@given(st.integers(40, 890), st.integers(40, 890))
def test_resizing_matches_torchvision(height, width):
    noise = np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8)
    resize = transforms.Resize(224, transforms.InterpolationMode.BICUBIC)
    expected = np.asarray(transforms.CenterCrop(224)(resize(Image.fromarray(noise))))
    assert abs(to_pixels([noise], InputSpec())[0].astype(int) - expected).mean() < 0.5


def test_mono_and_large_frames_are_taken():
    ramp = np.broadcast_to(np.linspace(0, 255, 1080).astype(np.uint8)[:, None], (1080, 1920))
    (pixels,) = to_pixels([ramp], InputSpec())
    np.testing.assert_allclose(pixels[:, 100, 2], np.linspace(0, 255, 224), atol=2)


@pytest.mark.parametrize(
    "images",
    [PIXELS[0], PIXELS / 255, [np.zeros((8, 8, 4), np.uint8)], [np.zeros((0, 8, 3), np.uint8)]],
)
def test_wrong_arrays_are_refused(images):
    with pytest.raises(DataError):
        to_pixels(images, SPEC)


@pytest.mark.skipif(not cuda_problem(), reason="needs a machine without a GPU")
def test_asking_for_cuda_fails_instead_of_falling_back():
    assert resolve_device("auto") == "cpu"
    with pytest.raises(ModelError, match="CUDA was requested"):
        resolve_device("cuda")


@pytest.mark.skipif(not cuda_problem(), reason="the CUDA path is torch")
def test_a_warm_start_needs_no_torch_no_network_and_no_telemetry(scorer):
    code = """
import socket, sys, numpy
socket.socket.connect = socket.getaddrinfo = None
from focal_ros import ViewScorer
assert ViewScorer().energy(numpy.zeros((1, 48, 64, 3), 'uint8')).shape == (1,)
assert 'torch' not in sys.modules
import focal_ros.runtime.openvino_backend
from openvino.tools.ovc import convert_impl, telemetry_stub, telemetry_utils
assert convert_impl.tm is telemetry_utils.tm is telemetry_stub
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@on_each_device
@given(st.integers(40, 700), st.integers(40, 700), st.sampled_from(["crop", "squash", "pad"]))
def test_resizing_in_torch_matches_the_host(device, height, width, fit):
    coarse = np.random.default_rng(0).integers(256, size=(9, 9, 3), dtype=np.uint8)
    frame = np.asarray(Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC))
    spec, frames = (
        InputSpec(fit=fit, crop_fraction=0.9),
        [frame, torch.tensor(frame), frame[..., 0]],
    )
    found = device_pixels(frames, spec, device).cpu().numpy()
    assert abs(found.astype(int) - to_pixels(frames, spec)).mean() < 0.5


@on_each_device
@pytest.mark.parametrize("size", [(1080, 1920), (2161, 3841), (1, 3000), (1, 1), (224, 224)])
def test_resizing_in_torch_keeps_the_hosts_noise(device, size):
    noise = np.random.default_rng(0).integers(256, size=(2, *size, 3), dtype=np.uint8)
    found = device_pixels(torch.tensor(noise), InputSpec(), device).cpu().numpy()
    assert abs(found.astype(int) - to_pixels(noise, InputSpec())).max() <= 1


@on_each_device
def test_a_batch_at_the_input_size_is_sent_as_it_is(device):
    mirrored = PIXELS[:, :, ::-1]
    np.testing.assert_array_equal(device_pixels(mirrored, SPEC, device).cpu(), mirrored)
    with pytest.raises(DataError):
        device_pixels(PIXELS / 255, SPEC, device)
