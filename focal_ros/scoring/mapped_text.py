"""SigLIP2's text tower, mapped from the cache: in torch it would keep 1.1 GB."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from focal_ros.runtime.converted import converted
from focal_ros.runtime.model import MAX_BATCH, Source
from focal_ros.scoring.words import token_ids, write_words

if TYPE_CHECKING:
    from open_clip.transformer import TextTransformer

_LAYOUT = 1
"""Raise when the files change."""


def is_siglip2(model: str) -> bool:
    """Tell by the name alone, since a warm start does not import open_clip."""
    return "SigLIP2" in model and not model.startswith("local-dir:")


class MappedTextTower:
    """Embeds sentences on the CPU, in int8 or on OpenVINO. Only its conversion needs torch."""

    def __init__(self, names: tuple[str, str], cache_key: object, int8: bool, threads: int) -> None:
        self._names, self._int8, self._threads = names, int8, threads
        if int8:
            from focal_ros.runtime.int8.backend import LAYOUT, PackedTransformer

            version = str(LAYOUT)
        else:
            from focal_ros.runtime.openvino_backend import ov

            version = ov.get_version()
        key = (cache_key, "text", _LAYOUT, version)
        _, self._norms, self._folder = converted(self._source, key, self._write)
        vars(self).pop("_torch_tower", None)
        packed = (self._folder / "weights.npy").exists()
        self._packed = PackedTransformer(self._folder, threads) if packed else None

    def __call__(self, sentences: Sequence[str]) -> np.ndarray:
        """Return unit vectors, (sentences, width)."""
        ids = token_ids(self._folder / "words.sqlite", sentences)
        table = np.load(self._folder / "table.npy", "r")
        parts = np.split(ids, range(MAX_BATCH, len(ids), MAX_BATCH))
        batches = (np.array(table[part], np.float32) for part in parts)
        if self._packed:
            # The model is read at its last token, and the kernels read the first.
            found = [self._packed(words[:, ::-1], self._norms)[0] for words in batches]
        else:
            from focal_ros.runtime.openvino_backend import compile_model, ov

            # New sentences are rare, so the compiled model is not kept.
            model = compile_model(ov.Core().read_model(self._folder / "model.xml"), self._threads)
            found = [model(words)[0] for words in batches]
        vectors = np.concatenate(found)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    @functools.cached_property
    def _torch_tower(self) -> "TextTransformer":
        from focal_ros.scoring.clip import load_clip

        return load_clip(*self._names).text

    def _source(self) -> Source:
        from focal_ros.scoring.towers import AfterTable, text_transformer

        tower, name = self._torch_tower, f"{'/'.join(self._names)} (text)"
        return Source(AfterTable(tower), name, transformer=text_transformer(tower))

    def _write(self, source: Source, folder: Path) -> None:
        import torch

        from focal_ros.scoring.clip import siglip2_tokenizer

        write_words(siglip2_tokenizer(self._names[0]), folder / "words.sqlite")
        tower = self._torch_tower
        np.save(folder / "table.npy", tower.token_embedding.weight.detach().half().numpy())
        if self._int8 and source.transformer:
            from focal_ros.runtime.int8.backend import save_packed

            save_packed(source.transformer, folder)
        else:
            from focal_ros.runtime.openvino_backend import ov, trace

            model = trace(source.module, torch.zeros(2, *tower.positional_embedding.shape))
            ov.save_model(model, folder / "model.xml", compress_to_fp16=False)
