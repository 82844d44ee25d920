"""Captures a torch module as a graph, for OpenVINO and for ONNX."""

import torch


def exported(module: torch.nn.Module, *example: torch.Tensor) -> torch.export.ExportedProgram:
    """The batch size of the first input is free, unless the example holds a single frame."""
    shapes = torch.export.ShapesCollection()
    if len(example[0]) > 1:
        shapes[example[0]] = {0: torch.export.Dim("batch", max=2**16)}  # torch 2.5 needs a bound.
    with torch.no_grad():
        return torch.export.export(module.eval(), example, dynamic_shapes=shapes, strict=False)
