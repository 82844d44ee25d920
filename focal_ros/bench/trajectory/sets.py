"""Objects seen from a grid of poses, split by object, by category and by pose."""

import argparse
import dataclasses
import re

import numpy as np

from focal_ros.bench.common import data_path, object_labels
from focal_ros.errors import DataError
from focal_ros.files import list_images, read_image
from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.poses import look_at
from focal_ros.progress import track
from focal_ros.search.space import directions
from focal_ros.splats.formats import load_gaussians
from focal_ros.splats.gaussians import Placed
from focal_ros.splats.render import make_renderer
from focal_ros.trajectory.footage import Footage
from focal_ros.trajectory.triplets import on_sphere

TRAIN, SEEN, UNSEEN = range(3)
_HELD_POLAR = 66
_RINGS = {0: (1, 0), 22: (4, 0), 35: (4, 45), 45: (4, 0), 66: (8, 22.5), 68: (4, 0), 90: (16, 0)}
"""Like ETH-80's: the count and the first azimuth at each angle from above."""


@dataclasses.dataclass(frozen=True)
class ViewSet:
    """Every object has every pose."""

    images: np.ndarray
    """(objects, poses, H, W, 3)."""

    categories: np.ndarray
    roles: np.ndarray
    """`TRAIN`, `SEEN` (another object of a training category) or `UNSEEN`, for each object."""

    poses: np.ndarray
    """Degrees from above, and of azimuth."""

    @property
    def known(self) -> np.ndarray:
        """Marks the poses that training may have."""
        return np.asarray(self.poses[:, 0] != _HELD_POLAR)

    @property
    def directions(self) -> np.ndarray:
        """From the object to the camera."""
        return directions(np.radians(self.poses[:, 1]), np.radians(self.poses[:, 0] - 90))

    def footage(self) -> Footage:
        """Return what training gets: no label, and poses only to pick triplets."""
        found = on_sphere(self.directions[self.known])
        return Footage.joined(
            Footage(list(each[self.known]), found) for each in self.images[self.roles == TRAIN]
        )


def eth80(args: argparse.Namespace) -> ViewSet:
    """Every fourth category is unseen, as are three tenths of the others' objects."""
    folders = sorted(each for each in data_path(args, "eth80").glob("*/*") if each.is_dir())
    numbers = sorted({each.name for each in folders})[: args.objects]
    folders = [each for each in folders if each.name in numbers]
    files = [list_images([folder]) for folder in folders]
    if len(numbers) < 2 or len({tuple(file.name for file in each) for each in files}) != 1:
        raise DataError(
            "eth80 needs <class>/<object>/<polar>-<azimuth>.jpg, alike for each object."
        )
    categories = np.unique([each.parent.name for each in folders], return_inverse=True)[1]
    late = np.array(
        [numbers.index(each.name) >= max(int(0.7 * len(numbers)), 1) for each in folders]
    )
    return ViewSet(
        np.array([list(map(read_image, each)) for each in files]),
        categories,
        np.where(categories % 4 == 3, UNSEEN, np.where(late, SEEN, TRAIN)),
        np.array([re.findall(r"\d+", file.stem) for file in files[0]], float),
    )


def renders(args: argparse.Namespace) -> ViewSet:
    """Every third label is unseen. Most labels have one scan, so `SEEN` renders those again."""
    named = dict(sorted(object_labels(args).items())[: args.objects and 2 * args.objects])
    poses = np.array(
        [(p, first + 360 * i / n) for p, (n, first) in _RINGS.items() for i in range(n)]
    )
    labels, rows, random = sorted(set(named.values())), [], np.random.default_rng(0)
    for name, label in track(named.items(), "Rendering", len(named)):
        thing = load_gaussians(data_path(args, f"objects/{name}/model.obj"))
        category = labels.index(label)
        low, high = thing.means.min(0), thing.means.max(0)
        renderer, middle = make_renderer([Placed(thing)]), (low + high) / 2
        for role in (UNSEEN,) if category % 3 == 2 else (TRAIN, SEEN):
            polar, azimuth = np.radians(
                poses + random.uniform(-4, 4, poses.shape) * (role == SEEN)
            ).T
            towards = directions(azimuth, abs(polar) + 0.01 - np.pi / 2) * random.uniform(1.9, 2.4)
            eyes = middle + np.linalg.norm(high - low) * towards
            cameras = np.array([look_at(eye, middle) for eye in eyes])
            grey = random.uniform(0.3, 0.7)
            views = renderer.render(cameras, Pinhole.centred(128, 128, 250), (grey, grey, grey))
            rows.append((views.rgb, category, role))
    images, categories, roles = map(np.array, zip(*rows, strict=True))
    return ViewSet(images, categories, roles, poses)
