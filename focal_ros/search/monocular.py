"""Finds the thing at a target without depth: its outline by colour, and its range by parallax."""

import dataclasses

import numpy as np

from focal_ros.geometry.bearings import Bearing, joined, spread_m
from focal_ros.geometry.poses import transform
from focal_ros.geometry.robot import Frame, Point
from focal_ros.search.parallax import Parallax
from focal_ros.search.sighting import Box, Sighting, sight
from focal_ros.search.silhouette import silhouette

HIDDEN = 0.05
_UNMATCHED, _UNMATCHED_OUTLINE, _LOOKS_THROUGH = 0.5, 0.75, 0.3
"""The visibilities of sights that parallax does not bear out."""

_OWN_M = 0.1
"""How far a thing's surface may lie before or behind its target."""

_NEAR_FACTOR, _ANY_FACTOR = 2.0, 5.0
_RANGED, _PLACED_M, _FOLLOWED_M = 0.15, 0.07, 0.05
_SAME_PLACE_M, _JOINED = 0.05, 8
_PATCH = np.array(list(np.ndindex(5, 5, 5))) * 0.025 - 0.05


class Monocular:
    """Follows one target through frames that have no depth."""

    def __init__(self, ranged: bool = True) -> None:
        """Unless it is `ranged`, only the target's direction in the first frame is known."""
        self._parallax, self._bearings = Parallax(), list[Bearing]()
        self._aimed: tuple[Frame, Box] | None = None
        self._error_m = 0.0 if ranged else np.inf
        self.outlined = False
        """Whether parallax has shown that something which stands out is at the target."""

    @property
    def ranged(self) -> bool:
        """Whether the target is a point, and not just a direction."""
        return bool(np.isfinite(self._error_m))

    def add(self, frame: Frame, target: np.ndarray, radius_m: float) -> np.ndarray | None:
        """Take in a frame. Return the target, if that gives it a range or a better one."""
        self._parallax.add(frame)
        if not self._error_m:
            return None
        if not self._aimed:
            assumed = sight(frame, target, radius_m).box
            self._aimed = frame, _outline(frame, target) or (*assumed[:2], assumed[2] / 2)
        first, box = self._aimed
        factor = _NEAR_FACTOR if self.ranged else _ANY_FACTOR
        fix = self._parallax.locate(first, box, _depth_m(first, target), factor, among=[frame])
        if not fix or fix.along_m > min(_RANGED * fix.range_m, self._error_m):
            return None
        self._error_m = fix.along_m
        return fix.point

    def can_check(self, frame: Frame, target: np.ndarray) -> bool:
        """Tell whether another frame shows the target from far enough away from this one."""
        return bool(self._parallax.partners(frame, target))

    def sight(self, frame: Frame, target: np.ndarray, radius_m: float) -> Sighting:
        """As `sighting.sight`. Until the camera has moved, nothing is taken to be in the way."""
        assumed = sight(frame, target, radius_m)
        if not assumed.visibility:
            return assumed
        eye, depth_m = frame.stance.eye, _depth_m(frame, target)
        moved = self._aimed and np.linalg.norm(eye - self._aimed[0].stance.eye) > _SAME_PLACE_M
        if moved and not self.ranged:
            return dataclasses.replace(assumed, visibility=0.0)
        outline = _outline(frame, target)
        seen = Sighting(outline or assumed.box, 1.0, outlined=bool(outline))
        if not self.can_check(frame, target):
            return dataclasses.replace(seen, visibility=_UNMATCHED_OUTLINE if self._bearings else 1)
        boxes = [outline] if outline else [(*seen.box[:2], k * seen.box[2]) for k in (0.4, 1)]
        fixes = (self._parallax.locate(frame, box, depth_m, _NEAR_FACTOR) for box in boxes)
        if not (fix := next(filter(None, fixes), None)):
            unmatched = _UNMATCHED_OUTLINE if outline else _UNMATCHED
            return dataclasses.replace(seen, visibility=unmatched)
        beyond_m = fix.range_m - np.linalg.norm(target - eye)
        if abs(beyond_m) > _OWN_M + np.hypot(fix.along_m, self._error_m):
            if beyond_m > 0:
                return dataclasses.replace(seen, visibility=_LOOKS_THROUGH)
            return dataclasses.replace(seen, visibility=HIDDEN, others=fix.point + _PATCH)
        if abs(beyond_m) > _OWN_M and not outline:
            return dataclasses.replace(seen, visibility=_UNMATCHED)
        self.outlined |= bool(outline)
        self._bearings += [fix] * bool(outline or not self.outlined)
        return seen

    def centre(self, within_m: float = _FOLLOWED_M) -> np.ndarray | None:
        """Return the thing's middle, if that is known so well."""
        if not self._bearings:
            return None
        point, covariance = joined(self._bearings[-_JOINED:])
        return point if spread_m(covariance) < within_m else None

    def position(self) -> Point | None:
        """Return the thing's middle, if that is known well enough to report."""
        centre = self.centre(_PLACED_M)
        return None if centre is None else tuple(centre.tolist())


def _depth_m(frame: Frame, point: np.ndarray) -> float:
    return float((point - frame.stance.eye) @ frame.stance.forward)


def _outline(frame: Frame, target: np.ndarray) -> Box | None:
    optical = transform(np.linalg.inv(frame.stance.T_world_optical), target)
    column, row = frame.camera.project(optical).tolist()
    return silhouette(frame.rgb, column, row, frame.camera.fx / optical[2])
