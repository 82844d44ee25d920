"""The pictures that things are taught by, and the views that they are then named from."""

import dataclasses
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from focal_ros.bench.search.cluttered import furnish, started
from focal_ros.bench.search.mapping import shoot
from focal_ros.files import read_image
from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.poses import look_at
from focal_ros.geometry.robot import RobotConfig
from focal_ros.recognition.steering import Score
from focal_ros.search.identify import Identify
from focal_ros.search.models import Models
from focal_ros.search.rigs import SimulatedRig
from focal_ros.search.settings import SearchConfig
from focal_ros.search.space import directions
from focal_ros.sim.settings import SensorConfig
from focal_ros.sim.simulator import Simulator
from focal_ros.splats.formats import load_gaussians
from focal_ros.splats.gaussians import Gaussians, Placed
from focal_ros.splats.render import make_renderer

_PHONE = Pinhole.centred(640, 480, 600)
_ETH_TAUGHT = ("045-000", "066-117", "066-243")
_ETH_NAMED = ("090-045", "035-135", "068-180", "090-292")


@dataclasses.dataclass(frozen=True)
class Specimen:
    """One object."""

    photos: list[np.ndarray]
    encounters: list[list[Score]]
    """Each is a few views, to be named together."""

    masks: list[np.ndarray] = dataclasses.field(default_factory=list)
    """Where it is in each photo, if that is known."""


def scan_specimen(mesh: Path, index: int, backdrops: list[Path], models: Models) -> Specimen:
    """Photograph a scan and put it in two rooms. Every third has one backdrop for all photos."""
    random, thing = np.random.default_rng([0, index]), load_gaussians(mesh)
    behind = [backdrops[at] for at in random.choice(len(backdrops), 3)]
    photos, masks = snapshots(thing, behind if index % 3 else behind[:1] * 3, random)
    return Specimen(photos, [in_clutter(thing, models, random) for _ in range(2)], masks)


def snapshots(
    thing: Gaussians, backdrops: list[Path], random: np.random.Generator
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Return a careless photo of a scan in front of each backdrop, and the scan's mask in each."""
    low, high = thing.means.min(0), thing.means.max(0)
    radius_m, renderer = np.linalg.norm(high - low) / 2, make_renderer([Placed(thing, instance=1)])
    first, photos, masks = random.uniform(0, 360), [], []
    for index, backdrop in enumerate(backdrops):
        yaw = first + 360 * index / len(backdrops) + random.uniform(-25, 25)
        fill = random.uniform(0.45, 0.9)
        distance_m = 2 * radius_m * _PHONE.fy / (fill * _PHONE.height)
        gaze = (low + high) / 2 + random.uniform(-0.5, 0.5, 3) * radius_m * (1 / fill - 1)
        eye = gaze - distance_m * directions(np.radians(yaw), np.radians(random.uniform(15, 50)))
        black, white = (
            renderer.render(look_at(eye, gaze)[None], _PHONE, (shade,) * 3).rgb[0].astype(float)
            for shade in (0, 1)
        )
        through, bleed = (white - black) / 255, random.uniform(0, 0.15)
        behind = ImageOps.fit(Image.fromarray(read_image(backdrop)), (640, 480), bleed=bleed)
        light = random.uniform(0.75, 1.2) * random.uniform(0.9, 1.1, 3)
        photo = cv2.GaussianBlur(light * (black + through * np.asarray(behind)), (0, 0), 0.7)
        photos.append(photo.clip(0, 255).astype(np.uint8))
        masks.append(through.mean(2) < 0.5)
    return photos, masks


def in_clutter(thing: Gaussians, models: Models, random: np.random.Generator) -> list[Score]:
    """Return the search's crops from three places, spread over those that a robot can reach."""
    world, centre, radius_m = furnish(thing, random)
    renderer, config = make_renderer(world.parts), SearchConfig()
    simulator = Simulator(started(world, centre, random), RobotConfig(), SensorConfig(), renderer)
    eyes = SimulatedRig(simulator, config).space().around(centre, 4 * radius_m).eyes
    eyes = eyes[((np.arange(3) + random.random()) * len(eyes) / 3).astype(int)]
    task = Identify(dataclasses.replace(models, listed=()), config, centre)
    views = (task.observe(frame, True) for frame in shoot(renderer, eyes, centre, simulator.camera))
    return [view for view in views if view]


def eth_specimen(folder: Path) -> Specimen:
    """Return three photos of an ETH-80 object, and four views from other sides."""
    photos, views = (
        [read_image(folder / f"{name}.jpg") for name in names]
        for names in (_ETH_TAUGHT, _ETH_NAMED)
    )
    return Specimen(photos, [[Score(view, 0.0, np.ones(1), 0.0) for view in views]])
