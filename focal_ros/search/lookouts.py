"""Where to look from, and which way, while there is no lead to follow."""

import numpy as np

from focal_ros.geometry.poses import bearing, wrap
from focal_ros.geometry.robot import Frame, Stance
from focal_ros.search.space import Space, directions, reachable
from focal_ros.search.task import Ranking

_HEADINGS = np.radians(np.arange(-180, 180, 10))
_LEVEL = np.radians(8)
_SAME_PLACE_M, _ELSEWHERE_M = 1.0, 3.0


class Lookouts:
    """The places that a find has looked from, and the headings that are left at the last one."""

    def __init__(self) -> None:
        self._visited: list[np.ndarray] = []
        self._unseen = np.ones(len(_HEADINGS), bool)

    def admit(self, frame: Frame, at_rest: bool) -> bool:
        """Count a frame as seen, unless it was taken on the way and shows nothing new."""
        camera, eye = frame.camera, frame.stance.eye
        if at_rest and all(np.linalg.norm(eye - each) > _SAME_PLACE_M for each in self._visited):
            self._visited.append(eye)
            self._unseen[:] = True
        off_axis = abs(wrap(_HEADINGS - bearing(frame.stance.forward)[0]))
        half_view = np.arctan(camera.width / 2 / camera.fx)
        if not at_rest and not self._unseen[off_axis <= max(0.4 * half_view, off_axis.min())].any():
            return False
        self._unseen &= off_axis > max(0.75 * half_view, off_axis.min())
        return True

    def turns(self, space: Space, stance: Stance, energy: float) -> Ranking:
        """Rate turns on the spot by how many unseen headings they sweep past."""
        headings = _HEADINGS[self._unseen]
        eyes = np.tile(stance.eye, (len(headings), 1))
        options = reachable(space, eyes, eyes + 2 * directions(headings, _LEVEL))
        now, unseen = stance.head[0], wrap(headings - stance.yaw)
        ends = wrap(bearing(options.gazes - options.eyes)[0] - stance.yaw)[:, None]
        swept = (unseen >= np.minimum(now, ends) - 0.01) & (unseen <= np.maximum(now, ends) + 0.01)
        return Ranking(options, np.full(len(options), energy), swept.sum(1, dtype=float))

    def elsewhere(self, space: Space, stance: Stance, energy: float) -> Ranking:
        """Rate other places by how far they are from those visited."""
        eyes = space.nearby(200, _ELSEWHERE_M, np.random.default_rng(len(self._visited)))
        outwards = directions(bearing(eyes - stance.eye)[0], _LEVEL)
        options = reachable(space, eyes, eyes + 2 * outwards)
        apart = np.linalg.norm(options.eyes[:, None] - np.array(self._visited), axis=2).min(1)
        gain = (apart > _SAME_PLACE_M) * apart**2 / 10
        return Ranking(options, np.full(len(options), energy), gain / options.seconds)
