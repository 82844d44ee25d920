"""Exports CLIP or a classifier for TensorRT, with or without FROST's sets."""

import json
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from focal_ros.files import output
from focal_ros.frost.codebook import Codebook
from focal_ros.runtime.model import Source
from focal_ros.runtime.norms import FromPixels, SwappableNorms, describe, editable_copy
from focal_ros.runtime.onnx_export import check_onnx, write_onnx
from focal_ros.scoring.scorer import Vocabulary

FORMAT_VERSION = 1
"""Of the inputs, the outputs and the metadata."""


class _Exported(nn.Module):
    sets: Tensor
    texts: Tensor

    def __init__(
        self, source: Source, vocabulary: Vocabulary | None, codebook: Codebook | None
    ) -> None:
        super().__init__()
        self.is_clip = vocabulary is not None
        if vocabulary:
            self.register_buffer("texts", torch.tensor(vocabulary.vectors.T))
        self.network: nn.Module = FromPixels(editable_copy(source.module), source.spec)
        if codebook:
            self.network = SwappableNorms(source.module, source.spec)
            self.register_buffer("sets", torch.tensor(np.array(list(codebook.sets.values()))))

    def forward(self, pixels: Tensor, *norm_set: Tensor) -> tuple[Tensor, ...]:
        first, *_ = self.network(pixels, *(self.sets.index_select(0, each)[0] for each in norm_set))
        if not self.is_clip:
            return (first,)
        embedding = nn.functional.normalize(first)
        return embedding @ self.texts, embedding


def export(
    path: Path, source: Source, vocabulary: Vocabulary | None, codebook: Codebook | None
) -> float:
    """Write one file, if it agrees with torch; return how closely. A vocabulary means CLIP."""
    card, model = describe(source)[0], _Exported(source, vocabulary, codebook).eval()
    random, sets = np.random.default_rng(0), list(codebook.sets) if codebook else []

    def case(batch: int, norm_set: int) -> dict[str, np.ndarray]:
        shape = (batch, card.spec.height, card.spec.width, 3)
        chosen = {"norm_set": np.array([norm_set], np.int32)} if codebook else {}
        return {"pixels": random.integers(256, size=shape, dtype=np.uint8), **chosen}

    description = {
        "format_version": FORMAT_VERSION,
        "model": card.name,
        "fingerprint": card.fingerprint,
        "resize": {
            name: getattr(card.spec, name) for name in ("fit", "crop_fraction", "interpolation")
        },
        "labels": vocabulary.labels if vocabulary else card.labels,
        "norm_sets": sets,
    }
    outputs = ["similarity", "embedding"] if vocabulary else ["logits"]
    with output(path) as draft:
        write_onnx(draft, model, case(2, 0), outputs, {"focal_ros": json.dumps(description)})
        return check_onnx(draft, model, [case(1, 0), case(3, len(sets) - 1)])
