"""FoCal's published search: the origin, 450 random views, then 150 by Bayesian optimisation."""

import numpy as np
from numpy.random import Generator

from focal_ros.bench.search.methods import Subject, Trial, teleported
from focal_ros.canonical.bayes import most_promising
from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.poses import look_at
from focal_ros.recognition.steering import Score
from focal_ros.search.space import directions
from focal_ros.sim.simulator import BACKGROUND
from focal_ros.splats.render import Renderer

_RANDOM, _GUIDED, _CANDIDATES = 451, 150, 256
_LENGTH = 0.4
_CAMERA = Pinhole.with_fov(224, 224, 30)


def bayesian_search(
    subject: Subject, renderer: Renderer, centre: np.ndarray, radius: float, random: Generator
) -> Trial:
    """Return the answer of the view with the lowest energy.

    The camera teleports and always faces the object; left free, it would name the furniture.
    """

    def eyes(points: np.ndarray) -> np.ndarray:
        sides = directions(2 * np.pi * points[:, 0], -np.radians(5 + 75 * points[:, 1]))
        return np.asarray(centre + sides * radius * (3 + 4 * points[:, 2:]))

    def rate(points: np.ndarray) -> list[Score]:
        poses = np.array([look_at(eye, centre) for eye in eyes(points)])
        return subject.clip.rate(list(renderer.render(poses, _CAMERA, BACKGROUND).rgb))

    points = random.random((_RANDOM, 3))
    scores = rate(points)
    for _ in range(_GUIDED):
        energy = np.array([each.energy for each in scores], np.float32)
        chosen = most_promising(points, energy, random.random((_CANDIDATES, 3)), _LENGTH)[None]
        points, scores = np.vstack([points, chosen]), scores + rate(chosen)
    return teleported(subject.is_named(min(scores, key=lambda each: each.energy)), eyes(points))
