"""The `cluttered` setting: an object on a table among boxes, and a ground robot."""

import collections
import dataclasses
import functools

import numpy as np

from focal_ros.bench.search.mapping import DEPTH_NOISE, imagining, noisy_map, shoot
from focal_ros.bench.search.methods import (
    UNHURRIED,
    Subject,
    Trial,
    Trials,
    equal_orbit,
    follow,
    rivals,
    teleported,
)
from focal_ros.bench.search.reference import bayesian_search
from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.poses import bearing, planar_pose, pose, transform
from focal_ros.geometry.robot import RobotConfig
from focal_ros.search.identify import Identify
from focal_ros.search.loop import centre_of
from focal_ros.search.rigs import SimulatedRig
from focal_ros.search.settings import SearchConfig
from focal_ros.search.sighting import crop, sight
from focal_ros.search.space import Options, directions
from focal_ros.sim import props, room
from focal_ros.sim.settings import SensorConfig
from focal_ros.sim.simulator import Simulator
from focal_ros.sim.world import World, build_world
from focal_ros.splats.formats import load_gaussians
from focal_ros.splats.gaussians import Gaussians, Placed
from focal_ros.splats.render import Renderer, make_renderer

STARTS = 2
REFERENCE_EVERY = 3
"""FoCal's 601 views run on one placement of every third object."""

_SENSORS = SensorConfig(odometry_drift=0.01, depth_noise=DEPTH_NOISE, device="cpu")
_TARGET_NOISE_M = 0.015
_WALLS = ((2.55, 0.0), (0.0, 2.05), (-2.55, 0.0), (0.0, -2.05))


@dataclasses.dataclass(frozen=True)
class Variant:
    """Our search with other sensors."""

    depth: bool = True
    pointed: bool = True
    """Whether it is given the target, or starts where the thing shows in the picture's middle."""

    glare: float = 0.0
    """From straight behind the thing, as seen from the start."""

    remedies: bool = True


VARIANTS = {
    "ours_no_depth": Variant(depth=False),
    "ours_ahead": Variant(pointed=False),
    "ours_ahead_no_depth": Variant(depth=False, pointed=False),
    "ours_glare": Variant(glare=4),
    "ours_glare_no_remedies": Variant(glare=4, remedies=False),
}
"""These run only when they are named."""

_shell = functools.cache(room.shell)


def furnish(thing: Gaussians, random: np.random.Generator) -> tuple[World, np.ndarray, float]:
    """Return a room, and the object's middle and radius. Half the tables touch a wall."""
    at_wall = random.random() < 0.5
    middle = np.array(_WALLS[random.integers(4)]) if at_wall else random.uniform(-0.8, 0.8, 2)
    size = (random.uniform(0.7, 0.9), random.uniform(0.7, 0.9), random.uniform(0.45, 0.72))
    low, high = thing.means.min(0), thing.means.max(0)
    radius = float(np.linalg.norm(high - low) / 2)
    spot = middle + random.uniform(-1, 1, 2) * max(0.25 - radius, 0.03)
    on_table = pose(position=(*-(low + high)[:2] / 2, size[2] - low[2]))
    T = planar_pose(spot[0], spot[1], random.uniform(0, 2 * np.pi)) @ on_table
    table = room.put(props.table(size, (0.8, 0.68, 0.52)), *middle)
    parts = [Placed(_shell()), Placed(table), Placed(thing, T, 1)]
    inward = bearing(np.append(-middle, 0))[0]
    for side in (-1, 1):
        angle = inward + side * random.uniform(0.2, 1.8)
        x, y = spot + (radius + random.uniform(0.1, 0.15)) * directions(angle, 0)[:2]
        carton = props.carton((0.08, random.uniform(0.15, 0.28), random.uniform(0.14, 0.3)))
        parts.append(Placed(room.put(carton, x, y, size[2], np.degrees(angle)), instance=2))
    x, y = middle + random.uniform(0.9, 1.3) * directions(inward + random.uniform(-1.4, 1.4), 0)[:2]
    on_floor = room.put(props.carton((0.4, 0.4, 0.45)), x, y, 0, random.uniform(0, 90))
    parts.append(Placed(on_floor, instance=2))
    # The margin outside the walls is always free; `started` then picks the real starts.
    world = build_world(parts, ["object", "box"], (-4.5, 0, 0))
    return world, transform(T, (low + high) / 2), radius


def started(world: World, centre: np.ndarray, random: np.random.Generator) -> World:
    """Put the robot 1.2 to 2 m from the object, facing it."""
    angles = random.uniform(-np.pi, np.pi, 500)
    places = centre[:2] - random.uniform(1.2, 2.0, (500, 1)) * directions(angles, 0)[:, :2]
    first = np.argmax((world.grid.clearance(places) > 0.45) & (abs(places) < (2.9, 2.4)).all(1))
    start = (places[first, 0], places[first, 1], angles[first])
    return dataclasses.replace(world, start=start, target=tuple(centre.tolist()))


def trials(subject: Subject) -> Trials:
    """Run every method on one object."""
    thing = load_gaussians(subject.mesh)
    random = np.random.default_rng([subject.seed, subject.index, 1])
    found: Trials = collections.defaultdict(list)
    for placement in range(subject.placements):
        world, centre, radius = furnish(thing, random)
        renderer = make_renderer(world.parts, "cpu")
        worlds = [started(world, centre, random) for _ in range(subject.starts or STARTS)]
        simulator = Simulator(worlds[0], RobotConfig(), _SENSORS, renderer)
        ring = SimulatedRig(simulator, SearchConfig()).space().around(centre, 4 * radius)
        camera, eighths = simulator.camera, np.linspace(0, len(ring) - 1, 8).astype(int)
        mapping_eyes = ring.eyes[eighths] + random.normal(0, 0.05, (8, 3))
        imagines = subject.wants("ours_imagined")
        known_map = imagines and noisy_map(
            renderer, mapping_eyes, centre, camera, random.spawn(1)[0]
        )
        for each in worlds:
            target = centre + random.normal(0, _TARGET_NOISE_M, 3)
            methods = rivals(target, random.spawn(1)[0], subject.models)
            if known_map:
                methods["ours_imagined"] = imagining(subject.models(), target, known_map)
            sensors = dataclasses.replace(_SENSORS, seed=int(random.integers(2**31)))
            for name, (task, config) in methods.items():
                if not subject.wants(name):
                    continue
                simulator = Simulator(each, RobotConfig(), sensors, renderer)
                trial = follow(SimulatedRig(simulator, config), task, config, subject.label, centre)
                found[name].append(dataclasses.replace(trial, collisions=simulator.body.collisions))
            if subject.wants("orbit_equal"):
                rig = SimulatedRig(Simulator(each, RobotConfig(), sensors, renderer), UNHURRIED)
                found["orbit_equal"].append(equal_orbit(rig, subject, target, found["ours"][-1]))
            for name in filter(subject.only.__contains__, VARIANTS):
                simulator = Simulator(each, RobotConfig(), sensors, renderer)
                found[name].append(_varied(VARIANTS[name], subject, simulator, target, centre))
        if subject.only:
            continue
        found["oracle"].append(_oracle(subject, renderer, ring, centre, radius, camera))
        if not placement and subject.index % REFERENCE_EVERY == 0:
            trial = bayesian_search(subject, renderer, centre, radius, random)
            found["focal_reference"].append(trial)
    return dict(found)


def _varied(
    variant: Variant, subject: Subject, like: Simulator, target: np.ndarray, centre: np.ndarray
) -> Trial:
    world = like.world if variant.pointed else _in_plain_sight(like, centre)
    sun = {"glare": variant.glare, "glare_from_deg": np.degrees(world.start[2])}
    sensors = dataclasses.replace(like.sensors, depth_camera=variant.depth, **sun)
    simulator = Simulator(world, like.robot, sensors, like.renderer)
    config = dataclasses.replace(UNHURRIED, remedies=variant.remedies)
    target = target if variant.pointed else centre_of(simulator.capture(), config)
    task = Identify(subject.models(), config, target, ranged=variant.pointed or variant.depth)
    trial = follow(SimulatedRig(simulator, config), task, config, subject.label, centre)
    return dataclasses.replace(trial, collisions=simulator.body.collisions)


def _in_plain_sight(like: Simulator, centre: np.ndarray) -> World:
    """Return whichever of some starts shows most of the object in the middle of the picture."""
    random, small = np.random.default_rng(like.sensors.seed), SensorConfig(width=64, height=48)

    def shown(world: World) -> int:
        instance = Simulator(world, like.robot, small, like.renderer).capture().instance
        return int((instance[22:26, 30:34] == 1).sum())

    return max((started(like.world, centre, random) for _ in range(12)), key=shown)


def _oracle(
    subject: Subject,
    renderer: Renderer,
    ring: Options,
    centre: np.ndarray,
    radius: float,
    camera: Pinhole,
) -> Trial:
    """Is the object named from any one of the reachable viewpoints?"""
    models = subject.models()
    frames = (shoot(renderer, eye[None], centre, camera)[0] for eye in ring.eyes)
    scores = (models.rate([crop(f.rgb, sight(f, centre, radius).box)], f.rgb)[0] for f in frames)
    return teleported(any(map(subject.is_named, scores)), ring.eyes)
