"""`focal doctor`."""

import argparse
import importlib.metadata
import importlib.util
import json
import os
import shutil
import sys
from collections.abc import Callable

import numpy as np

from focal_ros import __version__
from focal_ros.errors import FocalError
from focal_ros.nodes.startup.environment import configure_dds, require_ros
from focal_ros.runtime.cache import cache_dir
from focal_ros.runtime.device import KEEP_TORCH, RuntimeConfig, cores, cuda_problem, has_gpu
from focal_ros.runtime.int8.support import instructions

_SHARED_MEMORY_MB = 256

EXAMPLES = ["focal doctor", "focal doctor --check-device"]


class _Advice(FocalError):
    """Something that limits the package without breaking it."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    parser.add_argument(
        "--check-device",
        action="store_true",
        help="Also compare each network and the renderer with plain results, and time them.",
    )


def run(args: argparse.Namespace) -> None:
    """Try each part for real, and print a line for it, with the fix for whatever is wrong."""
    checks: dict[str, Callable[[], str]] = {
        "python": lambda: f"focal_ros {__version__} in {sys.executable} ({sys.version.split()[0]})",
        "torch": _torch,
        "transformers": _transformers,
        "opencv": _opencv,
        "device": _device,
        "backend": _backend,
        "renderer": _renderer,
        "ros": _ros,
        "dds": _dds,
        "weights": _weights,
        "cache": _cache,
    }
    if args.check_device:
        from focal_ros.cli.device_checks import device_checks

        checks |= {"compared": _compared, **device_checks()}
    failed = []
    for name, check in checks.items():
        try:
            mark, text = "ok", check()
        except _Advice as advice:
            mark, text = "note", str(advice)
        except Exception as error:
            unknown = f"{error!r}. Install focal_ros again. {KEEP_TORCH}"
            mark, text = "FAIL", str(error) if isinstance(error, FocalError) else unknown
            failed.append(name)
        print(f"{mark:5}{name:14}{text}", flush=True)
    if failed:
        raise FocalError(f"These checks failed: {', '.join(failed)}.")


def _torch() -> str:
    import torch

    try:
        import torchvision
    except Exception as error:
        raise FocalError(
            f"torchvision does not match torch {torch.__version__} ({error}). "
            f"Install the two as a pair. {KEEP_TORCH}"
        ) from None
    try:
        torch.from_numpy(np.ones(1)).numpy()
    except (RuntimeError, TypeError) as error:
        raise FocalError(
            f"torch {torch.__version__} does not work with NumPy {np.__version__} ({error}). "
            f"Install 'numpy<2'. {KEEP_TORCH}"
        ) from None
    return f"{torch.__version__}, torchvision {torchvision.__version__}"


def _transformers() -> str:
    import torch

    from focal_ros.slots.backbone import require_transformers

    transformers = require_transformers()
    tiny = transformers.Dinov2Config(hidden_size=12, num_hidden_layers=1, image_size=14)
    transformers.Dinov2Model(tiny)(torch.zeros(1, 3, 14, 14))
    return str(transformers.__version__)


def _opencv() -> str:
    wheels = sorted(
        {each.name for each in importlib.metadata.distributions() if each.name.startswith("opencv")}
    )
    if len(wheels) > 1:
        raise FocalError(
            f"{' and '.join(wheels)} overwrite each other. Uninstall all, "
            f"then install opencv-python. {KEEP_TORCH}"
        )
    try:
        import cv2
    except ImportError as error:
        raise FocalError(f"{error}. Run `apt install libgl1 libglib2.0-0`.") from None
    return str(cv2.__version__)


def _device() -> str:
    if not has_gpu():
        return f"CPU with {cores()} cores; {cuda_problem()}"
    if problem := cuda_problem():
        raise FocalError(
            f"There is a GPU, but {problem}. Install a torch that is built for it, "
            "or hide it with CUDA_VISIBLE_DEVICES=-1."
        )
    import torch

    return f"CUDA, {torch.cuda.get_device_name()}"


def _compared() -> str:
    if problem := cuda_problem():
        raise _Advice(f"No GPU is checked, since {problem}. Below is the CPU's tuned path.")
    return "the GPU with the CPU"


def _backend() -> str:
    import torch
    from torch import nn

    from focal_ros.runtime.model import Source
    from focal_ros.runtime.network import Network
    from focal_ros.runtime.norms import FromPixels
    from focal_ros.runtime.pixels import InputSpec

    model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Flatten(), nn.Linear(144, 4))
    source = Source(model.eval(), "a test network", InputSpec(8, 8))
    network = Network(lambda: source, RuntimeConfig(device="cpu" if cuda_problem() else "cuda"))
    pixels = np.random.default_rng(0).integers(256, size=(3, 8, 8, 3), dtype=np.uint8)
    (expected,) = FromPixels(model, source.spec)(torch.tensor(pixels))
    if not np.allclose(network(pixels), expected.tolist(), atol=0.05):
        raise FocalError(f"{network.backend} gives other results than torch on the CPU.")
    int8 = network.device == "cpu" and instructions()
    return (
        f"int8 by {int8} for CLIP and SigLIP, else {network.backend}" if int8 else network.backend
    )


def _renderer() -> str:
    from focal_ros.splats.render import compile_renderer

    on_gpu = not cuda_problem()
    if on_gpu and importlib.util.find_spec("gsplat"):
        compile_renderer("cuda")
        return f"gsplat {importlib.metadata.version('gsplat')}"
    compile_renderer("cpu")
    if on_gpu:
        raise _Advice(f"Rendering stays on the CPU without the extra focal_ros[cuda]. {KEEP_TORCH}")
    return f"numba {importlib.metadata.version('numba')}"


def _ros() -> str:
    try:
        require_ros()
    except FocalError as error:
        raise _Advice(f"The library and the CLI work, but not the nodes. {error}") from None
    distro = os.environ.get("ROS_DISTRO", "Kilted wheels")
    return f"{distro}, domain {os.environ.get('ROS_DOMAIN_ID', 0)}"


def _dds() -> str:
    environment = dict(os.environ)
    configure_dds(environment, simulated=False)
    if (
        sys.platform == "linux"
        and (free_mb := shutil.disk_usage("/dev/shm").free >> 20) < _SHARED_MEMORY_MB
    ):
        raise _Advice(
            f"/dev/shm has {free_mb} MB free, so frames may be lost. In Docker, "
            "add --shm-size=512m."
        )
    return " ".join(value for key, value in environment.items() if key.endswith("_PROFILES_FILE"))


def _weights() -> str:
    import open_clip
    import timm
    from huggingface_hub import constants, try_to_load_from_cache

    from focal_ros.frost.settings import FrostConfig
    from focal_ros.recognition.settings import AnswerConfig
    from focal_ros.scoring.encoder import EncoderConfig
    from focal_ros.slots.backbone import NAME

    clip, answering = (
        open_clip.get_pretrained_cfg(*names)["hf_hub"].rstrip("/")
        for names in (
            (EncoderConfig.model, EncoderConfig.pretrained),
            (AnswerConfig.answer_model, AnswerConfig.answer_pretrained),
        )
    )
    files = [
        (clip, "open_clip_model.safetensors"),
        (answering, "open_clip_model.safetensors"),
        (answering, "tokenizer.json"),
        (str(timm.get_pretrained_cfg_value(FrostConfig.model, "hf_hub_id")), "model.safetensors"),
        (NAME, "model.safetensors"),
    ]
    if missing := dict.fromkeys(
        name for name, file in files if not isinstance(try_to_load_from_cache(name, file), str)
    ):
        raise _Advice(f"Not downloaded: {', '.join(missing)}. Run `focal prepare` while online.")
    return str(constants.HF_HUB_CACHE)


def _cache() -> str:
    try:
        folder = cache_dir("models")
    except OSError as error:
        raise FocalError(f"{error}. Set FOCAL_CACHE to a folder that you can write to.") from None
    names = sorted(
        {json.loads(card.read_bytes())["name"] for card in folder.glob("[!.]*/card.json")}
    )
    if not names and cuda_problem():
        raise _Advice(f"{folder.parent} has no model yet. Run `focal prepare` while online.")
    return f"{folder.parent}: {', '.join(names) or 'CUDA needs no conversions'}"
