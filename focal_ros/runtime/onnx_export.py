"""Writes a network as ONNX, and checks the file against torch with ONNX Runtime."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from focal_ros.errors import ModelError

_OPSET = 17
"""The first with LayerNormalization, which TensorRT then keeps from overflowing in fp16."""

_TOLERANCE = 1e-3


def open_onnx(path: Path) -> Any:
    """Return an ONNX Runtime session on the CPU."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])


def write_onnx(
    path: Path,
    model: torch.nn.Module,
    inputs: Mapping[str, np.ndarray],
    outputs: Sequence[str],
    metadata: Mapping[str, str],
) -> None:
    """Trace `model`. The first input and all outputs get a free batch size."""
    import onnx

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The tracer warns about every shape check.
        torch.onnx.export(
            model.eval(),
            tuple(map(torch.tensor, inputs.values())),
            path,
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes={name: {0: "batch"} for name in (next(iter(inputs)), *outputs)},
            opset_version=_OPSET,
            dynamo=False,
        )
    if metadata:
        stored = onnx.load(path, format="protobuf")
        onnx.helper.set_model_props(stored, dict(metadata))
        onnx.save(stored, path, format="protobuf")


def check_onnx(
    path: Path, model: torch.nn.Module, cases: Sequence[Mapping[str, np.ndarray]]
) -> float:
    """Return the largest difference from torch, as a share of that output's largest value."""
    session, errors = open_onnx(path), []
    for inputs in cases:
        with torch.no_grad():
            expected = [each.numpy() for each in model(*map(torch.tensor, inputs.values()))]
        for found, wanted in zip(session.run(None, dict(inputs)), expected, strict=True):
            same_shape = found.shape == wanted.shape
            errors.append(abs(found - wanted).max() / abs(wanted).max() if same_shape else np.inf)
    if not (error := float(np.max(errors))) < _TOLERANCE:
        raise ModelError(
            f"The exported model differs from torch by {error:.2g}, so it is not kept."
        )
    return error
