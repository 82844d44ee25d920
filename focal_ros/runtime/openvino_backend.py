"""The CPU path: convert once with torch, then run on OpenVINO without it."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from focal_ros.runtime.converted import converted
from focal_ros.runtime.model import ModelCard, Run, Source

# OpenVINO reports usage on import unless this import fails, when it takes a silent stub instead.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
import openvino as ov  # noqa: E402

if TYPE_CHECKING:
    from torch import Tensor, nn

_LAYOUT = 4
"""Raise when the converted graph or the files beside it change."""


def precision() -> str:
    """Name the number format that OpenVINO picks on this CPU."""
    return str(ov.Core().get_property("CPU", "INFERENCE_PRECISION_HINT").get_type_name())


def open_openvino(
    load: Callable[[], Source], threads: int, cache_key: object
) -> tuple[ModelCard, np.ndarray, Run]:
    """Compile the model, converting it first unless the cache has it."""
    if cache_key is None:
        from focal_ros.runtime.norms import describe

        card, norms = describe(source := load())
        model = _convert(source)
    else:
        card, norms, folder = converted(load, (cache_key, ov.get_version(), _LAYOUT), _write)
        model = ov.Core().read_model(folder / "model.xml")
    request = compile_model(model, threads).create_infer_request()

    def run(pixels: np.ndarray, norms: np.ndarray) -> list[np.ndarray]:
        return list(request.infer([pixels, norms], share_inputs=True).values())

    def run_singly(pixels: np.ndarray, norms: np.ndarray) -> list[np.ndarray]:
        frames = [run(frame[None], norms) for frame in pixels]
        return [np.concatenate(output) for output in zip(*frames, strict=True)]

    return card, norms, run_singly if model.input(0).partial_shape.is_static else run


def compile_model(model: ov.Model, threads: int) -> ov.CompiledModel:
    """Compile for low latency. Threads are not pinned, since other nodes share the cores."""
    options = {"INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
    return ov.Core().compile_model(model, "CPU", {"PERFORMANCE_HINT": "LATENCY", **options})


def trace(module: "nn.Module", *example: "Tensor") -> ov.Model:
    """Convert a torch module. The batch size is free unless the example holds a single frame."""
    from focal_ros.runtime.exporting import exported

    shapes = [list(each.shape) for each in example]
    shapes[0][0] = -1 if len(example[0]) > 1 else 1
    # Unless it is told the sizes, OpenVINO leaves them all free, and fuses less.
    return ov.convert_model(exported(module, *example), input=list(map(ov.PartialShape, shapes)))


def _convert(source: Source) -> ov.Model:
    import torch

    from focal_ros.runtime.norms import SwappableNorms

    model = SwappableNorms(source.module, source.spec)
    # Only at a fixed size does OpenVINO fuse a swappable scale and shift between convolutions,
    # and a convolutional network gains nothing from batching on a CPU.
    convolutions = sum(isinstance(layer, torch.nn.Conv2d) for layer in model.modules())
    batch = 1 if convolutions > 1 else 2
    pixels = torch.zeros((batch, source.spec.height, source.spec.width, 3), dtype=torch.uint8)
    return trace(model, pixels, model.own_norms)


def _write(source: Source, folder: Path) -> None:
    ov.save_model(_convert(source), folder / "model.xml", compress_to_fp16=False)
