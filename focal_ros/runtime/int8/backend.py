"""The int8 path: round the weights once with torch, then map them from the cache."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from focal_ros.runtime.converted import converted
from focal_ros.runtime.device import cores
from focal_ros.runtime.int8 import forward
from focal_ros.runtime.int8.layout import CLASS_TOKEN, Packed, Transformer, pack
from focal_ros.runtime.lanes import aligned
from focal_ros.runtime.model import ModelCard, Run, Source
from focal_ros.runtime.pixels import InputSpec

LAYOUT = 3
"""Raise when `Packed` changes."""

_ROWS_A_JOB = 200
"""More tokens than this no longer fit a core's cache."""


def save_packed(transformer: Transformer, folder: Path) -> None:
    """Round the weights, and write what `PackedTransformer` maps."""
    for name, array in pack(transformer)._asdict().items():
        np.save(folder / f"{name}.npy", array)


class PackedTransformer:
    """Runs a saved transformer. Its helper threads are its own, so no model queues for another."""

    def __init__(self, folder: Path, threads: int, spec: InputSpec | None = None) -> None:
        arrays = (np.asarray(np.load(folder / f"{name}.npy", "r")) for name in Packed._fields)
        self._model = Packed(*arrays)
        self._threads = min(threads or cores(), cores())
        self._pool = ThreadPoolExecutor(self._threads, "int8")
        mean, std = (np.array(spec.mean), np.array(spec.std)) if spec else (np.ones(3), np.ones(3))
        side = int(self._model.constants[0])
        self._levels = np.tile([1 / (255 * std), -mean / std], side).astype(np.float32)

    def __call__(self, inputs: np.ndarray, norms: np.ndarray) -> list[np.ndarray]:
        """Return the outputs for `uint8` pictures or for embedded words, (N, tokens, width)."""
        model, threads = self._model, self._threads
        (count, width), has_middle = model.positions.shape, model.constants[4] == CLASS_TOKEN
        middle = aligned((len(inputs), count - 1 if has_middle else 0, width))
        pooled = aligned((len(inputs), width))
        size = max(min(_ROWS_A_JOB // count, -(-len(inputs) // threads)), 1)
        parts = (slice(start, start + size) for start in range(0, len(inputs), size))
        jobs = [
            forward.new_job(model, inputs[part], self._levels, norms, middle[part], pooled[part])
            for part in parts
        ]
        for thread in range(1, threads):
            self._pool.submit(self._help_with, jobs, thread * len(jobs) // threads)
        self._help_with(jobs, 0)
        for job in jobs:
            forward.wait(job.counters, job.stages[-1, 3])
        embeddings = np.einsum("nw,ow->no", pooled, model.projection) + model.offset
        return [embeddings, middle] if has_middle else [embeddings]

    def _help_with(self, jobs: list[forward.Job], first: int) -> None:
        spare = aligned((forward.spare_size(self._model, len(jobs[0].pixels)),))
        for job in jobs[first:] + jobs[:first]:
            forward.work(self._model, job, spare)


def open_int8(
    load: Callable[[], Source], threads: int, cache_key: object
) -> tuple[ModelCard, np.ndarray, Run] | None:
    """Return None if the model is not a `Transformer`."""
    card, own_norms, folder = converted(load, (cache_key, "int8", LAYOUT), _write)
    if not (folder / "weights.npy").exists():
        return None
    return card, own_norms, PackedTransformer(folder, threads, card.spec)


def _write(source: Source, folder: Path) -> None:
    if source.transformer:
        save_packed(source.transformer, folder)
