"""Chooses between the CPU and CUDA."""

import ctypes
import dataclasses
import functools
import os
from typing import Literal

from focal_ros.errors import ModelError
from focal_ros.progress import say
from focal_ros.settings import Count, Settings

Device = Literal["auto", "cpu", "cuda"]

KEEP_TORCH = "On a Jetson, give pip `-c keep.txt`, as docs/install.md explains."
"""Follows any advice to install something, since pip would replace a Jetson's own torch."""

_CUDA_ERROR_NO_DEVICE = 100


@dataclasses.dataclass(frozen=True)
class RuntimeConfig(Settings):
    """Where networks run."""

    device: Device = "auto"
    """`auto` takes CUDA where torch can use it; `cuda` fails rather than falling back."""

    threads: Count = 0
    """CPU threads for inference; 0 uses every core."""


def cores() -> int:
    """Count the cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def resolve_device(device: Device) -> Literal["cpu", "cuda"]:
    """Turn a request into a device that works. `auto` says once if it must leave a GPU idle."""
    if device == "cpu":
        return "cpu"
    if not (problem := cuda_problem()):
        return "cuda"
    if device == "cuda":
        raise ModelError(f"CUDA was requested, but {problem}. Set device to 'cpu' or 'auto'.")
    if has_gpu():
        say(f"Running on the CPU, since {problem}.")
    return "cpu"


def has_gpu() -> bool:
    """Ask NVIDIA's driver, without importing torch. A GPU whose driver is broken counts."""
    try:
        return bool(ctypes.CDLL("libcuda.so.1").cuInit(0) != _CUDA_ERROR_NO_DEVICE)
    except OSError:
        return False


def cuda_problem() -> str:
    """Say why CUDA is unusable; empty if it works."""
    if not has_gpu():
        return "there is no NVIDIA GPU with a driver"
    import torch

    try:  # `is_available` is true even if this torch has no kernels for the GPU.
        ones = torch.ones(2, 2, dtype=torch.float16, device="cuda")
        (ones @ ones).sum().item()
    except (AssertionError, RuntimeError, torch.cuda.DeferredCudaCallError) as error:
        first_line = str(error).strip().partition("\n")[0]
        return f"torch {torch.__version__} cannot use the GPU ({first_line:.200})"
    return ""
