"""Finds the thing at a point in a frame, and zooms in on it."""

import dataclasses

import cv2
import numpy as np
from scipy import ndimage, sparse
from scipy.sparse import csgraph

from focal_ros.geometry.poses import transform
from focal_ros.geometry.robot import Frame
from focal_ros.search.holes import coarse_depth

Box = tuple[float, float, float]
"""The centre column, centre row and side of a square, in pixels."""

ZOOM = 1.2
"""The side of a crop, in sides of the box around the thing."""

_GRID_COLUMNS = 160
_LARGEST_RADIUS_M = 1.3
_SUPPORT_REACH_M = 0.45
_GAP_M = 0.018
"""Surfaces further apart than about this belong to different things."""

_SLACK_M = 0.04
"""How far a target point may lie outside the thing that it means."""

_GREY, _SLIGHT_ROLL = (128, 128, 128), np.radians(4)
_STRIDES = np.array([1 << 20, 1 << 10, 1])
_NEIGHBOURS = (np.array(list(np.ndindex(3, 3, 3)))[14:] - 1) @ _STRIDES


@dataclasses.dataclass(frozen=True, eq=False)
class Sighting:
    """Where the target lies in one frame."""

    box: Box
    visibility: float
    """From 0, hidden or out of frame, to 1."""

    centre: np.ndarray | None = None
    """The middle of what depth shows of it; None if depth did not single it out."""

    radius_m: float = 0.0
    others: np.ndarray = dataclasses.field(default_factory=lambda: np.empty((0, 3)))
    """Nearby surface points that are neither the target nor what it stands on."""

    bounds: np.ndarray | None = None
    """The lowest and highest corner of the whole thing, its far side included."""

    surface: np.ndarray | None = None
    """Failing a piece, what depth shows in the target's direction, if nothing hides that."""

    outlined: bool = False
    """Whether colour alone gave the box."""


def has_depth(frame: Frame) -> bool:
    """Tell whether a frame has depth for more than a few pixels."""
    return frame.depth_m is not None and bool(np.isfinite(frame.depth_m[::8, ::8]).mean() > 0.02)


def surface_points(frame: Frame) -> tuple[np.ndarray, np.ndarray, int]:
    """Return a coarse grid of world points, their depths, and the grid's step in pixels."""
    assert frame.depth_m is not None
    step = max(frame.camera.width // _GRID_COLUMNS, 1)
    optical = frame.camera.every(step).lift(coarse_depth(frame, step))
    return transform(frame.stance.T_world_optical, optical), optical[..., 2], step


def point_at(
    frame: Frame, column: float, row: float, reach_px: float, default_m: float
) -> np.ndarray:
    """Return the world point of the nearer surfaces around a pixel, or else one at `default_m`."""
    camera, depth_m = frame.camera, default_m
    if frame.depth_m is not None:
        rows, columns = (
            slice(max(round(at - reach_px), 0), round(at + reach_px) + 1) for at in (row, column)
        )
        found = frame.depth_m[rows, columns]
        if (valid := found[np.isfinite(found)]).size:
            depth_m = float(np.quantile(valid, 0.4, method="nearest"))
    ray = np.array([(column - camera.cx) / camera.fx, (row - camera.cy) / camera.fy, 1])
    return transform(frame.stance.T_world_optical, ray * depth_m)


def sight(frame: Frame, target: np.ndarray, radius_m: float) -> Sighting:
    """Locate the connected piece of surface at `target`; without depth, assume `radius_m`."""
    camera = frame.camera
    optical = transform(np.linalg.inv(frame.stance.T_world_optical), target)
    column, row = camera.project(optical)
    if not (0 <= column < camera.width and 0 <= row < camera.height):
        return Sighting((camera.cx, camera.cy, min(camera.width, camera.height)), 0.0)
    assumed = (float(column), float(row), float(2 * radius_m * camera.fx / optical[2]))
    if frame.depth_m is None:
        return Sighting(assumed, 1.0)

    points, depth, step = surface_points(frame)
    offsets = points - target
    distance = np.sqrt(np.einsum("rck,rck->rc", offsets, offsets))
    above = _above_support(offsets, depth)
    standing = (distance < _LARGEST_RADIUS_M) & above
    solid = without_jumps(standing, depth, step / camera.fx).astype(bool)
    piece = np.zeros_like(solid)
    voxel_m = max(_GAP_M, 1.5 * optical[2] * step / camera.fx)
    piece[solid] = _piece_at_origin(offsets[solid], voxel_m)
    if piece.any():
        low, high = np.quantile(points[piece], [0.01, 0.99], axis=0)
        rows, columns = np.nonzero(piece)
        turn = np.exp(-1j * _roll(frame))
        cells = (columns + 1j * rows) * turn
        first, last = (complex(end(cells.real), end(cells.imag)) for end in (np.min, np.max))
        middle_px = (first + last) / turn * step / 2
        side_px = (max((last - first).real, (last - first).imag) + 2) * step
        box = (middle_px.real, middle_px.imag, side_px)
        radius = float(np.linalg.norm(high - low) / 2)
        visibility = _outline_share(piece, standing, depth)
        whole = whole_box(points[piece], target - frame.stance.eye)
        return Sighting(box, visibility, (low + high) / 2, radius, points[solid & ~piece], whole)
    # It is hidden, too flat to stand out from its support, or invisible to the depth sensor.
    middle, reach = (round(row / step), round(column / step)), max(round(assumed[2] / 8 / step), 1)
    window = tuple(slice(max(at - reach, 0), at + reach + 1) for at in middle)
    hides = above[window] | (frame.stance.eye[2] < target[2])  # A support hides only from below.
    hidden = float(np.mean(hides & (depth[window] < optical[2] - 2 * _SLACK_M)))
    shown = points[window][np.isfinite(depth[window])]
    measured = hidden < 0.2 and len(shown) > 0.5 * depth[window].size
    others = points[solid & (distance > 2 * _SLACK_M)]
    surface = np.median(shown, 0) if measured else None
    return Sighting(assumed, 1 - hidden, others=others, surface=surface)


def crop(rgb: np.ndarray, box: Box, zoom: float = ZOOM) -> np.ndarray:
    """Cut a square `zoom` times the size of `box`, moved and padded to fit the image."""
    height, width = rgb.shape[:2]
    side = int(np.clip(box[2] * zoom, 24, max(min(height, width), min(box[2], max(height, width)))))
    top = int(np.clip(round(box[1] - side / 2), 0, max(height - side, 0)))
    left = int(np.clip(round(box[0] - side / 2), 0, max(width - side, 0)))
    cut = rgb[top : top + side, left : left + side]
    rows, columns = side - cut.shape[0], side - cut.shape[1]
    padding = (rows // 2, rows - rows // 2, columns // 2, columns - columns // 2)
    return cv2.copyMakeBorder(cut, *padding, cv2.BORDER_CONSTANT, value=_GREY)


def upright_crop(frame: Frame, box: Box, zoom: float = ZOOM) -> np.ndarray:
    """As `crop`, with the camera's roll undone."""
    if not (roll := _roll(frame)):
        return crop(frame.rgb, box, zoom)
    side = len(crop(frame.rgb, box, zoom))
    matrix = cv2.getRotationMatrix2D(box[:2], np.degrees(roll), 1)
    matrix[:, 2] += (side - 1) / 2 - np.array(box[:2])
    return cv2.warpAffine(frame.rgb, matrix, (side, side), None, cv2.INTER_CUBIC, borderValue=_GREY)


def whole_box(points: np.ndarray, towards: np.ndarray) -> np.ndarray:
    """Guess the far side: a thing's left and right edges lie either side of its middle."""
    ahead = np.append(towards[:2], 0) / (np.hypot(*towards[:2]) + 1e-9)
    along, aside = points @ ahead, points @ (-ahead[1], ahead[0], 0)
    left, right = np.quantile(aside, [0.03, 0.97])
    middle = (np.median(along[aside <= left]) + np.median(along[aside >= right])) / 2
    near, far = np.quantile(along, [0.01, 0.99])
    if 2 * middle - near > far:
        mirrored = points + 2 * (middle - along)[:, None] * ahead
        points = np.vstack([points, mirrored[2 * middle - along > far]])
    return np.asarray(np.quantile(points, [0.005, 0.995], axis=0))


def _roll(frame: Frame) -> float:
    """A slight roll is not worth interpolating for, and a view from straight above has none."""
    stance = frame.stance
    return stance.roll if abs(stance.roll) > _SLIGHT_ROLL and abs(stance.forward[2]) < 0.97 else 0.0


def _above_support(offsets: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """Mark what rises above the highest wide, level surface under the target."""
    height = offsets[..., 2]
    within_reach = np.hypot(offsets[..., 0], offsets[..., 1]) < _SUPPORT_REACH_M
    under = within_reach & (height < 0.02) & (height > -1.5)
    near = offsets[under]
    layer = ((0.02 - near[:, 2]) / 0.005).astype(int)
    counts = np.convolve(np.bincount(layer, minlength=12), np.ones(3))[1:-1]
    around = np.maximum(np.pad(counts, (5, 0))[:-5], np.pad(counts, (0, 5))[5:])
    highest = ndimage.maximum_filter1d(counts, 3, mode="wrap")
    peaks = (counts > 3 * around + 20) & (counts == highest)
    for peak in np.nonzero(peaks)[0][:6]:
        level = near[abs(layer - peak) <= 1]
        if np.linalg.norm(np.ptp(np.quantile(level[:, :2], [0.03, 0.97], axis=0), axis=0)) > 0.42:
            return np.asarray(height > np.median(level[:, 2]) + 0.005 + 0.003 * depth**2)
    return np.asarray(np.isfinite(height))


def without_jumps(mask: np.ndarray | np.bool_, depth: np.ndarray, cell_angle: float) -> np.ndarray:
    """Clear the cells just behind each jump in depth, so that near and far things come apart."""
    depth = np.nan_to_num(depth, nan=1e3).astype(np.float32)
    nearest = cv2.erode(depth, np.ones((3, 3), np.uint8))
    behind_edge = depth - nearest > 0.03 + 6 * cell_angle * depth
    return np.asarray(mask & ~behind_edge, np.uint8)


def _piece_at_origin(points: np.ndarray, voxel_m: float) -> np.ndarray:
    """Mark the connected piece whose footprint holds the origin, as no occluder's does."""
    if not len(points):
        return np.zeros(0, bool)
    keys = (np.floor(points / voxel_m).astype(np.int64) + 512) @ _STRIDES
    voxels, voxel_of = np.unique(keys, return_inverse=True)
    neighbours = voxels[:, None] + _NEIGHBOURS
    found = np.searchsorted(voxels, neighbours).clip(max=len(voxels) - 1)
    first, which = np.nonzero(voxels[found] == neighbours)
    pairs = (first, found[first, which])
    links = sparse.coo_array((np.ones(len(first), bool), pairs), (len(voxels),) * 2)
    labels = csgraph.connected_components(links, directed=False)[1][voxel_of]
    by_distance = labels[np.argsort(np.einsum("nk,nk->n", points, points))]
    for label in list(dict.fromkeys(by_distance[:2000].tolist()))[:4]:
        members = points[labels == label]
        footprint, heights = cv2.convexHull(members[:, :2].astype(np.float32)), members[:, 2]
        outside_m = -cv2.pointPolygonTest(footprint, (0, 0), True)
        if len(members) >= 6 and max(outside_m, heights.min(), -heights.max()) < _SLACK_M:
            return np.asarray(labels == label)
    return np.zeros(len(points), bool)


def _outline_share(piece: np.ndarray, standing: np.ndarray, depth: np.ndarray) -> float:
    """Return the share of a piece's outline that is not the image's edge or a nearer thing."""
    padded = np.pad(piece, 2).astype(np.uint8)
    outline = (cv2.dilate(padded, np.ones((5, 5), np.uint8)) > 0) & (padded == 0)
    in_front = standing & (depth < np.quantile(depth[piece], 0.02) - 0.03)
    return float(1 - np.pad(in_front, 2, constant_values=True)[outline].mean())
