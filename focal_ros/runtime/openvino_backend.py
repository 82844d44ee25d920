"""The CPU path: convert once with torch, then run on OpenVINO without it."""

import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import filelock
import msgspec
import numpy as np

from focal_ros.files import atomic
from focal_ros.progress import say
from focal_ros.runtime.cache import cache_dir, digest
from focal_ros.runtime.network import Card, Run, Source

# OpenVINO reports usage on import unless this import fails, when it takes a silent stub instead.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
import openvino as ov  # noqa: E402

_LAYOUT = 2
"""Raise when the converted graph or the files beside it change."""


def precision() -> str:
    """Name the number format that OpenVINO picks on this CPU."""
    return str(ov.Core().get_property("CPU", "INFERENCE_PRECISION_HINT").get_type_name())


def open_openvino(
    load: Callable[[], Source], threads: int, cache_key: Any
) -> tuple[Card, np.ndarray, Run]:
    """Compile the model, converting it first unless the cache has it."""
    if cache_key is None:
        card, norms, model = _convert(load())
    else:
        folder = cache_dir("models") / digest(cache_key, ov.get_version(), _LAYOUT)
        with filelock.FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                source = load()
                say(f"Converting {source.name} for this CPU; this happens once.")
                _save(folder, *_convert(source))
        card = msgspec.json.decode((folder / "card.json").read_bytes(), type=Card)
        norms, model = np.load(folder / "norms.npy"), ov.Core().read_model(folder / "model.xml")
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


def trace(module: Any, *example: Any) -> ov.Model:
    """Convert a torch module. The batch size is free unless the example holds a single frame."""
    import torch

    shapes = [list(tensor.shape) for tensor in example]
    if shapes[0][0] > 1:
        shapes[0][0] = -1
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # The tracer warns about every shape check.
        traced = torch.jit.trace(module, example, check_trace=False)
        return ov.convert_model(traced, example_input=example, input=shapes)


def _convert(source: Source) -> tuple[Card, np.ndarray, ov.Model]:
    import torch

    from focal_ros.runtime.norms import Swappable
    from focal_ros.runtime.torch_backend import card_of

    model = Swappable(source.module, source.spec).eval()
    # Only at a fixed size does OpenVINO fuse a swappable scale and shift between convolutions,
    # and a convolutional network gains nothing from batching on a CPU.
    convolutions = sum(isinstance(layer, torch.nn.Conv2d) for layer in model.modules())
    batch = 1 if convolutions > 1 else 2
    pixels = torch.zeros((batch, source.spec.height, source.spec.width, 3), dtype=torch.uint8)
    return card_of(source), model.own_norms.numpy(), trace(model, pixels, model.own_norms)


def _save(folder: Path, card: Card, norms: np.ndarray, model: ov.Model) -> None:
    with atomic(folder) as draft:
        draft.mkdir()
        ov.save_model(model, draft / "model.xml", compress_to_fp16=False)
        np.save(draft / "norms.npy", norms)
        (draft / "card.json").write_bytes(msgspec.json.encode(card))
