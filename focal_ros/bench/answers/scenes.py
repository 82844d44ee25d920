"""Rooms that are rendered once from all sides, so that many searches can share the pictures."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np

from focal_ros.bench.search.cluttered import furnish, started
from focal_ros.bench.search.mapping import shoot
from focal_ros.bench.search.methods import Subject
from focal_ros.geometry.robot import Frame, RobotConfig
from focal_ros.search.rigs import SimulatedRig
from focal_ros.search.settings import SearchConfig
from focal_ros.sim.corruptions import corrupt
from focal_ros.sim.settings import SensorConfig
from focal_ros.sim.simulator import Simulator
from focal_ros.splats.formats import load_gaussians
from focal_ros.splats.render import make_renderer

_SIDES = 7
_FAULTS = ("gaussian_noise", "defocus_blur", "motion_blur", "contrast", "jpeg_compression", "fog")


@dataclasses.dataclass(frozen=True)
class Scene:
    """The first frame is the robot's start."""

    frames: list[Frame]
    target: np.ndarray
    empty: bool = False
    degraded: bool = False


def scenes(subject: Subject, rooms: int) -> Iterator[Scene]:
    """Yield the object in each room, then through a faulty camera, and a place without it."""
    thing = load_gaussians(subject.mesh)
    random = np.random.default_rng([subject.seed, subject.index, 2])
    for room in range(rooms):
        world, centre, radius = furnish(thing, random)
        renderer = make_renderer(world.parts, "cpu")
        simulator = Simulator(
            started(world, centre, random), RobotConfig(), SensorConfig(), renderer
        )
        ring = SimulatedRig(simulator, SearchConfig()).space().around(centre, 3 * radius).eyes
        spread = np.unique(np.linspace(0, len(ring) - 1, _SIDES).astype(int))
        eyes = np.vstack([simulator.stance.eye, ring[spread]])
        frames = shoot(renderer, eyes, centre, simulator.camera)
        yield Scene(frames, centre + random.normal(0, 0.015, 3))
        if room:
            continue
        fault = (_FAULTS[subject.index // 2 % len(_FAULTS)], int(random.integers(2, 6)))
        spoiled = [
            dataclasses.replace(frame, rgb=corrupt(frame.rgb, *fault, seed))
            for seed, frame in enumerate(frames[:4])
        ]
        yield Scene(spoiled, centre, degraded=True)
        # The bare table where it stood, or the floor or a wall in that room.
        table = np.array([*centre[:2], centre[2] - np.ptp(thing.means[:, 2]) / 2 + 0.01])
        floor, wall = (*(eyes[0, :2] + eyes[1, :2]) / 2, 0), (3, eyes[0, 1] / 2, 1.1)
        place = np.array([table, table, floor, wall][subject.index // 2 % 4])
        bare = make_renderer([part for part in world.parts if part.instance != 1], "cpu")
        yield Scene(shoot(bare, eyes[::2], place, simulator.camera), place, empty=True)


def draw_list(
    pool: Sequence[str], label: str, length: int, listed: bool, random: np.random.Generator
) -> list[str]:
    """Return random labels. If `listed`, the first is `label`; otherwise it is not among them."""
    others = [name for name in pool if name != label]
    drawn = random.permutation(len(others))[: length - listed]
    return [label] * listed + [others[index] for index in drawn]
