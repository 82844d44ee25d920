"""Shuffles a world's things about, and searches for each of them."""

import dataclasses
import functools
from pathlib import Path

import numpy as np

from focal_ros.canonical.settings import CanonicalConfig
from focal_ros.errors import SceneError
from focal_ros.geometry.robot import RobotConfig
from focal_ros.rehearsal.episodes import Episode, Trial
from focal_ros.rehearsal.placing import Placer
from focal_ros.runtime.cache import file_stamps
from focal_ros.scoring.scorer import ScorerConfig
from focal_ros.search.models import Models, load_models
from focal_ros.search.rigs import SimulatedRig
from focal_ros.search.settings import SearchConfig
from focal_ros.sim.settings import SensorConfig, WorldConfig
from focal_ros.sim.simulator import Simulator
from focal_ros.sim.world import World, build_world, load_world
from focal_ros.slots.settings import SlotsConfig
from focal_ros.splats.gaussians import Placed
from focal_ros.splats.render import make_renderer
from focal_ros.splats.surfaces import bounds

LARGEST_M = 0.6
"""A labelled item that is larger is furniture, and stays where it is."""


@dataclasses.dataclass(frozen=True)
class Rehearsal:
    """All that an episode depends on, besides its number."""

    world: WorldConfig
    robot: RobotConfig
    sensors: SensorConfig
    search: SearchConfig
    scoring: ScorerConfig
    use_map: bool = True
    sought: tuple[str, ...] = ()
    """The labels to search for; none means every thing's."""

    def contents(self) -> list[object]:
        """Return what tells its world and its examples from edited ones."""
        world, _, things = stage(self)
        parts = [*world.parts, *(part for _, part in things)]
        sums = [(float(it.gaussians.colours.sum()), it.T_world_file.tolist()) for it in parts]
        examples = Path(self.search.examples).rglob("*") if self.search.examples else ()
        stamps = [file_stamps(str(file)) for file in sorted(examples)]
        return [sums, world.labels, world.start, world.bounds.tolist(), stamps]

    def run(self, number: int) -> Trial:
        """Lay the things out afresh and search for one. It is left out every third time."""
        _, placer, things = stage(self)
        labels = self.sought or tuple(dict.fromkeys(label for label, _ in things))
        turn, index = divmod(number, len(labels))
        text, random = labels[index], np.random.default_rng([self.sensors.seed, 7, number])
        things = [each for each in things if each[0] != text or (turn + index) % 3 != 2]
        world, boxes = placer.scatter(things, random)
        renderer = make_renderer(world.parts, self.sensors.device)
        ways = Placer(world, renderer, self.robot.radius_m, self.sensors.camera_height_m)
        start = ways.start(random)
        boxes = [box for (label, _), box in zip(things, boxes, strict=True) if label == text]
        shortest_m = min((ways.shortest_m(start[:2], box) for box in boxes), default=0)
        sensors = dataclasses.replace(self.sensors, seed=int(random.integers(2**31)))
        simulator = Simulator(
            dataclasses.replace(world, start=start), self.robot, sensors, renderer
        )
        rig = SimulatedRig(simulator, self.search, self.use_map)
        models = one_core_models(self.scoring, self.search)
        return Episode(text, start, boxes, shortest_m).run(rig, models, self.search)


@functools.lru_cache(1)
def stage(rehearsal: Rehearsal) -> tuple[World, Placer, list[tuple[str, Placed]]]:
    """Return the world without its things, what places them, and the things with their labels."""
    radius_m, sensors = rehearsal.robot.radius_m, rehearsal.sensors
    world = load_world(rehearsal.world, radius_m)
    movable = [
        p for p in world.parts if p.instance and np.ptp(bounds([p]), axis=0).max() < LARGEST_M
    ]
    if not movable or len(movable) == len(world.parts):
        raise SceneError(
            f"A rehearsal needs a place, and things of up to {LARGEST_M} m to put in it. "
            "Give a world file that lists them under 'scenes' and 'objects'."
        )
    fixed = [part for part in world.parts if part not in movable]
    bare = build_world(fixed, world.labels, world.start, None, world.robot_height_m, radius_m)
    placer = Placer(bare, make_renderer(fixed, sensors.device), radius_m, sensors.camera_height_m)
    return bare, placer, [(world.labels[part.instance - 1], part) for part in movable]


@functools.lru_cache(1)
def one_core_models(scoring: ScorerConfig, config: SearchConfig) -> Models:
    """Load the models for a job that has one core."""
    scoring = dataclasses.replace(scoring, threads=scoring.threads or 1)
    return load_models(scoring, config, CanonicalConfig(), SlotsConfig())
