"""Printed cartons that differ on one face, each alone on a table that a robot can drive round."""

import dataclasses
import functools
from collections.abc import Sequence

import cv2
import numpy as np

from focal_ros.geometry.poses import pose, turn
from focal_ros.sim import props, room
from focal_ros.sim.shapes import Shape, panel
from focal_ros.sim.world import World, build_world
from focal_ros.splats.gaussians import Placed

_SIDE_M, _HEIGHT_M, _TABLE = 0.16, 0.22, (0.6, 0.6, 0.6)
_WORDS = ("OATS", "RICE", "SOAP", "TEA", "SALT", "MILK", "BEAN", "CORN", "MINT", "NUTS")


def carton(prints: Sequence[int], colour: np.ndarray) -> list[Shape]:
    """Return a carton with a numbered print on each upright face. The first faces along +x."""
    half = _SIDE_M / 2
    faces = [panel((-half, -half, _HEIGHT_M), (_SIDE_M, 0, 0), (0, _SIDE_M, 0), colour, 0.004)]
    for at, number in enumerate(prints):
        paint = functools.partial(_paint, _print(number, colour))
        face = panel((half, -half, 0), (0, _SIDE_M, 0), (0, 0, _HEIGHT_M), paint, 0.0025)
        faces.append(face.moved(pose(turn(yaw=at * np.pi / 2))))
    return faces


def on_a_table(thing: list[Shape], yaw_deg: float, start_deg: float) -> World:
    """Return a room with the thing turned by `yaw_deg`, and the robot on the side `start_deg`."""
    table = room.put(props.table(_TABLE, (0.8, 0.68, 0.52)), 0, 0)
    parts = [_shell(), Placed(table), Placed(room.put(thing, 0, 0, _TABLE[2], yaw_deg), instance=1)]
    side = np.radians(start_deg)
    world = build_world(parts, ["carton"], (1.1 * np.cos(side), 1.1 * np.sin(side), side + np.pi))
    return dataclasses.replace(world, target=(0.0, 0.0, _TABLE[2] + _HEIGHT_M / 2))


@functools.cache
def _shell() -> Placed:
    return Placed(room.shell())


def _print(number: int, colour: np.ndarray) -> np.ndarray:
    """Draw a word over a figure."""
    random, page = np.random.default_rng(number), np.full((176, 128, 3), 255 * colour, np.uint8)
    ink, corners = random.integers(0, 200, 3).tolist(), random.integers(3, 8)
    angles = np.linspace(0, 2 * np.pi, 2 * corners, endpoint=False)
    radii = np.tile([50, random.uniform(18, 48)], corners)
    outline = np.column_stack([64 + radii * np.sin(angles), 112 - radii * np.cos(angles)])
    cv2.fillPoly(page, [outline.astype(np.int32)], ink)
    cv2.putText(page, _WORDS[number % len(_WORDS)], (14, 42), cv2.FONT_HERSHEY_DUPLEX, 1.2, ink, 2)
    return page / 255


def _paint(page: np.ndarray, points: np.ndarray) -> np.ndarray:
    rows, columns = 1 - points[:, 2] / _HEIGHT_M, points[:, 1] / _SIDE_M + 0.5
    height, width = page.shape[:2]
    return page[(rows * (height - 1)).astype(int), (columns * (width - 1)).astype(int)]
