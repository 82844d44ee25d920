"""Generated homes of several furnished rooms, which need no download."""

import dataclasses
import itertools
from collections.abc import Iterator

import numpy as np

from focal_ros.geometry.poses import planar_pose, transform
from focal_ros.sim import furniture, props
from focal_ros.sim.furniture import Maker
from focal_ros.sim.random_things import colour, paint
from focal_ros.sim.shapes import Paint, Shape, lit, panel
from focal_ros.splats.gaussians import Placed

Rectangle = np.ndarray
"""The least and the greatest x and y, (2, 2)."""

_NARROWEST_M, _ROOM_M2 = 3.2, 20.0
_HEIGHT_M, _WALL_M = 2.4, 0.06
"""The second is half a wall's thickness."""

_DOOR_M, _DOOR_HEIGHT_M, _AISLE_M = 1.0, 2.0, 0.95

_SIDE_TABLE = furniture.table((0.45, 0.45, 0.45), (0.6, 0.6, 0.6))
_DESK = furniture.table((1.1, 0.55, 0.68), (1.5, 0.7, 0.75))
_DINING_TABLE = furniture.table((1.1, 0.75, 0.7), (1.5, 0.9, 0.76))
_COFFEE_TABLE = furniture.table((0.8, 0.5, 0.38), (1.1, 0.6, 0.46))
_ROOMS: tuple[tuple[tuple[str, Maker], ...], ...] = (
    (("sofa", furniture.sofa), ("table", _COFFEE_TABLE), ("cupboard", furniture.cupboard)),
    (("bed", furniture.bed), ("table", _SIDE_TABLE), ("box", furniture.carton)),
    (("cupboard", furniture.cupboard), ("table", _DINING_TABLE), ("table", _SIDE_TABLE)),
    (("bookshelf", furniture.bookshelf), ("table", _DESK), ("box", furniture.carton)),
    (("table", _DESK), ("cupboard", furniture.cupboard), ("box", furniture.carton)),
)
"""What each room holds, from the largest on. Further rooms repeat the last."""

_PROPS = {
    "teapot": props.teapot,
    "coffee mug": props.mug,
    "banana": props.banana,
    "table lamp": props.lamp,
}


@dataclasses.dataclass(frozen=True)
class Home:
    """Its parts, the label of each instance from 1 on, and a start with its heading in degrees."""

    parts: list[Placed]
    labels: list[str]
    start_deg: tuple[float, float, float]


def generate_home(seed: int, area_m2: float = 80.0, with_props: bool = True) -> Home:
    """Return a home. The props stand on tables and cupboards, outside the room of the start."""
    random = np.random.default_rng([seed, 5])
    length = np.sqrt(area_m2 * random.uniform(1, 1.6))
    half = np.array([length, area_m2 / length]) / 2
    rooms, cuts = _divide(np.array([-half, half]), random)
    doors = [_door(cut, cuts, random) for cut in cuts]
    parts = [Placed(lit(list(_shell(room, doors, random)))) for room in rooms]
    labels, tops = list[str](), []
    taken = [door + np.array([[-0.1], [0.1]]) for door in doors]
    for number, room in enumerate(rooms):
        for label, make in _ROOMS[min(number, len(_ROOMS) - 1)]:
            shapes = make(random)
            if (T := _against_wall(shapes, room, taken, random)) is not None:
                labels.append(label)
                parts.append(Placed(lit([each.moved(T) for each in shapes]), instance=len(labels)))
                if label in ("table", "cupboard") and number:
                    tops.append((*T[:2, 3], max(each.points[:, 2].max() for each in shapes)))
    for (label, prop), top in zip(_PROPS.items(), random.permutation(tops), strict=False):
        if with_props:
            T = planar_pose(top[0], top[1], random.uniform(0, 2 * np.pi))
            T[2, 3] = top[2]
            labels.append(label)
            parts.append(Placed(lit([each.moved(T) for each in prop()]), instance=len(labels)))
    x, y = rooms[0].mean(0).tolist()
    return Home(parts, labels, (x, y, float(random.uniform(-180, 180))))


def _divide(
    whole: Rectangle, random: np.random.Generator
) -> tuple[list[Rectangle], list[Rectangle]]:
    """Return the rooms, largest first, and the walls between them as rectangles without width."""
    size = whole[1] - whole[0]
    axis = int(size.argmax())
    if size.prod() < 1.3 * _ROOM_M2 or size[axis] < 2 * _NARROWEST_M:
        return [whole], []
    at = random.uniform(whole[0, axis] + _NARROWEST_M, whole[1, axis] - _NARROWEST_M)
    first, second, cut = whole.copy(), whole.copy(), whole.copy()
    first[1, axis] = second[0, axis] = cut[:, axis] = at
    (rooms, cuts), (more_rooms, more_cuts) = _divide(first, random), _divide(second, random)
    rooms = sorted([*rooms, *more_rooms], key=lambda room: -(room[1] - room[0]).prod())
    return rooms, [cut, *cuts, *more_cuts]


def _door(cut: Rectangle, cuts: list[Rectangle], random: np.random.Generator) -> Rectangle:
    """Return an opening in a wall, away from the walls that meet it."""
    along = int((cut[1] - cut[0]).argmax())
    joints = [each[0, along] for each in cuts if each is not cut and _gap_m(each, cut) <= 0]
    places = random.uniform(cut[0, along] + _DOOR_M, cut[1, along] - _DOOR_M, 100)
    room = abs(places[:, None] - joints).min(1, initial=_DOOR_M)
    door = cut.copy()
    door[:, along] = places[room.argmax()] + np.array([-0.5, 0.5]) * _DOOR_M
    return door


def _shell(room: Rectangle, doors: list[Rectangle], random: np.random.Generator) -> Iterator[Shape]:
    """Yield a room's floor, its ceiling and its half of each wall."""
    tint, ground = 0.8 + 0.4 * colour(random, 0.6), 0.3 + 0.5 * colour(random, 0.4)
    pattern = random.choice(("grain", "clouds", "tiles", "marble"))
    flooring = paint(pattern, ground, 0.85 * ground, random.uniform(0.3, 0.6), random)
    x, y, z = np.diag([*(room[1] - room[0]), _HEIGHT_M])
    corner = np.append(room[0], 0)
    yield panel(corner, x, y, flooring, 0.025)
    yield panel(corner + z, y, x, (1.7, 1.7, 1.65), 0.1)

    def plaster(points: np.ndarray) -> np.ndarray:
        height = points[:, 2:]
        return np.asarray(np.where(height < 0.1, 1.3, tint * (0.94 + 0.04 * height)))

    for across, side in itertools.product(range(2), repeat=2):
        along, inward = np.eye(3)[1 - across], np.eye(3)[across] * (1 - 2 * side)
        face = np.eye(3)[across] * room[side, across] + _WALL_M * inward
        on_wall = (each for each in doors if (each[:, across] == room[side, across]).all())
        gaps = sorted(each[:, 1 - across].tolist() for each in on_wall if _gap_m(each, room) <= 0)
        ends = [room[0, 1 - across], *itertools.chain(*gaps), room[1, 1 - across]]
        for index, (start, end) in enumerate(itertools.pairwise(ends)):
            low = z * (index % 2) * _DOOR_HEIGHT_M / _HEIGHT_M
            yield _facing(
                inward, face + start * along + low, (end - start) * along, z - low, plaster
            )
            if index % 2:
                for at, way in ((start, along), (end, -along)):
                    yield _facing(way, face + at * along, -_WALL_M * inward, low, (1.3,) * 3, 0.02)
            elif end - start > 2 and random.random() < 0.4:
                canvas = paint("blotches", colour(random), colour(random), 0.4, random)
                hook = face + 0.02 * inward + random.uniform(start + 0.3, end - 1) * along
                yield _facing(inward, hook + 0.5 * z, 0.7 * along, 0.2 * z, canvas, 0.012)


def _facing(
    normal: np.ndarray,
    corner: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    skin: Paint,
    spacing: float = 0.04,
) -> Shape:
    return panel(corner, *((a, b) if np.cross(a, b) @ normal > 0 else (b, a)), skin, spacing)


def _against_wall(
    shapes: list[Shape], room: Rectangle, taken: list[Rectangle], random: np.random.Generator
) -> np.ndarray | None:
    """Return a pose that leaves aisles, and add its footprint to `taken`; None if none fits."""
    points = np.vstack([shape.points for shape in shapes])
    corners, inner = np.array([points.min(0), points.max(0)]), room + np.array([[0.1], [-0.1]])
    here = [each for each in taken if _gap_m(each, room) < 0] + [np.array([room.mean(0)] * 2)]
    for _ in range(200):
        quarter = random.integers(4)
        own = np.sort(transform(planar_pose(0, 0, quarter * np.pi / 2), corners)[:, :2], 0)
        shifts = inner - own
        shift = shifts[0] + random.random(2) * (shifts[1] - shifts[0])
        across, side = ((1, 0), (0, 1), (1, 1), (0, 0))[quarter]
        shift[across] = shifts[side, across]
        gaps = [_gap_m(own + shift, each) for each in here]
        if min(gaps[:-1], default=np.inf) > _AISLE_M and gaps[-1] > _AISLE_M / 2:
            taken.append(own + shift)
            return planar_pose(shift[0], shift[1], quarter * np.pi / 2)
    return None


def _gap_m(a: Rectangle, b: Rectangle) -> float:
    """Return the gap between two rectangles along x or y; negative if they overlap."""
    return float(np.maximum(a[0] - b[1], b[0] - a[1]).max())
