"""`focal doctor --check-device`: compares this machine's fast paths with plain ones."""

import functools
import importlib.util
import statistics
import time
from collections.abc import Callable

import numpy as np
import torch

from focal_ros.corruption_names import CLEAN
from focal_ros.errors import FocalError
from focal_ros.frost.classifier import timm_network
from focal_ros.frost.codebook import shipped_codebook
from focal_ros.frost.settings import FrostConfig
from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.poses import look_at, pose, turn
from focal_ros.recognition.settings import AnswerConfig
from focal_ros.runtime.device import cuda_problem
from focal_ros.runtime.model import MAX_BATCH
from focal_ros.runtime.network import Network
from focal_ros.runtime.norms import FromPixels, editable_copy, unfold
from focal_ros.runtime.pixels import on_host
from focal_ros.scoring.encoder import Encoder, EncoderConfig
from focal_ros.sim import room
from focal_ros.slots.backbone import backbone
from focal_ros.splats.gaussians import Gaussians, Placed
from focal_ros.splats.reference import psnr
from focal_ros.splats.render import make_renderer
from focal_ros.splats.views import Views

_MOST_ERROR = {"cuda": 0.05, "cpu": 0.25}
"""Of an output's spread. The CPU's is for int8; another picture's output is further off."""

_MOST_LEVELS = 1.0
_LEAST_DB, _LEAST_SHARE, _SAME_DEPTH_M = 40.0, 0.99, 0.005
_CAMERA = Pinhole.with_fov(640, 480, 60)
_POSES = np.array(
    [
        look_at((-2, 0, 1.2), (0, 0.3, 0.7)),
        look_at((0.23, 0.5, 0.87), (0.1, 0, 0.7)),
        look_at((1.3, -1.3, 0.6), (1.9, -1.7, 0.1)),
    ]
)


def device_checks() -> dict[str, Callable[[], str]]:
    """Return checks that describe what they found, and raise if the results disagree."""
    answering = EncoderConfig(
        model=AnswerConfig.answer_model, pretrained=AnswerConfig.answer_pretrained
    )
    checks = {
        "clip": lambda: compare_network(Encoder(EncoderConfig()).network),
        "siglip2": lambda: compare_network(Encoder(answering).network),
        "resnet50": lambda: compare_network(timm_network(FrostConfig.model, FrostConfig())),
        "dinov2": lambda: compare_network(backbone(FrostConfig())),
    }
    renders = not cuda_problem() and importlib.util.find_spec("gsplat")
    return {**checks, "gsplat": compare_renderers} if renders else checks


def compare_network(network: Network) -> str:
    """Compare with torch in fp32 on the CPU, under its own norms and under one of FROST's sets."""
    vga = _on_cpu()[0].rgb
    frames = [vga[0], vga[1, 90:391, 170:467], vga[2, 160:320, 220:420]]
    pixels = network.pixels(frames)
    levels = abs(on_host(network.staged(frames)).astype(int) - pixels).mean((1, 2, 3)).max()
    codebook = shipped_codebook(network)
    swapped = [each for name, each in codebook.sets.items() if name != CLEAN] if codebook else []
    model = FromPixels(editable_copy(network.load().module), network.card.spec)
    # On CUDA, each size of batch has a graph of its own.
    counts = range(1, MAX_BATCH + 1) if network.device == "cuda" else (1, len(frames))
    errors = []
    for norms in (network.own_norms, *swapped[:1]):
        unfold(model, torch.tensor(norms))
        expected = [each.numpy() for each in model(torch.from_numpy(pixels))]
        for count in counts:
            rows = np.arange(count, 2 * count) % len(frames)
            pairs = zip(network.outputs(pixels[rows], norms), expected, strict=True)
            errors += [_error(found, plain[rows]) for found, plain in pairs]
    error, limit = np.max(errors), _MOST_ERROR[network.device]
    if levels > _MOST_LEVELS:
        raise FocalError(f"Resized frames are {levels:.1f} levels off. Set device to 'cpu'.")
    if not error <= limit:
        remedy = "Set device to 'cpu'." if network.device == "cuda" else "Delete the cache."
        raise FocalError(
            f"{network.backend} is {error:.1%} from fp32, and the limit is {limit:.0%}. {remedy}"
        )
    ms = _ms(lambda: network(frames[:1]))
    plain_ms = _ms(lambda: model(torch.from_numpy(network.pixels(frames[:1]))), 3)
    also = ", also with a FROST set" if swapped else ""
    return (
        f"{network.backend} is within {error:.2%} of fp32{also}; "
        f"{ms:.1f} ms a VGA frame, against {plain_ms:.0f}"
    )


def compare_renderers() -> str:
    """Compare gsplat with the CPU renderer, in colour, depth and instances."""
    (expected, cpu_ms), renderer = _on_cpu(), make_renderer(_scene(), "cuda")
    found = renderer.render(_POSES, _CAMERA, geometry=True)
    assert found.depth_m is not None and expected.depth_m is not None
    decibels = min(map(psnr, found.rgb, expected.rgb))
    same = np.isclose(found.depth_m, expected.depth_m, 0, _SAME_DEPTH_M, equal_nan=True)
    share = (same & (found.instance == expected.instance)).mean((1, 2)).min()
    text = f"colour {decibels:.0f} dB; depth and instance agree in {share:.2%} of pixels"
    if decibels < _LEAST_DB or share < _LEAST_SHARE:
        raise FocalError(f"It differs from the CPU renderer: {text}. Set device to 'cpu'.")
    ms = _ms(lambda: renderer.render(_POSES[:1], _CAMERA, geometry=True))
    return f"{text}; {ms:.1f} ms a VGA frame, against {cpu_ms:.0f}"


@functools.cache
def _scene() -> list[Placed]:
    """Return the built-in room, with a turned cloud whose colours depend on the view."""
    random, count = np.random.default_rng(0), 300
    quats = random.normal(size=(count, 4))
    cloud = Gaussians(
        random.uniform(-0.2, 0.2, (count, 3)),
        random.uniform(0.005, 0.04, (count, 3)),
        quats / np.linalg.norm(quats, axis=1, keepdims=True),
        random.uniform(0.3, 0.95, count),
        random.uniform(0, 1, (count, 3)),
        random.normal(0, 0.2, (count, 15, 3)),
    )
    return [*room.built_in()[0], Placed(cloud, pose(turn(1, 2, 3), (-0.8, 0.5, 1.1)), 999)]


@functools.cache
def _on_cpu() -> tuple[Views, float]:
    renderer = make_renderer(_scene(), "cpu")
    views = renderer.render(_POSES, _CAMERA, geometry=True)
    return views, _ms(lambda: renderer.render(_POSES[:1], _CAMERA, geometry=True))


def _error(found: np.ndarray, expected: np.ndarray) -> float:
    """Return the worst frame's RMS error as a share of its spread; NaN if any value is."""
    axes = tuple(range(1, expected.ndim))
    return float(np.max(np.sqrt(np.square(found - expected).mean(axes)) / expected.std(axes)))


def _ms(call: Callable[[], object], repeats: int = 5) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        call()
        times.append(1000 * (time.perf_counter() - started))
    return statistics.median(times)
