"""The `open` setting: an object alone on grey, and 36 views that a camera can jump between."""

import collections
import dataclasses
import itertools
from collections.abc import Generator, Sequence

import numpy as np

from focal_ros.bench.search.mapping import imagining, noisy_map, shoot
from focal_ros.bench.search.methods import (
    UNHURRIED,
    Subject,
    Trials,
    equal_orbit,
    follow,
    rivals,
    teleported,
)
from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.robot import Frame, Viewpoint
from focal_ros.search.identify import Identify
from focal_ros.search.sighting import crop, sight
from focal_ros.search.space import FreeSpace, directions
from focal_ros.splats.formats import load_gaussians
from focal_ros.splats.gaussians import Placed
from focal_ros.splats.render import make_renderer

STARTS = 6
TUNED = list(itertools.product((0.005, 0.008, 0.012), (0.85, 0.95)))
"""The energy units and stopping confidences that cross-validation chooses among."""

_CAMERA = Pinhole.centred(320, 320, 560)
_DISTANCE = 4.0
"""In radii of the object, whose bounding sphere then fills nine tenths of the frame."""


class Jumps:
    """A `Rig` over frames that are already rendered."""

    def __init__(self, frames: Sequence[Frame], start: int) -> None:
        self._frames, self._frame, self.travel_m = frames, frames[start], 0.0
        self._eyes = np.array([frame.stance.eye for frame in frames])

    def look(self) -> Frame:
        """See `Rig`."""
        return self._frame

    def space(self) -> FreeSpace:
        """See `Rig`."""
        return FreeSpace(self._frame.stance, lambda eyes: np.ones(len(eyes), bool), self._eyes)

    def travel(self, viewpoint: Viewpoint) -> Generator[Frame, None, None]:
        """See `Rig`."""
        nearest = np.linalg.norm(self._eyes - viewpoint.eye, axis=1).argmin()
        before, self._frame = self._frame, self._frames[nearest]
        self.travel_m += float(np.linalg.norm(self._frame.stance.eye - before.stance.eye))
        yield from ()


def trials(subject: Subject) -> Trials:
    """Run every method on one object."""
    gaussians = load_gaussians(subject.mesh)
    random = np.random.default_rng([subject.seed, subject.index])
    centre = (gaussians.means.min(0) + gaussians.means.max(0)).astype(float) / 2
    distance = _DISTANCE * np.linalg.norm(gaussians.means - centre, axis=1).max()
    renderer = make_renderer([Placed(gaussians)], "cpu")
    clip = subject.clip
    sides = directions(np.radians(np.arange(0, 360, 30)), -np.radians([[5], [30], [60]]))
    eyes = centre + distance * sides.reshape(-1, 3)
    frames = shoot(renderer, eyes, centre, _CAMERA)
    between = directions(np.radians(np.arange(15, 360, 45)), -np.radians([15, 50] * 4))
    mapping_eyes = centre + distance * between
    imagines = subject.wants("ours_imagined")
    known_map = imagines and noisy_map(renderer, mapping_eyes, centre, _CAMERA, random.spawn(1)[0])

    found: Trials = collections.defaultdict(list)
    for start in random.choice(len(frames), STARTS, replace=False):
        methods = rivals(centre, random.spawn(1)[0], subject.models)
        if known_map:
            methods["ours_imagined"] = imagining(subject.models(), centre, known_map)
        for unit, sure in TUNED:
            config = dataclasses.replace(UNHURRIED, sure_confidence=sure)
            steering = dataclasses.replace(clip, energy_unit=unit)
            tuned = dataclasses.replace(subject.models(), steering=steering)
            methods[f"tuned {unit} {sure}"] = (Identify(tuned, config, centre), config)
        for name, (task, config) in methods.items():
            if subject.wants(name):
                found[name].append(
                    follow(Jumps(frames, start), task, config, subject.label, centre)
                )
        if subject.wants("orbit_equal"):
            rig = Jumps(frames, start)
            found["orbit_equal"].append(equal_orbit(rig, subject, centre, found["ours"][-1]))

    if subject.only:
        return dict(found)
    zoomed = [crop(frame.rgb, sight(frame, centre, distance / _DISTANCE).box) for frame in frames]
    whole = [frame.rgb for frame in frames]
    for name, pictures in (("focal_reference", whole), ("focal_reference_zoomed", zoomed)):
        pairs = zip(pictures, frames, strict=True)
        scores = [clip.rate([picture], frame.rgb)[0] for picture, frame in pairs]
        lowest = min(scores, key=lambda each: each.energy)
        found[name].append(teleported(subject.is_named(lowest), eyes))
    found["oracle"].append(teleported(any(map(subject.is_named, scores)), eyes))
    return dict(found)
