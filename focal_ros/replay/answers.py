"""Answers on a bag: for the thing at each keyframe's centre, or for one point from many frames."""

import dataclasses
import math
from collections.abc import Callable

import numpy as np

from focal_ros.errors import DataError
from focal_ros.geometry.poses import transform
from focal_ros.geometry.robot import Frame
from focal_ros.recordings.bags import Bag
from focal_ros.recordings.poses import CameraTrack
from focal_ros.replay.pictures import jpeg, thumbnail
from focal_ros.replay.posing import Poser
from focal_ros.replay.reading import BagFrame
from focal_ros.replay.scoring import ScoredFrame
from focal_ros.replay.settings import ReplayConfig
from focal_ros.replay.things import SeenThing, Things
from focal_ros.search.identifier import Identifier
from focal_ros.search.identify import Identify
from focal_ros.search.loop import centre_of
from focal_ros.search.sighting import crop
from focal_ros.search.types import Outcome, Verdict

_PERIOD_S = 0.25
"""Frames that are closer in time than this say the same of a target."""


class Answers:
    """Follows one bag's scored frames, and adds what it finds to `things`.

    The answering model reads only a few frames, and never one that shows nothing.
    """

    def __init__(
        self,
        bag: Bag,
        topic: str,
        config: ReplayConfig,
        identifier: Identifier,
        decode: Callable[[BagFrame], np.ndarray],
        things: Things,
    ) -> None:
        self._things = things
        self._identifier, self._decode, self._target = identifier, decode, config.target
        self._poser: Poser | None = None
        self._task = config.target and self._identify(np.array(config.target))
        self._looked_s, self._problem, self._faulty = -math.inf, "", 0
        self._shown_s: dict[float, float] = {}
        """For the stamp of each frame that shows the target, when it was recorded."""

        try:
            self._poser = Poser(bag, topic, config)
        except DataError as error:
            if config.wants_positions:
                raise
            self._problem = str(error)
        self.depth_topic = self._poser.depth_topic if self._poser else ""
        self.track: CameraTrack | None = self._poser.track if self._poser else None

    def add(self, scored: ScoredFrame) -> ScoredFrame:
        """Return the frame, with its answer if it is a keyframe and there is no target."""
        shot = scored.frame
        if scored.fault:
            self._faulty += 1
        elif self._task:
            if scored.keyframe or abs(shot.stamp_s - self._looked_s) >= _PERIOD_S:
                self._look(self._task, shot)
        elif scored.keyframe:
            return dataclasses.replace(scored, answer=self._at_centre(shot))
        return scored

    def finish(self) -> Verdict | None:
        """Return the answer for any target; raise if the camera worked and never showed it."""
        if not self._task:
            return None
        if not self._shown_s:
            assert self._poser
            if self._faulty:  # The report is what explains it.
                return Verdict()
            where = f"{self._target} in {self._poser.track.world_frame}"
            raise DataError(f"No frame shows the target {where}. {self._problem or 'Check it.'}")
        verdict, best, times_s = (
            self._verdict(self._task),
            self._task.best(),
            self._shown_s.values(),
        )
        self._note(verdict, best.crop, self._shown_s[best.stamp_s], min(times_s), max(times_s))
        return verdict

    def facts(self, answer: Verdict | None) -> dict[str, object]:
        """Return its part of `summary.json`, given what `finish` returned."""
        return {
            "answer_model": self._identifier.config.answer_model,
            "world_frame": self._poser and self._poser.track.world_frame,
            "position_problem": self._problem,
            "target": self._target,
            "target_frames": len(self._shown_s),
            "answer": answer and answer.summary(),
            "message": answer and answer.line(),
        }

    def _look(self, task: Identify, shot: BagFrame) -> None:
        self._looked_s = shot.stamp_s
        if frame := self._posed(shot, self._decode(shot)):
            optical = transform(np.linalg.inv(frame.stance.T_world_optical), task.target)
            if frame.camera.pixels(optical)[2]:
                task.observe(frame, at_rest=True)
                self._shown_s[frame.stamp_s] = shot.time_s

    def _at_centre(self, shot: BagFrame) -> Verdict:
        frame = self._posed(shot, rgb := self._decode(shot))
        if frame and frame.depth_m is not None:
            task = self._identify(centre_of(frame, self._identifier.config))
            task.observe(frame, at_rest=True)
            verdict, picture = self._verdict(task), task.best().crop
        else:
            height, width = rgb.shape[:2]
            picture = crop(rgb, (width / 2, height / 2, Identify.fill * min(height, width)))
            verdict = self._identifier(picture)
        self._note(verdict, picture, shot.time_s, shot.time_s, shot.time_s)
        return verdict

    def _note(
        self, verdict: Verdict, picture: np.ndarray, time_s: float, first_s: float, last_s: float
    ) -> None:
        if not verdict.label:
            return
        seen = SeenThing(
            verdict.label,
            verdict.confidence,
            verdict.position,
            verdict.size,
            self.track.world_frame if self.track else "",
            jpeg(thumbnail(picture)),
            time_s,
            first_s,
            last_s,
        )
        if verdict.outcome is Outcome.FOUND:
            self._things.add(seen)
        else:
            self._things.add_guess(seen)

    def _posed(self, shot: BagFrame, rgb: np.ndarray) -> Frame | None:
        try:
            return self._poser.frame(shot, rgb) if self._poser else None
        except DataError as error:
            self._problem = self._problem or str(error)
            return None

    def _identify(self, target: np.ndarray) -> Identify:
        return Identify(self._identifier.models.restarted(), self._identifier.config, target)

    def _verdict(self, task: Identify) -> Verdict:
        return Verdict.of(task.answer(), self._identifier.config.unsure_confidence)
