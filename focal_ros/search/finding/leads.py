"""The things that a find has noticed, and how likely each is to be the one that it seeks."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit

from focal_ros.geometry.robot import Frame
from focal_ros.recognition.everyday import EMPTY
from focal_ros.search.evidence import Evidence
from focal_ros.search.finding import triangulation
from focal_ros.search.identify import sight_log_weight
from focal_ros.search.models import Models
from focal_ros.search.pieces import Piece, match
from focal_ros.search.sides import azimuths, unseen
from focal_ros.search.sighting import upright_crop
from focal_ros.search.types import View

LEGIBLE_PX, ENOUGH_PX = 14, 70
_SHARPER = 1.45
"""A thing is rated again once it is this much larger in the picture."""

_WORTH_READING = -2.6
"""CLIP's log odds of the text against emptiness, below which the answering model is spared."""

_WORTH_A_VISIT = (0.02, 0.05, 0.3)
"""The chance that a lead needs for its first, second and last visit."""

_AGREES, _OTHER_SIDE = 0.15, np.radians(15)
_MOST_WAITING = 40
_PLACED_BY_DEPTH = np.eye(3) * 0.05**2
_SOLID, _WORTH_A_GLANCE = 3.7, -5.5
"""What CLIP takes for any thing by the first log odds is read by the second, if there is time."""


@dataclasses.dataclass(eq=False)
class Lead:
    """One thing, over many frames."""

    piece: Piece
    """Where it is: as its most telling close view shows it."""

    evidence: Evidence
    range_m: float
    """How far away it was then."""

    hits: int = 0
    solid: bool = False
    """Whether CLIP takes it for a thing of any kind."""

    sharpest_px: float = 0.0
    pieces: dict[View, Piece] = dataclasses.field(default_factory=dict)
    promise: float = -np.inf
    """CLIP's best log odds among the views that are not yet read."""

    stops: list[np.ndarray] = dataclasses.field(default_factory=list)
    """Where the camera has stood in order to see it."""

    closed: bool = False
    """It gets no further visit."""

    record: int = 0
    remembered: float = 0.0
    known_eyes: tuple[np.ndarray, ...] = ()
    """For a lead from memory: its record, its chance until it is visited, and its viewpoint."""

    remembered_m: float = 0.0
    """The size in its record. `piece` may since have become the table that it stood on."""

    crossing: triangulation.Crossing | None = None
    """Its sights, if it was seen without depth. `piece` is then their estimate."""

    @property
    def confidence(self) -> float:
        """The answering model's, from fresh frames alone."""
        return self.evidence.naming.confidence

    @property
    def chance(self) -> float:
        """That a visit proves it right. A sharp view that fails to convince leaves little hope."""
        sharp = np.clip((self.sharpest_px - 32) / 40, 0, 1) * (not self.stops)
        odds = logit(np.clip(self.confidence, 1e-9, 1 - 1e-9))
        seen = float(expit(odds - 1.5 * sharp * (odds < -1)))
        return seen if self.stops else max(seen, self.remembered)

    @property
    def worth_a_visit(self) -> bool:
        """Each visit that fails to settle it raises the bar."""
        visits = len(self.stops)
        bar = _WORTH_A_VISIT[visits] if visits < len(_WORTH_A_VISIT) else np.inf
        return not self.closed and self.chance >= bar

    @property
    def sides(self) -> np.ndarray:
        """The bearings that it has been read from."""
        eyes = np.reshape([view.stance.eye for view in self.evidence.read_views], (-1, 3))
        return azimuths(eyes, self.piece.centre)

    @property
    def verified(self) -> bool:
        """Whether the robot has gone to look, and views from two sides speak for it."""
        alone = self.evidence.alone
        sides = self.sides[[alone[view] > _AGREES for view in self.evidence.read_views]]
        return bool(
            self.stops and np.cos(sides[:, None] - sides).min(initial=1) < np.cos(_OTHER_SIDE)
        )

    def triangulated(self) -> np.ndarray | None:
        """Return where the sight lines that speak for it cross, if they do."""
        pieces = (
            self.pieces.get(it) for it, alone in self.evidence.alone.items() if alone > _AGREES
        )
        confirmed = [each.bearing for each in pieces if each and each.bearing]
        return self.crossing.position(confirmed) if self.crossing else None

    def sighted(self, piece: Piece) -> Piece:
        """Take in a sight without depth, and return it at the best range so far."""
        if self.hits and not self.crossing:  # Depth has placed it.
            return dataclasses.replace(piece, bounds=self.piece.bounds)
        if self.crossing:
            self.crossing.add(piece)
        self.crossing = self.crossing or triangulation.Crossing(piece)
        self.piece = self.crossing.piece
        return self.piece

    def read(self) -> None:
        """Have the answering model read its best new views."""
        self.evidence.read()
        self.promise = -np.inf
        self.pieces = {view: self.pieces[view] for view in self.evidence.views}
        best = self.evidence.best()
        self.piece = self.piece if self.crossing or self.pieces[best].bearing else self.pieces[best]
        self.range_m = float(np.linalg.norm(best.stance.eye - self.piece.centre))


class Leads:
    """Matches each frame's pieces to leads, and spends the models on those that have news."""

    def __init__(self, models: Models) -> None:
        self._models = models
        self.all: list[Lead] = []
        self._waiting: dict[Lead, tuple[Frame, Piece]] = {}
        self._empty = np.isin(models.steering.labels, EMPTY)

    def new(self, piece: Piece, range_m: float) -> Lead:
        """Start a lead."""
        self.all.append(Lead(piece, Evidence(self._models.namer), range_m))
        return self.all[-1]

    def notice(
        self, frame: Frame, pieces: Sequence[Piece], at_rest: bool, visited: Lead | None
    ) -> set[Lead]:
        """Take in a frame's pieces, and return their leads. `visited` is rated in any case."""
        eye, seen = frame.stance.eye, set[Lead]()
        found = self._match(pieces, eye)
        for index, piece in enumerate(pieces):
            range_m = float(np.linalg.norm(piece.centre - eye))
            lead = self.all[found[index]] if index in found else self.new(piece, range_m)
            seen.add(lead)
            if piece.bearing:
                piece = lead.sighted(piece)
            elif lead.crossing or (not lead.evidence.views_read and range_m < lead.range_m):
                lead.piece, lead.range_m, lead.crossing = piece, range_m, None
            lead.hits += 1
            # Most of what shows in one passing frame alone is a flaw of the splitting.
            steady = at_rest or lead.hits > 1
            if lead is visited or (steady and self._has_news(lead, piece, eye)):
                self.queue(lead, frame, piece)
        return seen

    def queue(self, lead: Lead, frame: Frame, piece: Piece) -> None:
        """Have a sight of a lead rated, when there is time."""
        lead.sharpest_px = max(lead.sharpest_px, piece.box[2] * (1 if piece.whole else 0.6))
        self._waiting[lead] = (frame, piece)

    def rate(self, most: int | None) -> list[View]:
        """Have CLIP rate some of the waiting sights, the newest first, or all of them."""
        views = []
        for lead in list(reversed(self._waiting))[:most]:
            frame, piece = self._waiting.pop(lead)
            (score,) = self._models.rate([upright_crop(frame, piece.box)], frame.rgb)
            log_sight = float(sight_log_weight(1 if piece.whole else 0.7, piece.box[2]))
            views.append(
                View.of(score, frame, box=piece.box, gaze=piece.centre, log_sight=log_sight)
            )
            promise, thing = self._odds(score.probabilities)
            lead.solid |= thing > _SOLID
            wanted = promise > _WORTH_READING or lead.worth_a_visit or bool(lead.stops)
            if wanted or (thing > _SOLID and promise > _WORTH_A_GLANCE):
                lead.evidence.add(views[-1])
                lead.pieces[views[-1]] = piece
                lead.promise = max(lead.promise, promise, _WORTH_READING if wanted else promise)
        return views

    def unread(self, spare: int = 0) -> list[Lead]:
        """Return the leads with views to be read, best first, and a few `spare` unlikely ones."""
        leads = [lead for lead in self.all if lead.promise > -np.inf]
        leads.sort(key=lambda lead: (not lead.stops, -lead.promise))
        likely = [lead for lead in leads if lead.promise >= _WORTH_READING]
        return likely + [lead for lead in leads if lead.promise < _WORTH_READING][:spare]

    @property
    def crowded(self) -> bool:
        """Whether so many sights wait that the robot should stop for them."""
        return len(self._waiting) > _MOST_WAITING

    def _match(self, pieces: Sequence[Piece], eye: np.ndarray) -> dict[int, int]:
        """Return the index of the lead for each piece that has one."""
        if not any(each.bearing for each in pieces):
            return match(pieces, eye, [(lead.piece, lead.range_m) for lead in self.all])
        known = [
            (lead.piece, lead.crossing.covariance if lead.crossing else _PLACED_BY_DEPTH)
            for lead in self.all
        ]
        windows = match(pieces, eye, [(lead.piece, lead.range_m) for lead in self.all]).items()
        loose = {new: old for new, old in windows if pieces[new].loose and known[old][0].loose}
        return triangulation.match(pieces, known) | loose

    def _has_news(self, lead: Lead, piece: Piece, eye: np.ndarray) -> bool:
        side_px = piece.box[2] * (1 if piece.whole else 0.6)
        if side_px < LEGIBLE_PX or (lead.closed and lead.stops):
            return False
        if lead.sharpest_px < 2 * ENOUGH_PX and side_px > _SHARPER * lead.sharpest_px:
            return True
        new_side = unseen(azimuths(eye[None], piece.centre), lead.sides)[0] > 0.15
        waits = lead.promise > -np.inf or lead in self._waiting
        return bool(
            lead.worth_a_visit and new_side and not waits and side_px > lead.sharpest_px / 2
        )

    def _odds(self, chances: np.ndarray) -> tuple[float, float]:
        """Return CLIP's log odds against emptiness: of the thing sought, and of any thing."""
        if not self._empty.any():  # A user's own recogniser knows no emptiness.
            return 0.0, 0.0
        sought, others, empty = np.log(
            [chances[0] + 1e-30, chances[~self._empty].sum(), chances[self._empty].sum() + 1e-30]
        )
        # CLIP has no words for a taught thing, so whatever is any thing gets read.
        promise = sought - empty if self._models.steering.sought else min(others - empty - 5.8, 0)
        return float(promise), float(others - empty)
