"""Proposals for what depth does not single out: large things."""

import dataclasses
import itertools
from collections.abc import Iterator

import numpy as np

from focal_ros.geometry.poses import transform
from focal_ros.geometry.robot import Frame
from focal_ros.search.pieces import Piece, Surfaces
from focal_ros.search.sighting import Box

_SPOTS = tuple(itertools.product((0.25, 0.5, 0.75), (0.35, 0.65)))
_SIDE, _CORE = 0.5, 0.2
"""A window's side as a share of the picture's, and the part of it that gives its place."""


def windows(surfaces: Surfaces) -> Iterator[Piece]:
    """Yield overlapping squares, less those that show only floor or lie out of depth's range."""
    camera = surfaces.frame.camera
    side = _SIDE * min(camera.width, camera.height)
    for x, y in _SPOTS:
        yield from _standing(surfaces, (camera.width * x, camera.height * y, side))


def tiles(surfaces: Surfaces, box: Box) -> Iterator[Piece]:
    """Yield the overlapping ninths of a window, less those that show only floor."""
    camera, side = surfaces.frame.camera, min(box[2], surfaces.frame.camera.width) / 2.5
    for shift in itertools.product((-0.7, 0, 0.7), repeat=2):
        most = np.subtract((camera.width, camera.height), side / 2)
        column, row = np.clip(box[:2] + side * np.array(shift), side / 2, most).tolist()
        yield from _standing(surfaces, (column, row, side), 0.4, 0.15)


def _standing(
    surfaces: Surfaces, box: Box, core: float = _CORE, nearer: float = 0.4
) -> Iterator[Piece]:
    """Place a box on a point of its `core`, which a share of the others is `nearer` than."""
    rows, columns = (
        slice(*(round((at + way * core * box[2]) / surfaces.step) for way in (-1, 1)))
        for at in (box[1], box[0])
    )
    points, depth = surfaces.points[rows, columns], surfaces.depth_m[rows, columns]
    above = points[..., 2] > surfaces.frame.stance.floor_m + 0.15
    if (standing := surfaces.near[rows, columns] & above).sum() > 0.4 * standing.size:
        middle = np.argsort(depth[standing])[int(nearer * standing.sum())]
        yield _cube(surfaces.frame, box, points[standing][middle].astype(float))


def in_context(frame: Frame, piece: Piece, least_m: float) -> Piece | None:
    """Return a piece with a box that spans `least_m`; None if the picture has no room for that.

    Too close a crop of a large thing misleads: a sofa's cushions look like a bed.
    """
    camera, (column, row, side) = frame.camera, piece.box
    needed = float(least_m * camera.fx / np.linalg.norm(piece.centre - frame.stance.eye))
    if needed > 1.15 * camera.width or abs(column / camera.width - 0.5) > 0.36:
        return None
    if piece.size_m > 0.7 * least_m and not piece.loose:
        return dataclasses.replace(piece, box=(column, row, max(side, needed)))
    return _cube(frame, (column, row, max(side, needed)), piece.centre)


def where_it_should_be(frame: Frame, piece: Piece, surfaces: Surfaces | None) -> Piece | None:
    """Return an earlier piece as this frame would show it; None if it is out of sight."""
    optical = transform(np.linalg.inv(frame.stance.T_world_optical), piece.centre)
    if not frame.camera.pixels(optical)[2]:
        return None
    if surfaces and not surfaces.shows(piece.centre[None], 0.7 * piece.size_m + 0.15)[0]:
        return None
    column, row = frame.camera.project(optical).tolist()
    side = (1.15 * piece.size_m + 0.04) * frame.camera.fx / optical[2]
    return Piece((column, row, float(side)), piece.bounds, loose=piece.loose)


def _cube(frame: Frame, box: Box, point: np.ndarray) -> Piece:
    half_m = np.linalg.norm(point - frame.stance.eye) * box[2] / frame.camera.fx / 2
    return Piece(box, point + np.array([[-half_m], [half_m]]), loose=True)
