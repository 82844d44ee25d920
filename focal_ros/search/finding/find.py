"""Searches a building for a thing, and makes sure of it from more than one side."""

import dataclasses
import math

import numpy as np
from scipy.spatial.distance import cdist

from focal_ros.geometry.robot import Frame, Point
from focal_ros.search.finding.coverage import News
from focal_ros.search.finding.explorer import Explorer, low_obstacles
from focal_ros.search.finding.leads import LEGIBLE_PX, Lead, Leads
from focal_ros.search.finding.lookouts import Look
from focal_ros.search.finding.outlines import Outlines
from focal_ros.search.finding.sizes import LARGE_M, size_of
from focal_ros.search.finding.windows import in_context, tiles, where_it_should_be, windows
from focal_ros.search.mapping import Mapper
from focal_ros.search.models import Models
from focal_ros.search.parallax import Parallax
from focal_ros.search.pieces import FARTHEST_M, Piece, Surfaces, is_new_view
from focal_ros.search.settings import SearchConfig
from focal_ros.search.sighting import has_depth, upright_crop
from focal_ros.search.space import Options, Space
from focal_ros.search.task import Ranking
from focal_ros.search.things import Thing
from focal_ros.search.types import Answer, Goal, Outcome, Searched, View

_NEAREST_M = 1.4
_RATED_ON_THE_WAY, _READ_AT_A_STOP, _LEADS_RANKED = 2, 6, 6
_NEWS = News(known=80, searched=5)
"""A frame on the way needs this much to be rated as a whole, and to be split."""

_WORTH_RECALLING, _MOST_RECALLED = 0.03, 12
_CONTEXT = 1.8
_WORTH_A_STOP = -1.0
"""CLIP's log odds of the text against emptiness, at which a drive is broken off."""

_UNVERIFIED = 0.5
"""The most confidence in a thing that the robot has not gone to look at."""

_MOST_IDLE, _BEST_TILES = 3, 4
_GONE, _RANGED = 0.02, 0.3
_DOUBT = 0.3
"""With a lead this likely left over, the thing cannot be called absent."""

_POOR = 0.6
"""Through frames of a lower quality, by FROST's rating, too much is missed to say no."""

_NOTICED = 0.85
"""How often a thing on a searched spot is found."""


class Find:
    """The `Task` for a text, a taught label or a photo. `models` must already be seeking it."""

    def __init__(
        self,
        models: Models,
        config: SearchConfig,
        goal: Goal,
        first: Frame,
        mapper: Mapper | None = None,
    ) -> None:
        self._models, self._config, self._goal = models, config, goal
        self._size_m = goal.size_m or size_of(goal.text)
        range_m = np.clip(self._size_m * first.camera.fx / LEGIBLE_PX, _NEAREST_M, FARTHEST_M)
        self._explorer = Explorer(first, float(range_m), goal.region, config.remedies)
        self._leads = Leads(models)
        self._found: list[Lead] = []
        self._look: Look | None = None
        self._frame = self._ranked_at = first
        self._idle, self._qualities = 0, list[float]()
        self._view: View
        """The last frame at rest, as a whole."""

        self._halt = self._has_depth = self.exhausted = False
        self._parallax, self._guessed = Parallax(), set[Lead]()
        """For want of depth: the last frames, and the windows that those have not yet placed."""

        self._mapper = mapper
        recalled = models.recall(mapper.place, _WORTH_RECALLING) if mapper else []
        for match in [each for each in recalled if each.record.gone is None][:_MOST_RECALLED]:
            record = match.record
            lead = self._leads.new(
                Piece((0, 0, 0), record.bounds), math.dist(record.position, record.eye)
            )
            lead.record, lead.remembered = record.id, match.confidence
            lead.known_eyes, lead.remembered_m = (np.array(record.eye),), lead.piece.size_m

    def observe(self, frame: Frame, at_rest: bool) -> View | None:
        """See `Task`."""
        if not has_depth(frame):
            self._parallax.add(frame)
        if not at_rest and not is_new_view(frame, self._frame):
            return None
        self._frame, look, leads = frame, self._look, self._leads
        surfaces = Surfaces.of(frame)
        self._has_depth |= bool(surfaces)
        news, following = self._explorer.see(frame, surfaces), look and look.lead
        if not (at_rest or following or news.searched > _NEWS.searched):
            return None
        views = [self._context(frame)] if at_rest or news.known > _NEWS.known else []
        visited = look.lead if at_rest and look and self._explorer.arrived(look, frame) else None
        seen = leads.notice(frame, self._pieces(frame, surfaces, at_rest), at_rest, visited)
        self._guessed |= {lead for lead in seen if not surfaces and lead.piece.loose}
        if visited:
            self._look = None
            visited.stops.append(frame.stance.eye)
            if visited not in seen and (
                piece := where_it_should_be(frame, visited.piece, surfaces)
            ):
                leads.queue(visited, frame, piece)
        views += leads.rate(None if at_rest else _RATED_ON_THE_WAY - len(views))
        unread = leads.unread(spare=1)
        # A slow model would hold up the move's renewals, so it reads only at rest.
        if at_rest or not self._models.namer.slow:
            self._read(unread)
        else:
            others = (lead for lead in unread if not lead.evidence.views_read)
            self._halt = leads.crowded or any(lead.promise > _WORTH_A_STOP for lead in others)
        if not at_rest:
            self._halt |= self._explorer.in_the_way(low_obstacles(leads.all, frame.stance.floor_m))
        own = [view for view in views if view.stamp_s == frame.stamp_s]
        return min(own, key=lambda view: view.energy, default=None)

    def answer(self) -> Answer:
        """See `Task`."""
        label, lead = self._models.sought, self._likeliest()
        chance = lead.confidence if lead else 0.0
        over = self.exhausted and self._has_depth and not (self._found or self._explorer.shut_in)
        quality = float(np.mean(self._qualities))
        if over and chance < _DOUBT and quality > _POOR and (share := self.searched().share):
            return Answer("", (1 - chance) / (2 - _NOTICED * quality * share), no=Outcome.NOT_FOUND)
        if not lead:
            return Answer(label)
        chance = chance if lead in self._found else min(chance, _UNVERIFIED)
        if chance < _DOUBT or not (position := self._position(lead)):
            return Answer(label, chance)
        sized = self._has_depth and not (lead.piece.loose or lead.crossing)
        size = tuple(np.ptp(lead.piece.bounds, axis=0).tolist()) if sized else None
        return Answer(label, chance, position, size)

    def things(self) -> list[Thing]:
        """Return each thing that was found, if the goal asks for all."""
        things = []
        for number, lead in enumerate(self._found if self._goal.find_all else (), 1):
            radius_m = float(np.linalg.norm(np.ptp(lead.piece.bounds, axis=0)) / 2)
            place = (self._position(lead), radius_m)
            things.append(Thing(number, None, *place, self._models.sought, lead.confidence))
        return things

    def searched(self) -> Searched:
        """Return how much has been searched."""
        return self._explorer.coverage.searched()

    @property
    def finished(self) -> bool:
        """Whether what was asked for is found."""
        return bool(self._found) and not self._goal.find_all

    def done(self) -> bool:
        """See `Task`."""
        return self._halt or self.finished

    def best(self) -> View:
        """See `Task`."""
        lead = self._likeliest()
        return lead.evidence.best() if lead and lead.confidence >= _DOUBT else self._view

    def nearest_view(self) -> View:
        """Return the view of the answer that was taken closest to it."""
        lead = self._likeliest()
        views = lead.evidence.read_views if lead else [self._view]
        return min(views, key=lambda view: np.linalg.norm(view.stance.eye - view.gaze))

    def worth_returning(self, present: View) -> bool:
        """See `Task`. The last look was the one that made sure."""
        return False

    def rank(self, space: Space) -> Ranking:
        """See `Task`. It returns the one move that it will make, or none once all is searched."""
        explorer, stance = self._explorer, self._frame.stance
        # A base that ends its moves short of the viewpoint must not be sent there for ever.
        self._idle = 0 if is_new_view(self._frame, self._ranked_at) else self._idle + 1
        self._ranked_at = self._frame if not self._idle else self._ranked_at
        if self._idle > _MOST_IDLE:
            self.blocked()
        wanted = sorted(filter(self._is_wanted, self._leads.all), key=self._urgency)
        afar = [lead.piece.centre for lead in wanted if lead.remembered and not lead.hits]
        explorer.survey(space, low_obstacles(self._leads.all, stance.floor_m), afar)
        looks: list[Look] = []
        for lead in wanted:
            if len(looks) < _LEADS_RANKED and (look := explorer.lookouts.at(lead)):
                looks.append(look)
            elif lead.stops and len(looks) < _LEADS_RANKED:
                self._close(lead)
        if not self.finished:
            looks = looks + explorer.looks() or explorer.into_region()
        if not looks and self._leads.unread():
            looks = [Look(stance.eye, stance.eye + stance.forward)]
        if self.finished or not looks:
            self.exhausted = not self.finished
            return Ranking(
                Options(np.empty((0, 3)), np.empty((0, 3)), np.empty(0)), *np.empty((2, 0))
            )
        self._look = max(looks, key=lambda look: look.chance_per_s)
        move = explorer.towards(self._look)
        options = Options(np.array([move.eye]), np.array([move.gaze]), np.ones(1))
        return Ranking(options, np.array([self._view.energy]), np.array([self._look.chance_per_s]))

    def blocked(self) -> None:
        """Learn that the last move could not be made."""
        if self._look:
            self._explorer.failed(self._look)
            self._look = None

    def _context(self, frame: Frame) -> View:
        """Rate the frame as a whole. A kitchen goes better with a mug than a hallway does."""
        (score,), camera = self._models.rate([frame.rgb], frame.rgb), frame.camera
        self._qualities.append(score.quality)
        box = (camera.cx, camera.cy, float(min(camera.width, camera.height)))
        self._view = View.of(
            score, frame, box=box, gaze=frame.stance.eye + 2 * frame.stance.forward
        )
        if self._models.steering.sought:
            self._explorer.coverage.rate(frame, -score.energy / self._models.steering.energy_unit)
        return self._view

    def _pieces(self, frame: Frame, surfaces: Surfaces | None, at_rest: bool) -> list[Piece]:
        large = self._size_m >= LARGE_M
        shown = surfaces or self._outlines(frame)
        pieces = shown.pieces() if surfaces or not large else []
        # A camera that can neither range nor move loses nothing by trying windows too.
        if at_rest and (large or not (surfaces or self._explorer.may_drive)):
            pieces += windows(shown)
        pieces = [each for each in pieces if each.size_m > self._size_m / 3]
        if not large:
            return [each for each in pieces if each.whole]
        return [it for each in pieces if (it := in_context(frame, each, _CONTEXT * self._size_m))]

    def _outlines(self, frame: Frame) -> Outlines:
        plan = self._explorer.plan
        return Outlines(frame, plan.grid if plan else None, self._config.target_range_m)

    def _position(self, lead: Lead) -> Point | None:
        """Return where a lead is, unless that is only a guess."""
        point = lead.triangulated() if lead.crossing else lead.piece.centre
        guessed = lead.piece.loose and lead in self._guessed
        return None if guessed or point is None else tuple(point.tolist())

    def _read(self, unread: list[Lead]) -> None:
        self._halt = False
        for lead in unread[:_READ_AT_A_STOP]:
            lead.read()
        for lead in self._leads.all:
            sure = lead.confidence >= self._config.sure_confidence
            sure = sure and not (lead.crossing and lead.triangulated() is None)
            if (
                lead.stops
                and not lead.closed
                and ((sure and lead.verified) or not lead.worth_a_visit)
            ):
                self._close(lead)

    def _close(self, lead: Lead) -> None:
        """Decide on a lead for good. One that no second side can be had of is judged by one."""
        lead.closed = True
        agreed = lead.verified or len(lead.stops) == 1
        if lead.piece.loose and not self._goal.find_all:
            # A window round a table may owe its confidence to the sofa behind it.
            open_ = filter(self._is_wanted, self._leads.all)
            agreed &= all(other.confidence <= lead.confidence for other in open_)
        if agreed and lead.confidence >= self._config.unsure_confidence and self._is_new(lead):
            self._pinpoint(lead)
            self._found += [lead] * self._is_new(lead)
        refuted = lead.evidence.views_read and lead.confidence < _GONE
        # What merely had the thing in its picture, as a table may, has not gone with it.
        itself = lead.remembered_m < 0.5 + 3 * self._size_m * (self._size_m >= LARGE_M)
        if self._mapper and refuted and itself and lead.remembered > _UNVERIFIED:
            self._mapper.went(lead.record, self._frame)

    def _pinpoint(self, lead: Lead) -> None:
        """Move a window onto the thing, since its middle may be the wall behind."""
        if not lead.piece.loose:
            return
        for other in sorted(self._leads.all, key=lambda each: -each.confidence):
            near = np.linalg.norm(other.piece.centre - lead.piece.centre) < 0.8 * lead.piece.size_m
            if (
                near
                and other.confidence > _UNVERIFIED
                and not (other.piece.loose or other.crossing)
            ):
                lead.piece = other.piece
                return
        frame, measured = self._frame, Surfaces.of(self._frame)
        shown = where_it_should_be(frame, lead.piece, measured)
        if not (shown and (parts := list(tiles(measured or self._outlines(frame), shown.box)))):
            return
        scores = self._models.rate([upright_crop(frame, it.box, 1) for it in parts], frame.rgb)
        parts = [parts[i] for i in np.argsort([each.energy for each in scores])[:_BEST_TILES]]
        points = [each.centre for each in parts] if measured else self._ranged(frame, parts)
        if points:
            shift = points[cdist(points, points).sum(1).argmin()] - lead.piece.centre
            lead.piece = dataclasses.replace(lead.piece, bounds=lead.piece.bounds + shift)
            self._guessed.discard(lead)

    def _ranged(self, frame: Frame, parts: list[Piece]) -> list[np.ndarray]:
        """Return where parallax puts those of some parts that it can."""
        ranges_m = (float(np.linalg.norm(each.centre - frame.stance.eye)) for each in parts)
        pairs = zip(parts, ranges_m, strict=True)
        fixes = (self._parallax.locate(frame, each.box, range_m, 3) for each, range_m in pairs)
        return [fix.point for fix in fixes if fix and fix.along_m < _RANGED * self._size_m]

    def _is_wanted(self, lead: Lead) -> bool:
        return lead.worth_a_visit and self._is_new(lead)

    def _is_new(self, lead: Lead) -> bool:
        """Tell whether it is in the region, and no part or double of what is found already."""
        region, centre = self._goal.region, lead.piece.centre
        if region and not region.holds(centre[None])[0]:
            return False
        for other in self._found:
            reach_m = 0.03 + 0.6 * max(other.piece.size_m, lead.piece.size_m)
            if np.linalg.norm(other.piece.centre - centre) < reach_m:
                return False
        return True

    def _urgency(self, lead: Lead) -> float:
        return -lead.chance / (
            1 + float(np.linalg.norm(lead.piece.centre - self._frame.stance.eye))
        )

    def _likeliest(self) -> Lead | None:
        read = (lead for lead in self._leads.all if lead.evidence.views_read and self._is_new(lead))
        return max(self._found or read, key=lambda lead: lead.confidence, default=None)
