"""The buildings of the find and memory benchmarks, with their things and episodes."""

import argparse
import dataclasses
import functools
from pathlib import Path

import numpy as np

from focal_ros.bench.cells import add_resume
from focal_ros.bench.common import data_path, object_labels, positive
from focal_ros.bench.search.mapping import DEPTH_NOISE
from focal_ros.bench.search.methods import HALVES
from focal_ros.cli.flags import add_settings
from focal_ros.geometry.robot import RobotConfig
from focal_ros.rehearsal.episodes import Episode
from focal_ros.rehearsal.placing import Placer
from focal_ros.runtime.parallel import ClusterConfig
from focal_ros.sim.homes import generate_home
from focal_ros.sim.settings import SensorConfig, WorldConfig
from focal_ros.sim.world import World, build_world, load_world
from focal_ros.splats.formats import load_gaussians
from focal_ros.splats.gaussians import Placed
from focal_ros.splats.render import make_renderer
from focal_ros.splats.surfaces import bounds

SENSORS = SensorConfig(
    odometry_drift=0.02, localiser_m=2.0, depth_noise=DEPTH_NOISE, pixel_noise=3.0, device="cpu"
)
ROBOT = RobotConfig()

_FIRST_SEED = {"held-out": 0, "fitted": 1000}
_AREAS_M2 = (100, 70, 85, 110, 60)
_STATIONS_M = 1.4
_AMBIGUOUS = "cardboard box / carton"
"""The homes have removal boxes."""

_APARTMENT = {
    "the sofa": [(1.1, -5.6, 2.9, -2.0)],
    "the bed": [(-8.8, -1.6, -6.0, 0.5), (-13.0, -11.4, -10.3, -9.1), (-5.7, -13.5, -3.6, -11.6)],
    "the dining table": [(4.0, -6.4, 6.5, -2.9), (-1.0, -14.4, 1.4, -11.4)],
}
"""The footprints of its furniture, model-labelled from the map."""


@dataclasses.dataclass(frozen=True)
class Building:
    """A generated home, or with `scene` the real apartment."""

    seed: int
    things: tuple[tuple[str, Path], ...]
    area_m2: float = 0.0
    scene: Path | None = None

    def __str__(self) -> str:
        return "apartment" if self.scene else "homes"


def add_homes(parser: argparse.ArgumentParser, homes: int) -> None:
    """Add the flags that choose the homes and their things."""
    parser.add_argument("--homes", type=positive, default=homes, help="How many to generate.")
    parser.add_argument("--things", type=positive, help="Use only the first few.")
    parser.add_argument("--half", choices=HALVES, default="held-out", help="Of homes and things.")
    add_resume(parser)
    add_settings(parser, ClusterConfig)


def buildings(args: argparse.Namespace, homes: int, apartment: bool) -> list[Building]:
    """Return the buildings of `args.half`. No home or thing is in both halves."""
    named, first = object_labels(args), _FIRST_SEED[args.half]
    meshes = {
        named[name]: data_path(args, f"objects/{name}/model.obj").absolute()
        for name in sorted(named)[HALVES[args.half]]
        if named[name] != _AMBIGUOUS
    }
    things = tuple(meshes.items())[: args.things]
    found = [Building(first + n, things, _AREAS_M2[n % len(_AREAS_M2)]) for n in range(homes)]
    scene = data_path(args, "splats/apartment").absolute() if apartment else None
    return [*found, Building(first + 999, things, scene=scene)] if scene else found


class Furnished:
    """A building in which two thirds of the things stand at random places."""

    def __init__(self, building: Building) -> None:
        self.random = random = np.random.default_rng([building.seed, 6])
        self.bare = _empty(building)
        self.placer = placer_for(self.bare)
        order = [building.things[index] for index in random.permutation(len(building.things))]
        self.absent = [label for label, _ in order[: len(order) // 3]]
        self.things = [(label, _scan(mesh)) for label, mesh in order[len(self.absent) :]]
        self.world, boxes = self.placer.scatter(self.things, random)
        self.boxes = {label: [box] for (label, _), box in zip(self.things, boxes, strict=True)}
        self.furniture = _furniture(building, self.bare)
        self.ways = placer_for(self.world)
        self.renderer = self.ways.renderer
        self.stations = _spread(self.ways.places, self.world)
        """Places about `_STATIONS_M` apart, all over the building. Each episode starts at one."""

    def episodes(self, count: int, absent: int | None = None) -> list[Episode]:
        """Return some for `absent` things, by default a third, a few for furniture, and others."""
        random, truth = np.random.default_rng(len(self.stations)), {**self.boxes, **self.furniture}
        missing = self.absent[: count // 3 if absent is None else max(absent, 0)]
        furniture = random.permutation(list(self.furniture))[: count // 6].tolist()
        episodes = []
        for text in [*missing, *furniture, *self.boxes][:count]:
            x, y = random.choice(self.stations).tolist()
            boxes = truth.get(text, [])
            shortest_m = min((self.ways.shortest_m((x, y), box) for box in boxes), default=0)
            episodes.append(Episode(text, (x, y, random.uniform(-np.pi, np.pi)), boxes, shortest_m))
        return episodes


furnished = functools.lru_cache(1)(Furnished)


def _empty(building: Building) -> World:
    if building.scene:
        return load_world(WorldConfig(scene=str(building.scene)))
    home = generate_home(building.seed, building.area_m2, with_props=False)
    return build_world(home.parts, home.labels, (*home.start_deg[:2], 0.0))


def placer_for(world: World) -> Placer:
    """Return what places things and robots in a world."""
    renderer = make_renderer(world.parts, "cpu")
    return Placer(world, renderer, ROBOT.radius_m, SENSORS.camera_height_m)


@functools.cache
def _scan(mesh: Path) -> Placed:
    return Placed(load_gaussians(mesh))


def _furniture(building: Building, world: World) -> dict[str, list[np.ndarray]]:
    if building.scene:
        return {
            text: [np.array([(a, b, 0), (c, d, 1.2)]) for a, b, c, d in footprints]
            for text, footprints in _APARTMENT.items()
        }
    named = ((world.labels[part.instance - 1], part) for part in world.parts if part.instance)
    return {
        f"the {it}": [bounds([part])] for it, part in named if it in ("sofa", "bed", "bookshelf")
    }


def _spread(places: np.ndarray, world: World) -> np.ndarray:
    room_m, kept = world.map.clearance(places), []
    left = places[np.argsort(-room_m.clip(max=0.7), kind="stable")][: (room_m > 0.38).sum()]
    while len(left):
        kept.append(left[0])
        left = left[np.linalg.norm(left - left[0], axis=1) > 0.85 * _STATIONS_M]
    return np.array(kept)
