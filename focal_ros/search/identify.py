"""Names the thing at a point, by viewing it from the sides that promise most."""

import dataclasses

import numpy as np

from focal_ros.geometry.poses import bearing
from focal_ros.geometry.robot import Frame, Point
from focal_ros.recognition.namer import Naming
from focal_ros.recognition.steering import Score
from focal_ros.search.belief import expected_share, likeness, predict
from focal_ros.search.evidence import Evidence, places
from focal_ros.search.glare import Glare
from focal_ros.search.imagination import Imagination
from focal_ros.search.lookalikes import tie_break
from focal_ros.search.models import Models
from focal_ros.search.monocular import Monocular
from focal_ros.search.occluders import Occluders
from focal_ros.search.placing import Placing
from focal_ros.search.settings import SearchConfig
from focal_ros.search.sighting import ZOOM, Sighting, sight, upright_crop
from focal_ros.search.space import Options, Space, reachable
from focal_ros.search.task import Ranking
from focal_ros.search.types import Answer, Outcome, View

_DEFAULT_RADIUS_M, _SMALLEST_RADIUS_M = 0.15, 0.04
_ENOUGH_PX = 130
"""Below this size in the image, a thing loses detail that CLIP needs."""

_WHOLE = 0.85
"""The visibility at which a thing counts as seen whole."""

_FARTHEST_M = 2.0
_HALF_TURN_SHARE = 0.4
"""Things look alike from opposite sides, so a view says this much about its opposite."""

_NEW_PLACE = 0.35
"""A frame on the way is scored once it is this far, in `places`, from the last."""

_LEGIBLE_PX = 16
"""A thing that is smaller in the image cannot be named."""

_HUNCH = 0.7
"""The robot stops on its way to have a view read once CLIP is this sure of something new."""

_SIDES_FOR_A_NO = 3
_AIR_IS_EMPTY = 0.95
"""Depth also looks through glass."""

_CLEARLY_BETTER = 1.0
_SAME_VIEW = 0.8

_OUTLINE_ZOOMS = (ZOOM, 1.7 * ZOOM)
"""Colour may outline only a part of the thing, so at rest a wider crop is tried too."""

_UNSEEN, _MOST_UNCHECKED = 0.5, 4


class Identify:
    """The `Task` for a target point."""

    fill = 0.6
    """The share of the image's height that the thing should fill."""

    aside = 0.22
    """The share of the image's width by which the thing may be put off its middle."""

    def __init__(
        self,
        models: Models,
        config: SearchConfig,
        target: np.ndarray,
        imagination: Imagination | None = None,
        radius_m: float = _DEFAULT_RADIUS_M,
        ranged: bool = True,
    ) -> None:
        """Unless it is `ranged`, the target's distance from the first frame is a guess."""
        head = models.encoder.pose_head if models.encoder and config.distinct_views else None
        self.evidence, self.target = Evidence(models.namer, head), np.array(target, float)
        self._models, self._config = models, config
        self._radius_m, self._measured = radius_m, False
        self._occluders, self._imagination = Occluders(self.target), imagination
        self._imagined, self._imagined_version = Evidence(models.namer), -1
        self._stops: list[np.ndarray] = []
        self._visibility, self._may_aim, self._aims = 0.0, True, 0
        self.placing, self._hunches, self._halt = Placing(), set[int](), False
        self._monocular, self._has_depth, self._glare = Monocular(ranged), False, Glare()
        self._astray = False
        """Whether the move under way was chosen for a range that has proved wrong."""

        self._unchecked: list[tuple[Frame, View]] = []
        """Views without depth that were taken on trust, for want of a second place."""

        self.frame: Frame | None = None
        """The last frame that was scored, which is where the next move starts."""

        self.sighting: Sighting
        """Where the target was in that frame."""

    def observe(self, frame: Frame, at_rest: bool) -> View | None:
        """See `Task`."""
        eye, depth_m = frame.stance.eye, frame.depth_m
        self._has_depth |= depth_m is not None and bool(np.isfinite(depth_m[::4, ::4]).any())
        if not self._has_depth:
            frame = dataclasses.replace(frame, depth_m=None)
            self._range_by_parallax(frame)
        if not at_rest and self.frame:
            before, now = places(np.array([self.frame.stance.eye, eye]), self.target)
            if np.linalg.norm(now - before) < _NEW_PLACE:
                return None
        find = sight if self._has_depth else self._monocular.sight
        seen = find(frame, self.target, self._radius_m)
        # A named thing may be only part of what depth joins together, so its middle is tried too.
        zooms: tuple[float, ...] = (ZOOM, ZOOM / 2) if self._models.steering.sought else (ZOOM,)
        if not self._has_depth:
            zooms = _OUTLINE_ZOOMS[: 1 + at_rest] if seen.outlined else (ZOOM, ZOOM / 2)
            zooms = zooms[: 1 if seen.visibility < _UNSEEN else None]
        view = self.note(frame, at_rest, seen, [upright_crop(frame, seen.box, it) for it in zooms])
        if not self._has_depth:
            self._follow(frame, view)
        return view

    def note(self, frame: Frame, at_rest: bool, seen: Sighting, crops: list[np.ndarray]) -> View:
        """Take a sighting of the target as evidence, by the best of its crops."""
        self.frame, self.sighting = frame, seen
        self._has_depth |= frame.depth_m is not None
        self._astray &= not at_rest
        self._occluders.add(seen.others)
        if self._config.remedies:
            self._glare.add(frame)
        if at_rest and seen.visibility:
            self._stops.append(frame.stance.eye)
            if self._imagination:
                self._imagination.learn(frame, seen, self.target)
        if seen.centre is None or not self._is_other(seen):
            self.placing.add(seen, self.target)
        self._track(seen)
        score = min(self._models.rate(crops, frame.rgb), key=lambda each: each.energy)
        view = self._view(score, frame, seen)
        self._visibility = max(self._visibility, _clearness(seen))
        self.evidence.add(view)
        hunch = self.evidence.hunch()
        new = hunch.max() > _HUNCH and int(hunch.argmax()) not in self._hunches
        # A slow model would hold up the move's renewals, so it reads only at rest.
        reads = at_rest or not self._models.namer.slow
        self._halt = not reads and new and self._visibility >= _WHOLE
        if reads:
            self._hunches.update([int(hunch.argmax())] * bool(new))
            self.evidence.read(self.placing.solid)
        return view

    def answer(self, may_say_no: bool = True) -> Answer:
        """See `Task`. A target that was never seen whole limits the confidence."""
        naming, seen = self.evidence.naming, min(self._visibility / _WHOLE, 1)
        air = _AIR_IS_EMPTY * self.placing.in_mid_air
        may_say_no &= not (self._monocular.outlined and naming.nothing > naming.other)
        return decide(naming, self._config, seen, air, self.place(), may_say_no)

    def place(self) -> tuple[Point | None, Point | None]:
        """Return the middle and the size. Parallax gives no size."""
        position = None if self._has_depth else self._monocular.position()
        return (position, None) if position else self.placing.place()

    @property
    def wants_parallax(self) -> bool:
        """Whether it has yet to move in order to place the thing, and to see past what hides it."""
        tried = len(self._stops) >= _SIDES_FOR_A_NO
        return not (self._has_depth or tried or self._monocular.position())

    def done(self) -> bool:
        """See `Task`. A no needs several sides, since the telling one may be turned away."""
        answer = self.answer()
        sides = not answer.no or self.evidence.views_read >= _SIDES_FOR_A_NO
        sure = answer.confidence >= self._config.sure_confidence and not self.wants_parallax
        return self._halt or self._astray or (sides and sure)

    def best(self) -> View:
        """See `Task`."""
        return self.evidence.best()

    def worth_returning(self, present: View) -> bool:
        """See `Task`."""
        return self.evidence.support(self.best()) - self.evidence.support(present) > _CLEARLY_BETTER

    def options(self, space: Space) -> Options:
        """Return the reachable views from all sides."""
        assert self.frame
        camera = self.frame.camera
        distance_m = 2 * self._radius_m * camera.fy / (self.fill * camera.height)
        return space.around(self.target, min(distance_m, _FARTHEST_M))

    def rank(self, space: Space) -> Ranking:
        """See `Task`. If the target is off centre, turning to it comes before any driving."""
        assert self.frame
        stance, log_weights = self.frame.stance, self.evidence.log_weights
        to_target, aim = self.target - stance.eye, reachable(space, stance.eye[None], self.target)
        off_centre = stance.forward @ to_target < 0.98 * np.linalg.norm(to_target)
        may_aim, self._may_aim = self._may_aim, False
        if may_aim and off_centre and self._visibility < _WHOLE and len(aim):
            return Ranking(aim, np.array([self.best().energy]), np.ones(1))

        options, unit = self.options(space), self._models.steering.energy_unit
        known, new = places(self.evidence.eyes, self.target), places(options.eyes, self.target)
        # Only the energy is modelled; a poor sight of the target says little about its side.
        values = np.array([-view.energy / unit for view in self.evidence.views])
        noise = 0.1 + (values - log_weights) / 2
        among, towards = _correlation(known, known), _correlation(new, known)
        mean, variance = predict(among, towards, values, noise)
        energy, mean = -mean * unit, mean + self._prior(options.eyes)
        visited = np.vstack([known, places(np.array([stance.eye, *self._stops]), self.target)])
        changes = self.evidence.changeability()
        novelty = 1 - likeness(changes * new, changes * visited).max(1) ** 2
        share = expected_share(mean, variance, log_weights)
        if len(options) and (imagined := self._imagine(options)).views:
            alike = likeness(new, places(imagined.eyes, self.target))
            shown, nearest = alike.max(1) > _SAME_VIEW, alike.argmax(1)
            mean[shown] = imagined.log_weights[nearest[shown]]
            energy[shown] = [imagined.views[index].energy for index in nearest[shown]]
            # A share levels off, which suits guesses. Views that were seen are worth their odds.
            odds = np.exp(mean - mean.max())
            share = share.max() * odds / ((odds * novelty).max() + 1e-12)
        doubt, tie = 1 - self.answer(may_say_no=False).confidence, self.tie_break(options.eyes)
        gain = share * novelty * doubt if tie is None else tie * self.clearness(options.eyes)
        if self.wants_parallax:
            gain = np.maximum(gain, novelty * self.clearness(options.eyes) / 2)
        return Ranking(self._aimed_aside(options), energy, gain / options.seconds)

    def tie_break(self, eyes: np.ndarray) -> np.ndarray | None:
        """See `lookalikes.tie_break`."""
        evidence, reader = self.evidence, self._models.namer.reader
        return tie_break(evidence.naming, reader, evidence.read_views, eyes, self.target)

    def clearness(self, eyes: np.ndarray) -> np.ndarray:
        """Return how well the thing should show from each of `eyes`; 1 from the best."""
        prior = self._prior(eyes)
        return np.asarray(np.exp(prior - prior.max(initial=-np.inf)))

    def _aimed_aside(self, options: Options) -> Options:
        """Once a move has not sufficed, put the thing to the left and right in turn.

        A smudge in the middle of the lens would otherwise spoil every view.
        """
        assert self.frame
        moved = len(self._stops) > 1 and np.ptp(self._stops, axis=0).max() > 0.05
        if not (self._config.remedies and moved and len(options)):
            return options
        camera = self.frame.camera
        room_px = (camera.width / 2 - self._size_px(options.eyes)).clip(
            0, self.aside * camera.width
        )
        left = np.cross((0, 0, 1), options.gazes - options.eyes)
        aside = left * room_px[:, None] / camera.fx * (-1) ** self._aims
        self._aims += 1
        return dataclasses.replace(options, gazes=options.gazes + aside)

    def _range_by_parallax(self, frame: Frame) -> None:
        """Take in a frame without depth, and judge again what was taken on trust."""
        monocular, was_ranged = self._monocular, self._monocular.ranged
        if (target := monocular.add(frame, self.target, self._radius_m)) is not None:
            self.target = target
            if not was_ranged:
                self._occluders, self._astray = Occluders(target), True
        if not (self._unchecked and monocular.can_check(self._unchecked[0][0], self.target)):
            return
        self._visibility = 0.0
        for earlier, view in self._unchecked:
            seen = monocular.sight(earlier, self.target, self._radius_m)
            self._occluders.add(seen.others)
            self._visibility = max(self._visibility, _clearness(seen))
            if seen.visibility < _UNSEEN:
                log_weight = view.log_weight + float(sight_log_weight(seen.visibility, _ENOUGH_PX))
                self.evidence.replace(view, dataclasses.replace(view, log_weight=log_weight))
        self._unchecked = []

    def _follow(self, frame: Frame, view: View) -> None:
        """As `_track`, for a view without depth."""
        monocular, seen = self._monocular, self.sighting
        if not monocular.ranged or seen.visibility < 1:
            return
        if not monocular.can_check(frame, self.target):
            self._unchecked = [*self._unchecked[-_MOST_UNCHECKED:], (frame, view)]
        elif seen.outlined:
            centre = monocular.centre()
            self.target = self.target if centre is None else (self.target + centre) / 2
            range_m = float(np.linalg.norm(self.target - frame.stance.eye))
            self._radius_m = (self._radius_m + 0.6 * seen.box[2] * range_m / frame.camera.fx) / 2

    def _track(self, seen: Sighting) -> None:
        """Follow the thing's measured middle, which also absorbs odometry's drift."""
        if seen.centre is None or seen.visibility < 0.7 or self._is_other(seen):
            return
        self.target = self.target + 0.6 * (seen.centre - self.target)
        self._radius_m = (self._radius_m + seen.radius_m) / 2 if self._measured else seen.radius_m
        self._measured = True

    def _is_other(self, seen: Sighting) -> bool:
        """Tell whether depth now shows something of another size there, or nothing."""
        return self._measured and not 0.4 < seen.radius_m / self._radius_m < 2.5

    def _view(self, score: Score, frame: Frame, seen: Sighting) -> View:
        log_sight = sight_log_weight(seen.visibility, seen.box[2]) - 2 * self._is_other(seen)
        return View.of(score, frame, box=seen.box, gaze=self.target, log_sight=float(log_sight))

    def _size_px(self, eyes: np.ndarray) -> np.ndarray:
        """Predict the side of the thing's box in the real camera."""
        assert self.frame
        distance_m = np.linalg.norm(eyes - self.target, axis=1)
        return np.asarray(1.6 * self._radius_m * self.frame.camera.fx / distance_m)

    def _prior(self, eyes: np.ndarray) -> np.ndarray:
        """Expect most from a clear, close view from somewhat above, that faces no glare."""
        radius_m = self._radius_m if self._measured else _SMALLEST_RADIUS_M
        visibility = 0.1 + 0.9 * self._occluders.visibility(eyes, self.target, radius_m)
        too_steep = bearing(self.target - eyes)[1] - np.radians(30)
        dazzled = self._glare.log_weight(eyes, self.target)
        return np.asarray(
            sight_log_weight(visibility, self._size_px(eyes)) - too_steep**2 + dazzled
        )

    def _imagine(self, options: Options) -> Evidence:
        """Score the options on the map, unless that is done and still holds."""
        imagination = self._imagination
        if not imagination or imagination.version == self._imagined_version:
            return self._imagined
        self._imagined, self._imagined_version = Evidence(self._models.namer), imagination.version
        if found := imagination.crops(options.eyes, self.target, self._radius_m):
            scores = self._models.steering.rate([picture for picture, _, _ in found])
            for score, (_, frame, seen) in zip(scores, found, strict=True):
                box = (0, 0, self._size_px(frame.stance.eye[None])[0])
                self._imagined.add(self._view(score, frame, dataclasses.replace(seen, box=box)))
        return self._imagined


def decide(
    naming: Naming,
    config: SearchConfig,
    seen: float = 1.0,
    air: float = 0.0,
    place: tuple[Point | None, Point | None] = (None, None),
    may_say_no: bool = True,
) -> Answer:
    """Choose a label or a no, given the chances that the target was seen, and is in mid-air."""
    named, other = (1 - air) * seen * naming.confidence, (1 - air) * seen * naming.other
    nothing = seen * (air + (1 - air) * naming.nothing)
    if not may_say_no or max(other, nothing) < max(config.unsure_confidence, 0.5):
        return Answer(naming.label, named, *place, naming.runners_up)
    if nothing > other:
        return Answer("", nothing, no=Outcome.NOTHING_THERE)
    nearest = ((naming.label, named), *naming.runners_up)[:3] if naming.label else ()
    return Answer("", other, *place, nearest, Outcome.NONE_OF_THESE)


def sight_log_weight(visibility: np.ndarray | float, size_px: np.ndarray | float) -> np.ndarray:
    """Return how much less a hidden or small sight of a thing counts."""
    return 3 * np.log(visibility + 0.01) + 1.5 * np.log(np.minimum(size_px / _ENOUGH_PX, 1))


def _clearness(seen: Sighting) -> float:
    return seen.visibility * min(seen.box[2] / _LEGIBLE_PX, 1) ** 2


def _correlation(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return likeness(a, b) + _HALF_TURN_SHARE * likeness(a, b * (-1, -1, 1, 1))
