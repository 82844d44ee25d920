"""The built-in world: a generated room that needs no download."""

from collections.abc import Sequence

import numpy as np

from focal_ros.geometry.poses import pose, turn
from focal_ros.sim import props
from focal_ros.sim.shapes import Shape, lit, panel
from focal_ros.splats.gaussians import Gaussians, Placed

START = (-1.75, 0.0, 0.0)
"""x and y in metres and the heading in degrees: behind the teapot's handle and a box."""

TARGET = "teapot"

_LENGTH, _WIDTH, _HEIGHT = 6.0, 5.0, 2.5
_TABLE = (0.9, 0.7, 0.62)
_SIDE_TABLE = (0.5, 1.1, 0.55)

Footprint = tuple[float, float, float, float]
"""Centre x and y, then length and width."""


def shell(shadows: Sequence[Footprint] = ()) -> Gaussians:
    """Return floor, walls and ceiling, with soft shadows under some footprints."""

    def boards(points: np.ndarray) -> np.ndarray:
        x, y, _ = points.T
        row = np.floor(y / 0.18)
        board = 7 * row + np.floor(x / 1.2 + 0.37 * row)
        shade = 1 + 0.07 * np.sin(12.9898 * board)
        for cx, cy, length, width in shadows:
            outside = np.maximum(abs(x - cx) - length / 2, abs(y - cy) - width / 2)
            shade *= 1 - 0.35 * ((0.12 - outside) / 0.24).clip(0, 1)
        return props.wood((0.7, 0.55, 0.4))(points) * shade[:, None]

    def plaster(points: np.ndarray) -> np.ndarray:
        height = points[:, 2:]
        return np.where(height < 0.1, 1.3, (1.12, 1.12, 1.05) * (0.94 + 0.04 * height))

    x, y, z = np.diag([_LENGTH, _WIDTH, _HEIGHT])
    corner = -(x + y) / 2
    walls = [(corner, z, x), (corner, y, z), (corner + y, x, z), (corner + x, z, y)]
    return lit(
        [
            panel(corner, x, y, boards, 0.022),
            panel(corner + z, y, x, (1.7, 1.7, 1.65), 0.08),
            *(panel(*wall, plaster, 0.04) for wall in walls),
        ]
    )


def put(
    shapes: Sequence[Shape], x: float, y: float, z: float = 0.0, yaw_deg: float = 0.0
) -> Gaussians:
    """Place a prop, and light it where it stands."""
    return lit([shape.moved(pose(turn(yaw=np.radians(yaw_deg)), (x, y, z))) for shape in shapes])


def built_in() -> tuple[list[Placed], list[str]]:
    """Return the room's parts, and the label of each instance from 1 on."""
    top, side = _TABLE[2], _SIDE_TABLE[2]
    things = {
        "teapot": put(props.teapot(), 0.1, 0.0, top),
        "coffee mug": put(props.mug(), 2.55, 1.15, side, -70),
        "banana": put(props.banana(), 2.5, 1.45, side, 80),
        "table lamp": put(props.lamp(), 2.62, 1.85, side),
        "soccer ball": put(props.football(), 1.9, -1.7),
        "cardboard box": put(props.carton((0.14, 0.3, 0.165)), -0.3, 0.0, top),
        "crate": put(props.carton((0.45, 0.45, 0.5)), -1.15, -0.8, 0, 20),
    }
    furniture = [
        shell(
            [
                (0, 0, *_TABLE[:2]),
                (2.6, 1.5, *_SIDE_TABLE[:2]),
                (-1.15, -0.8, 0.5, 0.5),
                (1.9, -1.7, 0.1, 0.1),
            ]
        ),
        put(props.table(_TABLE, (0.86, 0.76, 0.6)), 0, 0),
        put(props.table(_SIDE_TABLE, (0.5, 0.34, 0.22)), 2.6, 1.5),
    ]
    numbered = [Placed(thing, instance=index) for index, thing in enumerate(things.values(), 1)]
    return [*map(Placed, furniture), *numbered], list(things)
