"""Writes a network as ONNX, and checks the file against torch with ONNX Runtime."""

import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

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
    from onnx_ir.passes.common import ClearMetadataAndDocStringPass
    from onnxscript import ir, optimizer

    # It would warn of each weight that a model splits, which the runtimes fold by themselves.
    logging.getLogger("onnxscript.optimizer").setLevel(logging.ERROR)
    spelt_out = {torch.ops.aten._native_batch_norm_legit_no_training.default: _batch_norm}
    program = torch.onnx.export(
        exported(model, *map(torch.tensor, inputs.values())).run_decompositions(spelt_out),
        input_names=list(inputs),
        output_names=list(outputs),
        opset_version=_OPSET,
        dynamo=True,
        optimize=False,  # torch 2.5 cannot, so it is done below.
        verbose=False,
    )
    assert program is not None
    optimizer.optimize(program.model)
    ClearMetadataAndDocStringPass()(program.model)  # It holds stack traces, with local paths.
    graph = program.model.graph
    for each in (graph.inputs[0], *graph.outputs):
        each.shape = ir.Shape(["batch", *list(each.shape or ())[1:]])
    # TensorRT takes `uint8` only into a cast, so the batch size must be read after that.
    readers = {node.op_type: node for node in graph.inputs[0].consumers()}
    if readers.keys() == {"Cast", "Shape"}:
        readers["Shape"].replace_input_with(0, readers["Cast"].outputs[0])
        graph.sort()
    program.model.metadata_props.update(metadata)
    program.save(path)


def _batch_norm(
    x: Tensor, weight: Tensor, bias: Tensor, mean: Tensor, var: Tensor, _: float, eps: float
) -> tuple[Tensor, ...]:
    """A product and a sum, which runtimes fuse. torch 2.5 cannot write BatchNorm itself."""
    scale, shape = weight / (var + eps).sqrt(), (-1, *[1] * (x.ndim - 2))
    return x * scale.view(shape) + (bias - mean * scale).view(shape), mean[:0], var[:0]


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
