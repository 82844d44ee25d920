"""Teaches the robot two cartons, shows it a side that they share, and asks which one it is."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from focal_ros.bench.common import Tally
from focal_ros.bench.teach.cartons import carton, on_a_table
from focal_ros.geometry.robot import RobotConfig
from focal_ros.recognition.instances import Gallery, Lesson
from focal_ros.recognition.looks import Look
from focal_ros.recognition.taught import Taught
from focal_ros.search.identify import Identify
from focal_ros.search.loop import Run, Watcher, search
from focal_ros.search.models import Models
from focal_ros.search.rigs import SimulatedRig
from focal_ros.search.settings import SearchConfig
from focal_ros.search.types import Goal, Outcome, Result
from focal_ros.sim.settings import SensorConfig
from focal_ros.sim.simulator import Simulator
from focal_ros.sim.world import World

_CONFIG, _SENSORS = SearchConfig(), SensorConfig(odometry_drift=0.01, depth_noise=0.002)
_PLACEMENTS = 4


class _Unaware(Gallery):
    def among_twins(
        self, chances: np.ndarray, looks: Sequence[Look], log_weights: np.ndarray
    ) -> np.ndarray:
        return chances


class _ByEnergy(Identify):
    def tie_break(self, eyes: np.ndarray) -> None:
        return None


def teach(models: Models, world: World, label: str) -> Lesson:
    """Have the robot go round the thing."""
    result = search(_rig(world), models, Goal("teach", world.target, label), _CONFIG)
    if result.error:
        raise result.error
    return models.taught.gallery.lessons[-1]


def identify(models: Models, world: World, pair: Sequence[Lesson], policy: str) -> Result:
    """Ask which of two lessons the thing is.

    `without` knows nothing of look-alikes. `by_energy` holds back its answer, but moves as for any
    other thing. `no_sides` lacks the bearings from teaching, as with plain photos.
    """
    lessons = [each._replace(azimuths=None) if policy == "no_sides" else each for each in pair]
    taught = Taught()
    taught.looker = models.taught.looker
    taught.gallery = (_Unaware if policy == "without" else Gallery)(tuple(lessons))
    models = dataclasses.replace(models, taught=taught, listed=()).for_goal("")
    kind = _ByEnergy if policy in ("without", "by_energy") else Identify
    task = kind(models, _CONFIG, np.array(world.target))
    result = Run(_rig(world), _CONFIG, Watcher()).follow(lambda _: task)
    if result.error:
        raise result.error
    return result


def trials(models: Models, seed: int, tally: Tally) -> None:
    """Run one design of carton. It is turned anew for each lesson and each question."""
    random, models = np.random.default_rng(seed), dataclasses.replace(models, taught=Taught())
    colour, (*shared, a, b) = random.uniform(0.7, 1, 3), range(5 * seed, 5 * seed + 5)
    shapes = {"A": carton([a, *shared], colour), "B": carton([b, *shared], colour)}
    first, second, copy = (
        teach(models, on_a_table(shapes[which], *random.uniform(0, 360, 2)), label)
        for which, label in ("AA", "BB", "AB")
    )
    for placement in range(_PLACEMENTS):
        truth, yaw_deg = "AB"[placement % 2], random.uniform(0, 360)
        world = on_a_table(shapes[truth], yaw_deg, yaw_deg + random.uniform(95, 265))
        runs = [("differ", second, each) for each in ("ours", "no_sides", "by_energy", "without")]
        runs += [("same", copy, each) for each in ("ours", "without") if truth == "A"]
        for case, other, policy in runs:
            result = identify(models, world, (first, other), policy)
            found, right = result.outcome is Outcome.FOUND, result.answer.label == truth
            rates = {"right": found and right, "wrong": found and not right}
            tally.add(
                f"{case}/{policy}",
                **(rates if case == "differ" else {"claimed": found}),
                unsure=result.outcome is Outcome.UNSURE,
                moves=result.moves,
                travel_m=result.travel_m,
            )


def _rig(world: World) -> SimulatedRig:
    return SimulatedRig(Simulator(world, RobotConfig(), _SENSORS), _CONFIG)
