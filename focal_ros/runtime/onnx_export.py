"""Writes a network as ONNX, and checks the file against torch with ONNX Runtime."""

import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch

from focal_ros.errors import ModelError
from focal_ros.runtime.exporting import exported

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

_OPSET = 18
"""The oldest that torch writes. TensorRT keeps its LayerNormalization from overflowing."""

_TOLERANCE = 1e-3


def open_onnx(path: Path) -> "InferenceSession":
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
    """The first input, which needs two rows, and the outputs get a free batch size."""
    from onnxscript import ir

    # It would warn of each weight that a model splits, which the runtimes fold by themselves.
    logging.getLogger("onnxscript.optimizer").setLevel(logging.ERROR)
    program = torch.onnx.export(
        exported(model, *map(torch.tensor, inputs.values())),
        input_names=list(inputs),
        output_names=list(outputs),
        opset_version=_OPSET,
        dynamo=True,
        verbose=False,
    )
    assert program is not None
    for each in (program.model.graph.inputs[0], *program.model.graph.outputs):
        each.shape = ir.Shape(["batch", *each.shape[1:]])
    program.model.metadata_props.update(metadata)
    program.save(path)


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
