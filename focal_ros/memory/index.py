"""Finds the records whose embeddings are nearest to a vector, without reading the file again."""

import threading

import numpy as np
from numba import njit

from focal_ros.memory.store import Store


class Index:
    """One kind of embedding of all records, in 8 bits. It follows the file, whoever writes it."""

    def __init__(self, store: Store, kind: str) -> None:
        self._store, self._kind, self._lock = store, kind, threading.Lock()
        self._last = 0
        self._vectors, self._scales = np.zeros((0, 0), np.int8), np.zeros(0, np.float32)
        """Each record has the row of its id."""

    def nearest(self, vector: np.ndarray, most: int, among: list[int] | None = None) -> list[int]:
        """Return ids, nearest first. Some may have been forgotten."""
        with self._lock:
            for numbers, vectors in self._store.looks_after(self._last, self._kind):
                self._add(numbers[:, 1], vectors.astype(np.float32))
                self._last = int(numbers[-1, 0])
            ids = np.nonzero(self._scales)[0]
            ids = ids if among is None else np.intersect1d(ids, np.array(among, int))
            alike = _products(self._vectors, ids, vector.astype(np.float32)) * self._scales[ids]
        best = np.argpartition(-alike, most)[:most] if len(ids) > most else np.arange(len(ids))
        return list(ids[best[np.argsort(-alike[best])]].tolist())

    def drop(self, ids: list[int]) -> None:
        """Leave out records that have been forgotten."""
        with self._lock:
            self._scales[ids] = 0

    def _add(self, ids: np.ndarray, vectors: np.ndarray) -> None:
        if (lacking := ids.max() + 1 - len(self._scales)) > 0:
            more = max(lacking, len(self._scales) // 2)
            wider = vectors.shape[1] - self._vectors.shape[1]
            self._vectors = np.pad(self._vectors, ((0, more), (0, wider)))
            self._scales = np.pad(self._scales, (0, more))
        self._scales[ids] = scales = abs(vectors).max(1) / 127
        self._vectors[ids] = np.rint(vectors / scales[:, None])


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _products(vectors: np.ndarray, rows: np.ndarray, vector: np.ndarray) -> np.ndarray:
    products = np.empty(len(rows), np.float32)
    for at, row in enumerate(rows):
        total = np.float32(0)
        for column in range(len(vector)):
            total += np.float32(vectors[row, column]) * vector[column]
        products[at] = total
    return products
