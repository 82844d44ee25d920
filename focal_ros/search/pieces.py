"""Proposes the things in one frame: whatever depth or colour sets apart from the wide surfaces."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from focal_ros.geometry.bearings import Bearing
from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.robot import Frame
from focal_ros.search.holes import coarse_depth
from focal_ros.search.sighting import Box, has_depth, whole_box, without_jumps

FARTHEST_M = 4.5
"""Beyond this, a depth camera's noise is as large as the things."""

_COLUMNS = 320
_WIDE_M = 0.4
"""An even patch of colour that is wider than this is a surface, and no thing."""

_SMALL_M = (0.025, 0.6)
_FURNITURE_M = (0.45, 3.2)
_CEILING_M = 1.7
_EDGE, BOLD = 13, 2.6
"""A bolder edge parts a thing from a patterned surface."""

Window = tuple[slice, slice]
_RING = np.ones((7, 7), np.uint8)


@dataclasses.dataclass(frozen=True, eq=False)
class Piece:
    """What may be one thing."""

    box: Box
    bounds: np.ndarray
    """Its lowest and highest corner in the world."""

    whole: bool = True
    """Whether all of it is inside the picture."""

    loose: bool = False
    """Whether it is only a window round a place, whose bounds say little of any thing."""

    bearing: Bearing | None = None
    colour: np.ndarray | None = None
    """Without depth: the sight line that its bounds are a guess on, and its mean colour."""

    def around(self, point: np.ndarray, size_m: float) -> "Piece":
        """Return it as a cube somewhere else."""
        return dataclasses.replace(self, bounds=point + np.array([[-0.5], [0.5]]) * size_m)

    @functools.cached_property
    def centre(self) -> np.ndarray:
        """The middle of its bounds."""
        return np.asarray(self.bounds.mean(0))

    @functools.cached_property
    def size_m(self) -> float:
        """Its longest side."""
        return float((self.bounds[1] - self.bounds[0]).max())


def apart(a: Sequence[Piece], b: Sequence[Piece], range_m: ArrayLike) -> np.ndarray:
    """Compare sightings, the worse of each pair from `range_m` away. Under 1, they match."""
    (centres_a, sizes_a), (centres_b, sizes_b) = (
        (np.reshape([it.centre for it in each], (-1, 3)), [it.size_m for it in each])
        for each in (a, b)
    )
    small, large = np.minimum.outer(sizes_a, sizes_b), np.maximum.outer(sizes_a, sizes_b)
    gap = cdist(centres_a, centres_b) / (0.04 + 0.05 * np.asarray(range_m) + 0.35 * large)
    return np.where(large < 2.2 * small + 0.03 * np.asarray(range_m), gap, np.inf)


def match(
    pieces: Sequence[Piece], eye: np.ndarray, known: Sequence[tuple[Piece, float]]
) -> dict[int, int]:
    """Pair a frame's pieces with known ones, each given with the range that it was seen from."""
    ranges_m = np.array([np.linalg.norm(each.centre - eye) for each in pieces])
    worse_m = np.maximum.outer(ranges_m, [range_m for _, range_m in known])
    gaps = apart(pieces, [piece for piece, _ in known], worse_m).clip(max=1)
    pairs = zip(*linear_sum_assignment(gaps), strict=True)
    return {int(new): int(old) for new, old in pairs if gaps[new, old] < 1}


def is_new_view(frame: Frame, last: Frame) -> bool:
    """Tell whether the camera has moved or turned enough for a frame to be worth splitting."""
    now, before = frame.stance, last.stance
    return bool(np.linalg.norm(now.eye - before.eye) > 0.3 or now.forward @ before.forward < 0.94)


class Surfaces:
    """A frame's depth as a grid of world points, with its noise smoothed."""

    def __init__(self, frame: Frame) -> None:
        assert frame.depth_m is not None
        self.frame, camera = frame, frame.camera
        self.step = step = max(camera.width // _COLUMNS, 1)
        depth = np.nan_to_num(coarse_depth(frame, step), nan=0, posinf=0).astype(np.float32)
        depth = cv2.medianBlur(depth, 5)
        self.depth_m = np.where(depth > 0, depth, np.float32(np.nan))
        lens = np.divide((camera.fx, camera.fy, camera.cx, camera.cy), step).astype(np.float32)
        self.camera = Pinhole(*depth.shape[::-1], *lens)
        optical = self.camera.lift(self.depth_m).astype(np.float32)
        self.points = cv2.transform(optical, frame.stance.T_world_optical[:3])
        self.near = self.depth_m < FARTHEST_M

    @classmethod
    def of(cls, frame: Frame) -> "Surfaces | None":
        """Return None for a frame that has no depth, or next to none."""
        return cls(frame) if has_depth(frame) else None

    @functools.cached_property
    def level(self) -> np.ndarray:
        """Which cells face up."""
        down = self.points[3:] - self.points[:-3]
        flat = abs(down[..., 2]) < 0.25 * np.hypot(down[..., 0], down[..., 1])
        below = self.points[..., 2] < self.frame.stance.eye[2] - 0.05
        return np.asarray(np.pad(flat[3:] & flat[:-3], ((3, 3), (0, 0))) & below & self.near)

    def shows(self, points: np.ndarray, slack_m: float | np.ndarray) -> np.ndarray:
        """Tell which world points, (N, 3), are in the picture and at most `slack_m` behind it."""
        T = self.frame.stance.T_world_optical
        optical = np.einsum("ni,ij->nj", points - T[:3, 3], T[:3, :3])
        row, column, inside = self.camera.pixels(optical)
        return np.asarray(inside & (self.depth_m[row, column] > optical[:, 2] - slack_m))

    def pieces(self) -> list[Piece]:
        """Return small things, and then furniture."""
        small = (*self._by_colour(1), *self._by_depth(), *self._by_colour(BOLD))
        return self._without_doubles([*small, *self._furniture()])

    @staticmethod
    def _without_doubles(found: list[Piece]) -> list[Piece]:
        doubles = np.tril(apart(found, found, 0) < 1, -1).any(1)
        return list(itertools.compress(found, ~doubles))

    @functools.cached_property
    def _colours(self) -> tuple[np.ndarray, np.ndarray, float]:
        """The cells' colours, how fast they change, and the least change that is no noise."""
        rgb = cv2.resize(self.frame.rgb, self.depth_m.shape[::-1], interpolation=cv2.INTER_AREA)
        change = cv2.morphologyEx(rgb, cv2.MORPH_GRADIENT, _RING[:3, :3])
        change = functools.reduce(cv2.max, cv2.split(change))
        return rgb, change, max(_EDGE, 2.6 * float(np.quantile(change[::4, ::4], 0.3)))

    def _by_colour(self, boldness: float) -> Iterator[Piece]:
        """Take what is left between the wide, even patches. That finds flat things too."""
        _, change, least = self._colours
        even = self._split(change < boldness * least)
        _, patches, boxes, _ = cv2.connectedComponentsWithStats(even, connectivity=4)
        depth = np.nan_to_num(self.depth_m, nan=FARTHEST_M)
        away_m = np.bincount(np.asarray(patches, int).ravel(), depth.ravel(), len(boxes)) / boxes[
            :, 4
        ].clip(1)
        wide = boxes[:, 2:4].max(1) * away_m / self.camera.fx > _WIDE_M
        wide |= self._cut_off(boxes) & (boxes[:, 4] > 100)
        wide[0] = False
        left = (~wide[patches]).astype(np.uint8)
        left = cv2.morphologyEx(self._split(left & self.near), cv2.MORPH_OPEN, _RING[:4, :4])
        # The edges between surfaces are left too, but their colours go on beyond any one blob.
        novel = np.zeros_like(left)
        for window, own, ring in self._blobs(left, (_SMALL_M[0], 2 * _SMALL_M[1])):
            novel[window][own] = self._contrast(window, own, ring) > 1.2 * least * boldness**0.5
        joined = cv2.min(cv2.morphologyEx(novel, cv2.MORPH_CLOSE, _RING), left)
        for window, own, ring in self._blobs(joined, _SMALL_M):
            solid = cv2.erode(own.view(np.uint8), _RING[:2, :2]).sum() >= 4
            if solid and self._stands_out(window, own, ring):
                yield self._piece(window, own)

    def _by_depth(self) -> Iterator[Piece]:
        """Take what stands in front of the rest of its row. On a plane, 1 / depth is linear."""
        nearness = np.nan_to_num(1 / self.depth_m, nan=1e3)
        stands_out = np.zeros(nearness.shape, bool)
        for nearest_m, farthest_m in ((0, 1.3), (1.3, 2.4), (2.4, FARTHEST_M)):
            row = np.ones((1, round(1.5 * _WIDE_M * self.camera.fx / farthest_m) | 1), np.uint8)
            behind_m = 1 / cv2.morphologyEx(nearness, cv2.MORPH_OPEN, row) - self.depth_m
            here = (nearest_m < self.depth_m) & (self.depth_m <= farthest_m)
            stands_out |= here & (behind_m > 0.025 + 0.004 * self.depth_m**2)
        mask = cv2.morphologyEx(self._split(stands_out), cv2.MORPH_OPEN, _RING[:3, :3])
        _, change, least = self._colours
        edges = cv2.dilate(change, _RING[:3, :3]) > 1.5 * least
        for window, own, ring in self._blobs(mask, _SMALL_M):
            outline = own > cv2.erode(own.view(np.uint8), _RING[:3, :3])
            if edges[window][outline].sum() < 0.7 * outline.sum():
                continue  # It is a flaw of the depth, which the colour does not show.
            depth, height = self.depth_m[window], self.points[window][..., 2]
            low, high = height[own].min(), height[own].max()
            # A table's corner or leg is joined to something that it does not stand on.
            joined = (depth < depth[own].max() + 0.02) & (height > low + 0.3 * (high - low))
            if (
                high - low > 0.02
                and joined[ring].mean() < 0.12
                and self._stands_out(window, own, ring)
            ):
                yield self._piece(window, own)

    def _furniture(self) -> Iterator[Piece]:
        """Take what rises from the floor, and does not go on upwards as a wall does."""
        height = self.points[..., 2] - self.frame.stance.floor_m
        cell = (np.nan_to_num(self.points[..., :2] - self.frame.stance.eye[:2]) * 10).clip(-63, 63)
        column = tuple(np.moveaxis(cell + 64, -1, 0).astype(int))
        tall = height > _CEILING_M
        tall[:2] = height[:2] > 0.5
        walls = np.zeros((128, 128), np.uint8)
        walls[column[0][tall], column[1][tall]] = 1
        free = cv2.dilate(walls, _RING[:3, :3])[column] == 0
        mask = cv2.morphologyEx(
            self._split(free & (height > 0.1) & self.near), cv2.MORPH_OPEN, _RING[:3, :3]
        )
        for window, own, _ in self._blobs(mask, _FURNITURE_M):
            piece = self._piece(window, own, small=False)
            in_range = self.depth_m[window][own].max() < FARTHEST_M - 0.1
            if in_range and np.ptp(piece.bounds[:, 2]) > 0.2 and own.mean() > 0.15:
                yield piece

    def _contrast(self, window: Window, own: np.ndarray, ring: np.ndarray) -> np.ndarray:
        """Return how far the colour of each cell of a blob is from all those round it."""
        rgb = self._colours[0][window]
        unlike = cdist(rgb[own], rgb[ring][:: ring.sum() // 100 + 1], "chebyshev")
        return np.asarray(unlike.min(1, initial=255))

    def _stands_out(self, window: Window, own: np.ndarray, ring: np.ndarray) -> bool:
        return bool((self._contrast(window, own, ring) > _EDGE).mean() > 0.3)

    def _split(self, mask: np.ndarray) -> np.ndarray:
        return np.asarray(mask & self._unbroken, np.uint8)

    @functools.cached_property
    def _unbroken(self) -> np.ndarray:
        return without_jumps(np.True_, self.depth_m, 2 / self.camera.fx)

    def _cut_off(self, boxes: np.ndarray) -> np.ndarray:
        low, high = boxes[..., :2], boxes[..., :2] + boxes[..., 2:4]
        return np.asarray(((low <= 1) | (high >= np.subtract(self.depth_m.shape[::-1], 1))).any(-1))

    def _blobs(
        self, mask: np.ndarray, sizes_m: tuple[float, float]
    ) -> Iterator[tuple[Window, np.ndarray, np.ndarray]]:
        """Yield each blob of a fitting size: a window, its cells in that, and a ring round them."""
        _, labels, boxes, _ = cv2.connectedComponentsWithStats(mask, connectivity=4)
        for label in np.nonzero(boxes[:, 4] >= 10)[0][1:]:
            x, y, width, height, _ = boxes[label]
            window = slice(max(y - 5, 0), y + height + 5), slice(max(x - 5, 0), x + width + 5)
            own = labels[window] == label
            side_m = max(width, height) * np.median(self.depth_m[window][own]) / self.camera.fx
            if sizes_m[0] < side_m < sizes_m[1]:
                grown = cv2.dilate(own.view(np.uint8), _RING[:5, :5])
                yield window, own, cv2.dilate(grown, _RING[:5, :5]) > grown

    def _box(self, window: Window, own: np.ndarray) -> tuple[Box, bool]:
        """Return a blob's box, and whether all of it is inside the picture."""
        x, y, width, height = cv2.boundingRect(own.view(np.uint8))
        x, y = x + window[1].start, y + window[0].start
        box = np.multiply((x + width / 2, y + height / 2, max(width, height) + 1), self.step)
        return tuple(box.tolist()), not self._cut_off(np.array([x, y, width, height]))

    def _piece(self, window: Window, own: np.ndarray, small: bool = True) -> Piece:
        points = self.points[window][own][:: own.sum() // 500 + 1].astype(float)
        if small:  # Its edge takes in some of whatever lies behind.
            off = np.linalg.norm(points - np.median(points, 0), axis=1)
            points = points[off <= 3 * np.median(off)]
            bounds = whole_box(points, points[0] - self.frame.stance.eye)
        else:
            bounds = np.quantile(points, [0.01, 0.99], axis=0)
        box, whole = self._box(window, own)
        return Piece(box, bounds, whole)
