"""The int8 path: round the weights once with torch, then map them from the cache."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from focal_ros.runtime.converted import converted
from focal_ros.runtime.device import cores
from focal_ros.runtime.int8 import forward
from focal_ros.runtime.int8.layout import Packed, pack
from focal_ros.runtime.lanes import aligned
from focal_ros.runtime.model import ModelCard, Run, Source

_LAYOUT = 1
"""Raise when `Packed` changes."""

_ROWS_A_JOB = 200
"""More tokens than this no longer fit a core's cache."""

_POOL = ThreadPoolExecutor(cores(), "int8")


def open_int8(
    load: Callable[[], Source], threads: int, cache_key: object
) -> tuple[ModelCard, np.ndarray, Run] | None:
    """Return None if the model is not a `Transformer`."""
    card, own_norms, folder = converted(load, (cache_key, "int8", _LAYOUT), _write)
    if not (folder / "weights.npy").exists():
        return None
    model = Packed(*(np.asarray(np.load(folder / f"{name}.npy", "r")) for name in Packed._fields))
    (count, width), threads = model.positions.shape, min(threads or cores(), cores())
    mean, std = np.array(card.spec.mean), np.array(card.spec.std)
    levels = np.tile([1 / (255 * std), -mean / std], int(model.constants[0])).astype(np.float32)

    def help_with(jobs: list[forward.Job], first: int) -> None:
        spare = aligned((forward.spare_size(model, len(jobs[0].pixels)),))
        for job in jobs[first:] + jobs[:first]:
            forward.work(model, job, spare)

    def run(pixels: np.ndarray, norms: np.ndarray) -> list[np.ndarray]:
        middle, pooled = aligned((len(pixels), count - 1, width)), aligned((len(pixels), width))
        size = max(min(_ROWS_A_JOB // count, -(-len(pixels) // threads)), 1)
        parts = (slice(start, start + size) for start in range(0, len(pixels), size))
        jobs = [
            forward.new_job(model, pixels[part], levels, norms, middle[part], pooled[part])
            for part in parts
        ]
        for thread in range(1, threads):
            _POOL.submit(help_with, jobs, thread * len(jobs) // threads)
        help_with(jobs, 0)
        for job in jobs:
            forward.wait(job.counters, job.stages[-1, 3])
        return [np.einsum("nw,ow->no", pooled, model.projection), middle]

    return card, own_norms, run


def _write(source: Source, folder: Path) -> None:
    if source.transformer:
        for name, array in pack(source.transformer)._asdict().items():
            np.save(folder / f"{name}.npy", array)
