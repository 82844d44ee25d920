"""The places where a thing could stand, and which of them have been seen closely enough."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from focal_ros.geometry.grid import OCCUPIED, UNKNOWN, OccupancyGrid
from focal_ros.geometry.poses import transform
from focal_ros.geometry.region import Region
from focal_ros.geometry.robot import Frame
from focal_ros.search.glare import washed_out
from focal_ros.search.pieces import FARTHEST_M, Surfaces
from focal_ros.search.types import Gap, Searched

CELL_M = 0.2

_FLOOR_M, _ABOVE_M, _SLACK_M = 0.15, 0.04, 0.15
_RAISED, _GUESSED, _BARE = 0.04, 0.01, 0.003
"""The chance for each square metre: of a table or shelf, of floor unseen, and of floor seen."""

_TOP_M = 0.7
_MOST_TRIES = 2
_LEAST_GAP_M2, _MOST_GAPS = 0.3, 20

_SPOT = np.dtype(
    [
        ("key", np.int64),
        ("point", np.float64, 3),
        ("raised", bool),
        ("measured", bool),  # Depth has shown it. The others are guessed from the floor plan.
        ("searched", bool),
        ("exposure", np.float32),  # The sum of 1 / distance² over the frames that showed it.
        ("fresh", bool),
        ("tries", np.int8),
        ("context", np.float32),
    ]
)


class News(NamedTuple):
    """What a frame adds."""

    known: int
    """How many spots it shows for the first time."""

    searched: int
    """How many it shows much better than all frames before. Raised ones count for more."""


class Coverage:
    """Keeps one spot for each 20 cm of floor, table top and shelf."""

    def __init__(
        self, floor_m: float, range_m: float, region: Region | None = None, shuns_glare: bool = True
    ) -> None:
        """A spot is searched once it has been in plain sight from within `range_m`."""
        self.range_m, self._floor_m, self._region = range_m, floor_m, region
        self.spots, self._shuns_glare = np.zeros(0, _SPOT), shuns_glare
        self._contexts: list[float] = []

    def see(self, surfaces: Surfaces) -> News:
        """Take in a frame."""
        points = surfaces.points[surfaces.level].astype(float)
        keys, which, counts = np.unique(self._keys(points), return_inverse=True, return_counts=True)
        means = np.stack([np.bincount(which, each, len(keys)) for each in points.T], 1)
        at = self._add((means / counts[:, None])[counts >= 4])
        spots, new = self.spots, int((~self.spots["measured"][at]).sum())
        spots["measured"][at] = spots["fresh"][at] = True
        near = self._within(surfaces.frame, self.range_m)
        shown = near[surfaces.shows(spots["point"][near], _SLACK_M)]
        return News(new, self._expose(surfaces.frame, shown))

    def glance(self, frame: Frame, unhidden: np.ndarray) -> News:
        """Take in a frame without depth, given the spots that nothing is known to hide."""
        shown = np.intersect1d(self._within(frame, self.range_m), unhidden)
        return News(0, self._expose(frame, shown))

    def _expose(self, frame: Frame, shown: np.ndarray) -> int:
        """Mark some spots as searched, and return `News.searched`."""
        spots = self.spots
        shown = shown[~washed_out(frame, spots["point"][shown])] if self._shuns_glare else shown
        exposure = 1 / ((spots["point"][shown] - frame.stance.eye) ** 2).sum(1)
        better = exposure > 0.4 * spots["exposure"][shown]
        spots["searched"][shown] = True
        spots["exposure"][shown] += exposure
        return int(np.where(spots["raised"][shown], 4, 1)[better].sum())

    def rate(self, frame: Frame, context: float) -> None:
        """Note how well a frame as a whole goes with the thing, as a log weight."""
        self._contexts.append(context)
        ahead, old = self._within(frame, FARTHEST_M), self.spots["context"]
        old[ahead] = np.where(np.isnan(old[ahead]), context, (old[ahead] + context) / 2)

    def expect_floor(self, xy: np.ndarray, by_furniture: np.ndarray | None = None) -> None:
        """Replace the guesses at where there is floor. Some may have a table top beside them."""
        points = np.column_stack([xy, np.full(len(xy), self._floor_m)])
        if by_furniture is not None:
            points = np.vstack([points, points[by_furniture] + (0, 0, _TOP_M)])
        known = self.spots["measured"] | self.spots["searched"]
        self.spots = self.spots[known | np.isin(self.spots["key"], self._keys(points))]
        self._add(points[~np.isin(self._keys(points), self.spots["key"])])

    def floor_seen(self, newly: bool = False) -> np.ndarray:
        """Return where depth has shown the floor, ever or since this was last asked `newly`."""
        seen = self.spots["fresh" if newly else "measured"] & ~self.spots["raised"]
        if newly:
            self.spots["fresh"] = False
        return np.asarray(self.spots["point"][seen, :2])

    def floor_glanced(self) -> np.ndarray:
        """Return where the floor has been in plain sight."""
        return np.asarray(self.spots["point"][self.spots["searched"] & ~self.spots["raised"], :2])

    def pending(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the spots that are still worth a look, and the chance of the thing at each."""
        spots = self.spots[self._wanted() & ~self.spots["searched"]]
        spots = spots[spots["tries"] < _MOST_TRIES]
        density = np.where(spots["measured"], np.where(spots["raised"], _RAISED, _BARE), _GUESSED)
        liking = np.nan_to_num(spots["context"] - np.median(self._contexts or 0)).clip(-1, 2)
        return spots, density * CELL_M**2 * np.exp(liking / 2) * 0.4 ** spots["tries"]

    def tried(self, keys: np.ndarray) -> None:
        """Count a look that should have shown these spots, so that none is tried for ever."""
        self.spots["tries"] += np.isin(self.spots["key"], keys)

    def searched(self) -> Searched:
        """Sum it up."""
        spots = self.spots[self._wanted()]
        if not len(spots):
            return Searched()
        cells = np.floor(spots["point"][:, 1::-1] / CELL_M).astype(int)
        y, x = (cells.min(0) * CELL_M).tolist()
        cells -= cells.min(0)
        done = np.full(cells.max(0) + 1, UNKNOWN, np.int8)
        done[tuple(cells[spots["searched"]].T)] = 0
        done[tuple(cells[~spots["searched"]].T)] = OCCUPIED
        grid = OccupancyGrid(done, CELL_M, (x, y))
        labels, gaps = ndimage.label(grid.occupied)[0], []
        areas = np.bincount(labels.ravel())[1:] * CELL_M**2
        for label in np.argsort(-areas)[: min((areas > _LEAST_GAP_M2).sum(), _MOST_GAPS)]:
            own = grid.centre(*np.nonzero(labels == label + 1))
            x, y = own[np.linalg.norm(own - own.mean(0), axis=1).argmin()].tolist()
            gaps.append(Gap(x, y, float(areas[label])))
        area_m2 = float(spots["searched"].sum() * CELL_M**2)
        return Searched(float(spots["searched"].mean()), area_m2, tuple(gaps), grid)

    def _wanted(self) -> np.ndarray:
        points = self.spots["point"]
        return self._region.holds(points) if self._region else np.ones(len(points), bool)

    def _within(self, frame: Frame, range_m: float) -> np.ndarray:
        """Return the indices of the spots that are this near, and clear of the picture's edges."""
        points, camera = self.spots["point"], frame.camera
        (near,) = np.nonzero(np.linalg.norm(points - frame.stance.eye, axis=1) < range_m)
        optical = transform(np.linalg.inv(frame.stance.T_world_optical), points[near])
        off_centre = abs(camera.project(optical) / (camera.width, camera.height) - 0.5)
        return np.asarray(near[(off_centre < 0.46).all(1)])

    def _keys(self, points: np.ndarray) -> np.ndarray:
        layers = np.ceil((points[:, 2] - self._floor_m - _FLOOR_M) / CELL_M).clip(0, 255)
        cells = np.column_stack([np.floor(points[:, :2] / CELL_M), layers]).astype(np.int64)
        return np.asarray(cells @ (1 << 36, 1 << 8, 1))

    def _add(self, points: np.ndarray) -> np.ndarray:
        """Put spots on some points of surfaces, or move those there. Return their indices."""
        keys = self._keys(points)
        new = np.zeros(len(missing := np.setdiff1d(keys, self.spots["key"])), _SPOT)
        new["key"], new["raised"], new["context"] = missing, missing & 255, np.nan
        self.spots = np.insert(self.spots, np.searchsorted(self.spots["key"], missing), new)
        at = np.searchsorted(self.spots["key"], keys)
        self.spots["point"][at] = points + np.array([0, 0, _ABOVE_M])
        return np.asarray(at)
