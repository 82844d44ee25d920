"""Where to stand and which way to look: to search more spots, or to see a lead better."""

import dataclasses

import numpy as np
from scipy.ndimage import convolve1d
from scipy.spatial import KDTree

from focal_ros.geometry.poses import bearing
from focal_ros.geometry.robot import Frame
from focal_ros.search.finding.floor_plan import FloorPlan
from focal_ros.search.finding.leads import ENOUGH_PX, Lead
from focal_ros.search.finding.sight_lines import SightLines
from focal_ros.search.glare import Glare
from focal_ros.search.sides import azimuths, unseen
from focal_ros.search.space import Space, directions

_HEADINGS, _LATTICE_M, _BATCH = 36, 0.5, 150
_STOP_S, _LOOK_S = 2.5, 2.0
_LEAST_CHANCE = 0.0012
"""No look is taken for a smaller chance of seeing the thing."""

_AZIMUTHS = np.radians(np.arange(0, 360, 15))
_FURTHER_M = np.arange(0, 2.0, 0.12)
_NO_SPOTS = np.zeros(0, np.int64)


@dataclasses.dataclass(frozen=True, eq=False)
class Look:
    """A viewpoint anywhere in the building."""

    eye: np.ndarray
    gaze: np.ndarray
    chance_per_s: float = 0.0
    spots: np.ndarray = dataclasses.field(default_factory=lambda: _NO_SPOTS)
    """The keys of those that it should show."""

    lead: Lead | None = None


class Lookouts:
    """Rates looks from where the robot stands now."""

    def __init__(
        self,
        frame: Frame,
        space: Space,
        plan: FloorPlan | None,
        lines: SightLines,
        barred: list[np.ndarray],
        glare: Glare,
    ) -> None:
        """Without a `plan` the camera can only turn. `barred` places have proved out of reach."""
        self._eye, self._camera, self._space = frame.stance.eye, frame.camera, space
        self._plan, self._lines, self._barred = plan, lines, np.reshape(barred, (-1, 3))
        camera, self._glare = frame.camera, glare
        self._half_x = np.arctan(0.44 * camera.width / camera.fx)
        self._half_y = np.arctan(0.44 * camera.height / camera.fy)
        # The first keeps the horizon in the picture, and the second shows the floor close by.
        self._tilts = np.unique(np.clip(self._half_y * np.array([0.75, 1.9]), *space.ground.tilts))

    def here(self, spots: np.ndarray, chances: np.ndarray, range_m: float) -> Look | None:
        """Return the best look that needs no driving."""
        return self.best(self._eye[None], np.zeros(1), spots, chances, range_m)

    def elsewhere(self, spots: np.ndarray, chances: np.ndarray, range_m: float) -> Look | None:
        """Return the best look from another place. Far ones are tried only if near ones fail."""
        if not (self._plan and len(spots)):
            return None
        xy, cost_m = self._plan.places(_LATTICE_M)
        eyes = np.column_stack([xy, np.full(len(xy), self._eye[2])])
        useful = KDTree(spots["point"]).query(eyes, distance_upper_bound=range_m)[0] < range_m
        (usable,) = np.nonzero(useful & self.allowed(eyes) & (cost_m > 0.3))
        for start in range(0, len(usable), _BATCH):
            batch = usable[start : start + _BATCH]
            if look := self.best(eyes[batch], cost_m[batch], spots, chances, 0.9 * range_m):
                return look
        return None

    def best(
        self,
        eyes: np.ndarray,
        cost_m: np.ndarray,
        spots: np.ndarray,
        chances: np.ndarray,
        range_m: float,
    ) -> Look | None:
        """Return the first look from whichever place shows most for its time, turns included."""
        walls, points = self._plan.grid if self._plan else None, spots["point"]
        who, what = self._lines.pairs(eyes, points, range_m, 0.1, walls, ~spots["measured"])
        yaw, pitch = bearing(points[what] - eyes[who])
        sector = np.round(yaw / (2 * np.pi) * _HEADINGS).astype(int) % _HEADINGS
        framed = abs(pitch - self._tilts[:, None]) < 0.9 * self._half_y
        bins = len(eyes) * _HEADINGS
        gains = np.array(
            [np.bincount(who * _HEADINGS + sector, chances[what] * each, bins) for each in framed]
        ).reshape(len(framed), len(eyes), _HEADINGS)
        half = max(int(self._half_x / (2 * np.pi) * _HEADINGS - 0.25), 0)
        windows = convolve1d(gains, np.ones(2 * half + 1), mode="wrap")
        ways = directions(np.arange(_HEADINGS) * 2 * np.pi / _HEADINGS, self._tilts[:, None])
        if not cost_m.any():  # A head on a fixed stand does not turn all the way round.
            gazes = eyes[0] + 2 * ways.reshape(-1, 3)
            seconds = self._space.seconds(np.broadcast_to(self._eye, gazes.shape), gazes)
            windows *= np.isfinite(seconds).reshape(len(framed), 1, -1) | bool(self._plan)
        worthwhile = windows.max(0) > _LEAST_CHANCE
        if not worthwhile.any():
            return None
        seconds = (
            cost_m / self._space.speed + _STOP_S + _LOOK_S * worthwhile.sum(1) / (2 * half + 1)
        )
        merit = (gains.max(0) * worthwhile).sum(1) / seconds + 1e-12 * worthwhile.any(1)
        at = int(merit.argmax())
        tilt, heading = np.unravel_index(windows[:, at].argmax(), windows[:, at].shape)
        ahead = (sector - heading + half) % _HEADINGS <= 2 * half
        shown = spots["key"][what[(who == at) & ahead & framed[tilt]]]
        return Look(eyes[at], eyes[at] + 2 * ways[tilt, heading], float(merit[at]), shown)

    def at(self, lead: Lead) -> Look | None:
        """Return the best look at a lead: close, clear, and from a new side."""
        target, size_m, camera = lead.piece.centre, lead.piece.size_m, self._camera
        eyes, cost_m = self._eye[None], np.zeros(1)
        if self._plan:
            nearest_m = max(min(1.2 * size_m * camera.fy / camera.height, 2.2), 0.4)
            ring = directions(_AZIMUTHS, 0)[:, None] * (nearest_m + _FURTHER_M)[:, None]
            around = np.vstack([target + ring.reshape(-1, 3), *lead.known_eyes])
            around[:, 2] = self._eye[2]
            eyes = np.vstack([eyes, around])
            cost_m = np.append(cost_m, self._plan.paths.cost_m(around[:, :2]))
        low, high = self._space.ground.tilts
        tilt = bearing(target - eyes)[1]
        usable = (tilt > low - 0.7 * self._half_y) & (tilt < high + 0.7 * self._half_y)
        usable &= np.isfinite(cost_m) & self.allowed(eyes)
        if lead.stops:
            usable &= KDTree(lead.stops).query(eyes)[0] > 0.3
        eyes, cost_m = eyes[usable], cost_m[usable]
        own_m, top = 0.6 * size_m + 0.12, np.append(target[:2], lead.piece.bounds[1, 2])
        clear = self._lines.pairs(eyes, top[None], np.inf, own_m, None, np.zeros(1, bool))[0]
        if not len(clear):
            return None
        eyes, cost_m = eyes[clear], cost_m[clear]
        range_m = np.linalg.norm(eyes - target, axis=1)
        sharp = np.minimum(size_m * camera.fx / range_m / ENOUGH_PX, 1) ** 2
        near = np.minimum((1.1 + 0.7 * size_m) / range_m, 1) ** 3
        new = 0.4 + 0.6 * unseen(2 * azimuths(eyes, target), 2 * lead.sides) ** 0.5
        seconds = cost_m / self._space.speed + _STOP_S
        lit = np.exp(self._glare.log_weight(eyes, target) / 2)
        best = int((sharp * near * new * lit / (seconds + 12)).argmax())
        return Look(eyes[best], target, lead.chance / seconds[best], lead=lead)

    def allowed(self, eyes: np.ndarray) -> np.ndarray:
        """Tell which places have not proved out of reach."""
        apart = np.linalg.norm(eyes[:, None] - self._barred, axis=2)
        return np.asarray(apart.min(1, initial=1) > 0.35)
