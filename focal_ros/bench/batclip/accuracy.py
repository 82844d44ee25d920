"""Runs each method on each stream. Every frame is labelled before it is learned from."""

import argparse
import functools
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from focal_ros.bench.batclip.methods import BATCH, fresh, predict
from focal_ros.bench.batclip.streams import LIGHTING, Data, load
from focal_ros.bench.cells import remembered
from focal_ros.bench.common import Table
from focal_ros.corruption_names import CLEAN
from focal_ros.progress import say

_SCENE_FRAMES = 5000
"""For every 1,280 images."""

_STEPS, _STEP_BATCHES = (1, 2, 4, 8), 2


class Runs:
    """Each public method is one part of the benchmark."""

    def __init__(self, args: argparse.Namespace, shifts: Sequence[str]) -> None:
        self._args, self._shifts, self._data = args, shifts, load(args, args.set)
        self.shifted = functools.lru_cache(3)(self._data.shifted)

    def batched(self) -> Table:
        """Shuffled, in batches, and reset for each corruption."""
        return {each: self._row(self._shuffled(each)) for each in self._args.methods}

    def correlated(self) -> Table:
        """Long runs of one class, and no resets. The rivals step after every `BATCH` frames."""

        def hits(method: str) -> np.ndarray:
            if method == "zero_shot":
                return self._shuffled(method)
            model, rows = fresh(method, self._data.names), []
            for seed, data in enumerate(map(self.shifted, self._shifts)):
                order, batch = data.runs(seed), BATCH if method in ("tent", "batclip") else 1
                rows.append(predict(model, data.images[order], batch) == data.labels[order])
            return np.array(rows)

        stream = ("correlated", *self._shifts)
        return {each: self._row(self._cell(each, stream, hits)) for each in self._args.methods}

    def clean(self) -> Table:
        """No shift at all."""
        return {each: {"accuracy": self._alone(each, CLEAN).mean()} for each in self._args.methods}

    def lighting(self) -> Table:
        """Dim and orange."""
        methods = self._args.methods
        return {each: {"accuracy": self._alone(each, LIGHTING).mean()} for each in methods}

    def one_scene(self) -> Table:
        """A shaking, noisy camera stares at one picture. The clean stream after it is scored."""
        data, random = self._data, np.random.default_rng(0)

        def shaken() -> np.ndarray:
            side = len(data.images[0])
            shake = cv2.getRotationMatrix2D((side / 2, side / 2), random.normal(0, 3), 1.1)
            shake[:, 2] = shake[:, 2] + random.normal(0, side / 32, 2)
            view = cv2.warpAffine(data.images[0], shake, (side, side), None, 1, cv2.BORDER_REFLECT)
            return (view + random.normal(0, 4, view.shape)).clip(0, 255).astype(np.uint8)

        def hits(method: str) -> np.ndarray:
            if method == "zero_shot":
                return self._alone(method, CLEAN)
            model = fresh(method, data.names)
            for _ in range(-(-_SCENE_FRAMES * len(data.images) // 1280 // BATCH)):
                model(np.array([shaken() for _ in range(BATCH)]))
            return np.asarray(predict(model, data.images) == data.labels)

        methods = (each for each in self._args.methods if each in ("zero_shot", "ours"))
        return {it: {"accuracy": self._cell(it, ("one_scene",), hits).mean()} for it in methods}

    def steps(self) -> Table:
        """BATCLIP takes several steps on one batch, and is reset for the next."""
        data: Data = self.shifted(self._shifts[0])

        def hits(method: str) -> np.ndarray:
            found = []
            for at in range(0, len(data.images), BATCH)[:_STEP_BATCHES]:
                model, rows = fresh(method, data.names), slice(at, at + BATCH)
                logits = [model(data.images[rows]) for _ in range(max(_STEPS) + 1)]
                found.append(np.argmax(logits, -1) == data.labels[rows])
            return np.hstack(found)

        if "batclip" not in self._args.methods:
            return {}
        after = self._cell("batclip", ("steps", self._shifts[0]), hits).mean(1)
        return {f"batclip_{steps}": {"accuracy": after[steps]} for steps in (0, *_STEPS)}

    def _shuffled(self, method: str) -> np.ndarray:
        return np.array([self._alone(method, shift) for shift in self._shifts])

    def _alone(self, method: str, shift: str) -> np.ndarray:
        def hits(method: str) -> np.ndarray:
            data = self.shifted(shift)
            return np.asarray(predict(fresh(method, data.names), data.images) == data.labels)

        return self._cell(method, (shift,), hits)

    def _cell(
        self, method: str, stream: tuple[str, ...], hits: Callable[[str], np.ndarray]
    ) -> np.ndarray:
        def compute() -> np.ndarray:
            say(f"{method} on {stream[0]}")
            return hits(method)

        key = ("batclip", self._data.digest, method, stream)
        return np.asarray(remembered(key, self._args.resume, compute, np.ndarray))

    def _row(self, hits: np.ndarray) -> dict[str, float]:
        each = np.mean(hits, 1)
        return {"accuracy": each.mean(), **dict(zip(self._shifts, each, strict=True))}
