"""Keeps what a find knows of the building, and turns far looks into moves for the planner."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from focal_ros.geometry.region import Region
from focal_ros.geometry.robot import Frame, Viewpoint
from focal_ros.search.finding.coverage import CELL_M, Coverage, News
from focal_ros.search.finding.floor_plan import FloorPlan
from focal_ros.search.finding.leads import Lead
from focal_ros.search.finding.lookouts import Look, Lookouts
from focal_ros.search.finding.sight_lines import SightLines
from focal_ros.search.glare import Glare
from focal_ros.search.pieces import Surfaces
from focal_ros.search.space import Space, directions

_HOP_M, _STRIDE_M = 3.5, 0.1
"""The longest drive that is asked for at once. Nav2's moves and the costmap have their limits."""

_THERE_M, _EDGE_M = 0.35, 0.28
_NEAR_LOW_M = 1.0
_MOST_GLANCES = 20


class Explorer:
    """Chooses the next look that searches new spots, and the next move towards any look."""

    def __init__(
        self, frame: Frame, range_m: float, region: Region | None = None, shuns_glare: bool = True
    ) -> None:
        self.coverage = Coverage(frame.stance.floor_m, range_m, region, shuns_glare)
        self._region, self._glare, self._shuns_glare = region, Glare(), shuns_glare
        self.may_drive = True
        self._lines = SightLines(np.append(frame.stance.xy, frame.stance.floor_m))
        self._barred: list[np.ndarray] = []
        self._failures = self._glances = self._most_reached = 0
        self._has_depth = self.shut_in = False
        """Whether most of what could be reached no longer can."""

        self._ahead = self._low_xy = np.empty((0, 2))
        self._frame, self._trail = frame, [frame.stance.xy]
        self.plan: FloorPlan | None = None
        self.lookouts: Lookouts

    def see(self, frame: Frame, surfaces: Surfaces | None) -> News:
        """Take in a frame."""
        self._frame = frame
        self._has_depth |= bool(surfaces)
        if self._shuns_glare:
            self._glare.add(frame)
        if surfaces:
            self._lines.add(surfaces)
            return self.coverage.see(surfaces)
        self._trail.append(frame.stance.xy)
        spots, walls = self.coverage.spots, self.plan.grid if self.plan else None
        sight = (frame.stance.eye[None], spots["point"], self.coverage.range_m, 0.1, walls)
        return self.coverage.glance(frame, self._lines.pairs(*sight, ~spots["measured"])[1])

    def survey(self, space: Space, low_xy: np.ndarray, afar: Sequence[np.ndarray] = ()) -> None:
        """Bring the floor plan and `lookouts` up to date, from where the last frame was taken.

        `low_xy` are obstacles that the planner cannot see. To reach the points `afar`, paths may
        cross floor that has not been seen.
        """
        stance, ground, coverage = self._frame.stance, space.ground, self.coverage
        self._space, self._low_xy, self.may_drive = space, low_xy, bool(ground.grid)
        if ground.grid:
            self.plan = plan = self.plan or FloorPlan(ground, stance.xy)
            plan.add(ground.grid, stance.xy, coverage.floor_seen(newly=True))
            floor = coverage.floor_seen() if self._has_depth else coverage.floor_glanced()
            seen = np.vstack([floor, *self._trail])
            plan.plan(stance.xy, seen, low_xy)
            reached = int(plan.paths.reached.sum())
            self._most_reached = max(self._most_reached, reached)
            self.shut_in = reached < self._most_reached / 3
            if not self.shut_in:
                self._glances = 0
                xy = plan.floor(CELL_M)
                # Without depth, any edge in the plan may be a table's.
                edges = None if self._has_depth else plan.grid.clearance(xy) < _EDGE_M
                coverage.expect_floor(xy, edges)
            if afar and not plan.mapped:
                plan.cover(np.vstack([np.subtract(afar, 6), np.add(afar, 6)])[:, :2])
                plan.plan(stance.xy, None, low_xy)
        elif not self._trail[1:] or not coverage.spots.size:
            ring = np.exp(1j * np.arange(0, 2 * np.pi, 0.1)) * 0.8 * coverage.range_m
            coverage.expect_floor(stance.xy + np.column_stack([ring.real, ring.imag]))
        self.lookouts = Lookouts(
            self._frame, space, self.plan, self._lines, self._barred, self._glare
        )

    def looks(self) -> list[Look]:
        """Return the best look from here or, once there is none, from anywhere else."""
        pending = (*self.coverage.pending(), self.coverage.range_m)
        look = self.lookouts.here(*pending) or self.lookouts.elsewhere(*pending)
        if not look and self.shut_in and self._glances < _MOST_GLANCES:
            # What shut the way may have left, or may never have been there.
            self._glances += 1
            eye, tilt = self._frame.stance.eye, np.clip(0.6, *self._space.ground.tilts)
            look = Look(eye, eye + 2 * directions(float(self._glances), tilt))
        return [look] if look else []

    def into_region(self) -> list[Look]:
        """Return a look from the nearest place in the region, if none of that has been seen."""
        region, plan = self._region, self.plan
        if not (region and plan) or self.coverage.searched().area_m2:
            return []
        self.survey(self._space, self._low_xy, np.array(region.corners).tolist())
        xy = plan.places(0.5)[0]
        eyes = np.column_stack([xy, np.full(len(xy), self._frame.stance.eye[2])])
        eyes = eyes[region.holds(xy) & self.lookouts.allowed(eyes)]
        return [Look(eye, eye + np.array([1, 0, -0.5])) for eye in eyes[:1]]

    def towards(self, look: Look) -> Viewpoint:
        """Return the look itself, or a viewpoint on the way if it is too far for one move."""
        eye, gaze, here = look.eye, look.gaze, self._frame.stance.eye
        way = self.plan.paths.to(eye[:2]) if self.plan and (eye != here).any() else None
        self._ahead = np.empty((0, 2))
        if way is not None:
            along = np.cumsum([0, *np.linalg.norm(np.diff(way, axis=0), axis=1)])
            at = np.append(np.arange(_STRIDE_M, along[-1], _STRIDE_M), along[-1])
            self._ahead = ahead = np.column_stack([np.interp(at, along, each) for each in way.T])
            limit_m = _HOP_M
            if cdist(ahead[at < _HOP_M], self._low_xy).min(initial=np.inf) < _NEAR_LOW_M:
                # The planner would cut a corner across what it cannot see, so go straight.
                limit_m = min(limit_m, along[min(int(np.searchsorted(along, 0.3)), len(along) - 1)])
            eyes = np.column_stack([ahead, np.full(len(at), here[2])])[at <= limit_m + 1e-6]
            gazes = eyes + (gaze - eye)
            (usable,) = np.nonzero(np.isfinite(self._space.seconds(eyes, gazes)))
            if len(usable) and usable[-1] < len(at) - 1:
                eye = eyes[usable[-1]]
                gaze = self._gaze_on_the_way(eye, ahead[min(usable[-1] + 15, len(at) - 1)], look)
        return Viewpoint(tuple(eye.tolist()), tuple(gaze.tolist()))

    def in_the_way(self, low_xy: np.ndarray) -> bool:
        """Tell whether a low thing that the way was not planned round has shown on it."""
        new = low_xy[cdist(low_xy, self._low_xy).min(1, initial=1) > 0.15]
        gap_m = cdist(new, self._ahead).min(initial=np.inf)
        return bool(len(new) and gap_m < self._space.ground.radius_m + 0.15)

    def arrived(self, look: Look, frame: Frame) -> bool:
        """Tell whether a frame at rest is the look, and count it as tried if so."""
        towards, stance = look.gaze - frame.stance.eye, frame.stance
        off = np.angle(complex(*towards[:2]) / complex(*stance.forward[:2]))
        if there := np.linalg.norm((stance.eye - look.eye)[:2]) < _THERE_M and abs(off) < 0.45:
            self.coverage.tried(look.spots)
            self._failures = 0
        return bool(there)

    def failed(self, look: Look) -> None:
        """Give a look up. If the way has failed before, take it to be shut."""
        self.coverage.tried(look.spots if not len(self._ahead) else look.spots[:0])
        self._barred.append(look.eye)
        self._failures += 1
        if self._failures > 1 and self.plan and len(self._ahead):
            apart = np.linalg.norm(self._ahead - self._frame.stance.xy, axis=1)
            self.plan.block(self._ahead[min(apart.argmin() + 6, len(apart) - 1)])

    def _gaze_on_the_way(self, eye: np.ndarray, next_xy: np.ndarray, look: Look) -> np.ndarray:
        """Face whatever is unsearched from there, or else the way on."""
        pending = (*self.coverage.pending(), self.coverage.range_m)
        if passing := self.lookouts.best(eye[None], np.ones(1), *pending):
            return passing.gaze
        onward = (next_xy - eye[:2]) / (np.linalg.norm(next_xy - eye[:2]) + 1e-9)
        tilt = np.clip(0.3, *self._space.ground.tilts)
        return np.asarray(eye + 2 * np.append(onward, -np.tan(tilt)))


def low_obstacles(leads: Sequence[Lead], floor_m: float) -> np.ndarray:
    """Return the outlines of things on the floor that are too low for a laser, (N, 2)."""
    outlines = [np.empty((0, 2))]
    for lead in leads:
        (_, _, bottom), (_, _, top) = lead.piece.bounds - (0, 0, floor_m)
        if (
            lead.hits > 1
            and lead.solid
            and not lead.piece.loose
            and bottom < 0.06
            and 0.015 < top - bottom < 0.3
        ):
            low, high = lead.piece.bounds[:, :2]
            outlines.append(low + (high - low) * np.array([*np.ndindex(3, 3)]) / 2)
    return np.vstack(outlines)
