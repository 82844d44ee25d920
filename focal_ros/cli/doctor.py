"""`focal doctor`."""

import argparse
import importlib.metadata
import json
import os
import shutil
import sys
from collections.abc import Callable

from focal_ros import __version__
from focal_ros.errors import FocalError
from focal_ros.nodes.startup.environment import configure_dds, require_ros
from focal_ros.runtime.cache import cache_dir
from focal_ros.runtime.device import cores, cuda_problem

_SHARED_MEMORY_MB = 256


class _Advice(FocalError):
    """Something that limits the package without breaking it."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """There are no arguments."""


def run(args: argparse.Namespace) -> None:
    """Print a line per check, with the fix for whatever is wrong."""
    checks: dict[str, Callable[[], str]] = {
        "python": lambda: f"focal_ros {__version__} in {sys.executable} ({sys.version.split()[0]})",
        **{"torch": _torch, "opencv": _opencv, "device": _device, "backend": _backend},
        **{"renderer": _renderer, "ros": _ros, "dds": _dds, "cache": _cache},
    }
    failed = []
    for name, check in checks.items():
        try:
            mark, text = "ok", check()
        except _Advice as advice:
            mark, text = "note", str(advice)
        except Exception as error:
            mark, text = (
                "FAIL",
                str(error)
                if isinstance(error, FocalError)
                else f"{error!r}. Install focal_ros again.",
            )
            failed.append(name)
        print(f"{mark:5}{name:10}{text}", flush=True)
    if failed:
        raise FocalError(f"These checks failed: {', '.join(failed)}.")


def _torch() -> str:
    import torch

    try:
        import torchvision
    except Exception as error:
        raise FocalError(
            f"torchvision does not match torch {torch.__version__} ({error}). "
            "Install the two as a pair."
        ) from None
    return f"{torch.__version__}, torchvision {torchvision.__version__}"


def _opencv() -> str:
    wheels = sorted(
        {each.name for each in importlib.metadata.distributions() if each.name.startswith("opencv")}
    )
    if len(wheels) > 1:
        raise FocalError(
            f"{' and '.join(wheels)} overwrite each other. Uninstall all, "
            "then install opencv-python."
        )
    try:
        import cv2
    except ImportError as error:
        raise FocalError(f"{error}. Run `apt install libgl1 libglib2.0-0`.") from None
    return str(cv2.__version__)


def _device() -> str:
    if problem := cuda_problem():
        return f"CPU with {cores()} cores; {problem}"
    import torch

    return f"CUDA, {torch.cuda.get_device_name()}"


def _backend() -> str:
    from focal_ros.runtime.int8.support import instructions
    from focal_ros.runtime.openvino_backend import ov, precision

    if not cuda_problem():
        return "torch in fp16, with CUDA graphs"
    rest = f"OpenVINO {ov.get_version().split('-')[0]} in {precision()}"
    return f"int8 by {instructions()} for CLIP, else {rest}" if instructions() else rest


def _renderer() -> str:
    import numba

    if cuda_problem():
        return f"numba {numba.__version__}"
    from focal_ros.splats.cuda import load_gsplat

    try:
        return f"gsplat {load_gsplat().__version__}"
    except FocalError as error:
        raise _Advice(f"Rendering stays on the CPU. {error}") from None


def _ros() -> str:
    try:
        require_ros()
    except FocalError as error:
        raise _Advice(f"The library and the CLI work, but not the nodes. {error}") from None
    distro = os.environ.get("ROS_DISTRO", "Jazzy wheels")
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
    return f"{folder.parent}: {', '.join(names)}"
