"""Finds what stands on a point cloud's main plane, and describes it as tokens."""

import dataclasses

import cv2
import numpy as np
from scipy import sparse, spatial
from scipy.sparse import csgraph

from focal_ros.errors import DataError
from focal_ros.slots.tokens import Tokens

TOKENS, MAX_POINTS = 384, 20_000_000

_VOXEL_M, _UNIT_M, _TALLEST_M, _MOST_VOXELS = 0.005, 0.3, 0.5, 30_000
_NEIGHBOURS, _GAPS_M, _FOOTPRINT_GAP_M = 9, (0.007, 0.014), 0.006


@dataclasses.dataclass(frozen=True)
class Cloud:
    """The voxels that stand on the plane, in a frame whose z is its normal."""

    voxels: np.ndarray
    voxel_of: np.ndarray
    """For each of the given points; -1 for the plane, for invalid points and for the rest."""

    @classmethod
    def of(cls, points: np.ndarray) -> "Cloud":
        """Take (N, 3) in metres. The origin must be on the things' side of the plane."""
        if points.ndim != 2 or points.shape[1] != 3 or len(points) > MAX_POINTS:
            raise DataError(f"Expected up to {MAX_POINTS} points, (N, 3), but got {points.shape}.")
        (rows,) = np.nonzero(abs(points).sum(1) < 1e4)
        voxel_of = np.full(len(points), -1)
        if len(rows) < 3:
            return cls(np.empty((0, 3)), voxel_of)
        level, standing = _standing(points[rows].astype(np.float32))
        level, size_m = level[standing], _VOXEL_M
        while True:
            keys = np.floor(level / size_m).astype(np.int64) @ (1 << 42, 1 << 21, 1)
            _, first, voxel_of[rows[standing]] = np.unique(keys, True, True)
            if len(first) <= _MOST_VOXELS:
                return cls(level[first], voxel_of)
            size_m *= 1.3

    def tokens(self) -> tuple[Tokens, np.ndarray]:
        """Return the tokens, and each one's voxel. Features point to the middles of pieces."""
        voxels = (self.voxels - np.median(self.voxels, 0) * (1, 1, 0)).astype(np.float32)
        chosen = np.resize(np.random.default_rng(0).permutation(len(voxels)), TOKENS)
        near = _graph(voxels, max(_GAPS_M))
        middles = [_middles(voxels, pieces(near, gap_m)) for gap_m in _GAPS_M]
        _, cell = np.unique(np.floor(voxels[:, :2] / 0.003) @ (1e6, 1), return_inverse=True)
        footprint = _middles(voxels[:, :2], cell)[np.unique(cell, return_index=True)[1]]
        below = pieces(_graph(footprint, _FOOTPRINT_GAP_M), _FOOTPRINT_GAP_M)[cell]
        walk = sparse.csr_array(near.maximum(near.T) > 0, dtype=np.float32)
        walk, smooth = sparse.csr_array(walk / walk.sum(1)[:, None]), voxels
        for steps in (4, 12, 48):
            for _ in range(steps):
                smooth = walk @ smooth
            middles.append(smooth)
        here = voxels[chosen] / _UNIT_M
        offsets = [each[chosen] / _UNIT_M - here for each in (*middles, _middles(voxels, below))]
        features = np.hstack([here, *(4 * each for each in offsets)])
        return Tokens(features, here, 0 * here, here[:, :0]), chosen

    def spread(self, labels: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """Give each point the label of the token that is nearest along the surfaces."""
        near = _graph(self.voxels, 3 * max(_GAPS_M))
        near.data **= 2  # One long hop costs more than two short ones.
        source = csgraph.dijkstra(near, False, chosen, True, min_only=True)[2]
        by_voxel = np.zeros(len(self.voxels) + 1, labels.dtype)
        by_voxel[chosen] = labels
        by_voxel[:-1] = by_voxel[source.clip(-1)]
        return np.asarray(by_voxel[self.voxel_of])

    def clusters(self, gap_m: float) -> np.ndarray:
        """Label each point by Euclidean clustering, from 1."""
        return np.asarray(
            np.append(pieces(_graph(self.voxels, gap_m, 32), gap_m) + 1, 0)[self.voxel_of]
        )


def pieces(graph: sparse.csr_array, gap_m: float) -> np.ndarray:
    """Number the parts of a graph that edges up to `gap_m` long hold together."""
    links = graph.copy()
    links.data = links.data <= gap_m
    links.eliminate_zeros()
    return np.asarray(csgraph.connected_components(links, directed=False)[1])


def _graph(points: np.ndarray, reach_m: float, most: int = _NEIGHBOURS) -> sparse.csr_array:
    lengths, columns = spatial.KDTree(points).query(points, most, distance_upper_bound=reach_m)
    found = np.isfinite(lengths)
    edges = (lengths[found] + 1e-9, (np.nonzero(found)[0], columns[found]))
    return sparse.csr_array(edges, (len(points),) * 2)


def _middles(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    sums = np.column_stack([np.bincount(labels, column) for column in points.T])
    return np.asarray((sums / np.bincount(labels)[:, None])[labels])


def _standing(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the plane by RANSAC. Return the points in its frame, and mark those over its extent."""
    random = np.random.default_rng(0)
    sample = points[random.integers(len(points), size=2000)]
    a, b, c = sample[random.integers(len(sample), size=(3, 200))]
    normals = np.cross(b - a, c - a)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30
    heights = abs(np.einsum("pk,nk->pn", normals, sample) - (normals * a).sum(1)[:, None])
    votes = (heights < 0.008).sum(1) * normals.any(1)
    on_plane = sample[heights[votes.argmax()] < 0.012]
    centre = on_plane.mean(0)
    axes = np.linalg.eigh(np.cov(on_plane.T, bias=True))[1][:, ::-1].astype(np.float32)
    axes[:, 2] *= -1 if axes[:, 2] @ centre > 0 else 1
    level, flat = np.einsum("nk,ka->na", points - centre, axes), (on_plane - centre) @ axes
    standing = (level[:, 2] > max(0.005, 5 * np.median(abs(flat[:, 2])))) & (
        level[:, 2] < _TALLEST_M
    )
    # A wall along the plane's edge does not stand on it, so a margin is left out.
    inner = np.ascontiguousarray(0.95 * flat[:, :2])
    hull, (rows,) = cv2.convexHull(inner)[:, 0], np.nonzero(standing)
    for start, end in zip(hull, np.roll(hull, -1, 0), strict=True):
        (dx, dy), (x, y) = end - start, (level[rows, :2] - start).T
        standing[rows] &= dx * y - dy * x >= 0
    return level, standing
