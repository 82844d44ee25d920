"""The CUDA path: torch in fp16."""

import numpy as np
import torch

from focal_ros.runtime.network import Card, Run, Source
from focal_ros.runtime.norms import Swappable, fingerprint


def card_of(source: Source) -> Card:
    """Describe a loaded model."""
    return Card(source.name, fingerprint(source.module), source.spec, source.labels)


def open_torch(source: Source, device: str) -> tuple[Card, np.ndarray, Run]:
    """Run `source` with fp16 products; normalisation stays in fp32, where it cannot overflow."""
    model = Swappable(source.module, source.spec).to(device)
    for layer in model.modules():
        if isinstance(layer, (torch.nn.Linear, torch.nn.Conv2d)):
            layer.half()

    def run(pixels: np.ndarray, norms: np.ndarray) -> list[np.ndarray]:
        with torch.inference_mode(), torch.autocast(device, torch.float16):
            outputs = model(torch.from_numpy(pixels).to(device), torch.from_numpy(norms).to(device))
        return [output.float().cpu().numpy() for output in outputs]

    return card_of(source), model.own_norms.numpy(), run
