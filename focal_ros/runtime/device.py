"""Chooses between the CPU and CUDA."""

import ctypes
import dataclasses
import os
from typing import Literal

from focal_ros.errors import ModelError
from focal_ros.settings import Count, Settings

Device = Literal["auto", "cpu", "cuda"]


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


def resolve_device(device: Device) -> Literal["cpu", "cuda"]:
    """Turn a request into a device that works."""
    if device == "cpu":
        return "cpu"
    problem = cuda_problem()
    if problem and device == "cuda":
        raise ModelError(f"CUDA was requested, but {problem}. Set device to 'cpu' or 'auto'.")
    return "cpu" if problem else "cuda"


def cuda_problem() -> str:
    """Say why CUDA is unusable; empty if it works. Torch is imported only if a driver exists."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return "no NVIDIA driver is installed"
    import torch

    return "" if torch.cuda.is_available() else f"torch {torch.__version__} finds no usable GPU"
