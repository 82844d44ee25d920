import numpy as np
import pytest
import torch
from support.devices import needs_gpu
from torch import nn

from focal_ros.cli import device_checks
from focal_ros.errors import FocalError
from focal_ros.runtime.device import RuntimeConfig, cuda_problem
from focal_ros.runtime.model import Source
from focal_ros.runtime.network import Network
from focal_ros.runtime.pixels import InputSpec


@pytest.fixture(scope="module")
def network():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(3, 8, 8, 8), nn.BatchNorm2d(8), nn.Flatten()).eval()
    return Network(lambda: Source(model, "tiny", InputSpec(32, 32)), RuntimeConfig())


def test_a_sound_network_passes(network):
    assert device_checks.compare_network(network).startswith(f"{network.backend} is within")


@pytest.mark.parametrize(
    "spoil",
    [
        lambda found: found[::-1],
        lambda found: 1.5 * found,
        lambda found: np.concatenate([found[:1], np.nan * found[1:]]),
    ],
    ids=["mixed up", "scaled", "overflowed"],
)
def test_a_device_that_computes_wrongly_fails(network, monkeypatch, spoil):
    run = network._run
    monkeypatch.setattr(network, "_run", lambda *given: list(map(spoil, run(*given))))
    with pytest.raises(FocalError, match="from fp32"):
        device_checks.compare_network(network)


@pytest.mark.skipif(not cuda_problem(), reason="needs a machine without a GPU")
def test_the_doctor_says_that_no_gpu_was_checked(focal, network, monkeypatch):
    assert list(device_checks.device_checks()) == ["clip", "siglip2", "resnet50", "dinov2"]
    tiny = {"tiny": lambda: device_checks.compare_network(network)}
    monkeypatch.setattr(device_checks, "device_checks", lambda: tiny)
    *_, compared, last = focal("doctor", "--check-device")[1].splitlines()
    assert compared.startswith("note") and "No GPU is checked" in compared
    assert last.startswith("ok   tiny")


@needs_gpu
def test_gsplat_passes():
    assert "depth and instance agree" in device_checks.compare_renderers()
