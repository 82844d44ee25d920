"""The rivals. They need no nodes, so they drive the same simulator directly, and never lag."""

import functools
from collections.abc import Mapping

import numpy as np

from focal_ros.bench.search.methods import follow, rivals
from focal_ros.bench.system.scenes import Scene, Trial
from focal_ros.geometry.robot import RobotConfig
from focal_ros.search.identifier import Identifier
from focal_ros.search.rigs import SimulatedRig
from focal_ros.settings import pick
from focal_ros.sim.settings import SensorConfig, WorldConfig
from focal_ros.sim.simulator import Simulator
from focal_ros.sim.world import load_world


def fixed(scene: Scene, sim: Mapping[str, object], prompts: tuple[str, ...]) -> Trial:
    """Name the first whole frame, without FROST. It is never unsure."""
    rgb = _simulator(scene, sim).capture().rgb
    identifier = _identifier(prompts, frost=False)
    naming = identifier.models.namer.name(identifier.models.rate([rgb], rgb))
    return Trial(naming.label == scene.label, naming.label == scene.label)


def orbit(scene: Scene, sim: Mapping[str, object], prompts: tuple[str, ...]) -> Trial:
    """Circle the target with our crops, levelling, FROST and answering model."""
    simulator, models = _simulator(scene, sim), _identifier(prompts, frost=True).models
    task, config = rivals(scene.target(), np.random.default_rng(0), models.restarted)["orbit"]
    done = follow(SimulatedRig(simulator, config), task, config, scene.label)
    stops = {moves: (moves, travel_m, right) for moves, travel_m, right in done.trace}
    right, body = done.trace[-1][2], simulator.body
    effort = (body.time_s, done.travel_m, int(done.moves), False, body.collisions > 0)
    return Trial(right, right, *effort, stops=tuple(stops.values()))


RIVALS = {"orbit": orbit, "fixed": fixed}


@functools.cache
def _identifier(prompts: tuple[str, ...], frost: bool) -> Identifier:
    return Identifier(prompts=prompts, frost=frost, threads=1)


def _simulator(scene: Scene, sim: Mapping[str, object]) -> Simulator:
    values = {**sim, **scene.sim_parameters()}
    robot = pick(RobotConfig, values)
    world = load_world(pick(WorldConfig, values), robot.radius_m)
    return Simulator(world, robot, pick(SensorConfig, values))
