"""Gives each frame of a stream what the `focal` and `frost` nodes would, in batches."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from focal_ros.batclip.settings import BatclipConfig
from focal_ros.corruption_names import CLEAN
from focal_ros.errors import DataError
from focal_ros.frost.classifier import Frost, Recognition, recognise, run_with_sets
from focal_ros.frost.codebook import Diagnosis
from focal_ros.frost.hysteresis import HOLD_FRAMES, Hysteresis
from focal_ros.frost.repair import NormSetChooser, reported_name
from focal_ros.recordings.images import decode_rgb
from focal_ros.replay.keyframes import Keyframes
from focal_ros.replay.reading import Shot
from focal_ros.replay.settings import ReplayConfig
from focal_ros.runtime.device import cores
from focal_ros.scoring.scorer import ScorerConfig, ViewScorer
from focal_ros.search.recognisers import clip_recogniser
from focal_ros.search.settings import SearchConfig

BATCH = 16
_TOP_LABELS = 5
_JUMP_S = 0.5


@dataclasses.dataclass(frozen=True)
class Verdict:
    """`score` holds the fields of a `ViewScore`."""

    shot: Shot
    score: dict[str, Any]
    diagnosis: Diagnosis | None
    recognition: Recognition | None
    keyframe: bool | None
    """None if the encoder has no trajectory head."""


@dataclasses.dataclass(frozen=True)
class _Input:
    """A frame at one network's size, and what that network's codebook makes of it."""

    pixels: np.ndarray
    seen: Diagnosis | None


class Judge:
    """Holds the models. One stream at a time may go through it."""

    def __init__(
        self, config: ReplayConfig, scorer: ScorerConfig, batclip: BatclipConfig | None = None
    ) -> None:
        search = SearchConfig(
            frost=config.frost,
            clip_codebook=config.clip_codebook,
            trajectory_head=config.trajectory_head,
        )
        self._encoding, self._keyframe_deg = config.encoding, config.keyframe_deg
        self.clip = clip_recogniser(ViewScorer(scorer), search, batclip, embed=True)
        self.adapter = self.clip.adapter
        runtime = {"device": scorer.device, "threads": scorer.threads}
        self.frost = (
            Frost(model=config.classifier, codebook=config.codebook, **runtime)  # type: ignore[arg-type]
            if config.frost
            else None
        )
        self._stages = [
            (self.clip.scorer.encoder.network, self.clip.repair and self.clip.repair.codebook),
            *([(self.frost.network, self.frost.codebook)] if self.frost else []),
        ]

    def verdicts(self, shots: Iterable[Shot]) -> Iterator[Verdict | DataError]:
        """Yield a verdict for each frame, in order, or the reason that it has none."""
        self._stamp_s, shots = math.inf, iter(shots)
        self._keys = self.clip.pose_head and Keyframes(self.clip.pose_head, self._keyframe_deg)
        with ThreadPoolExecutor(cores(), "decode") as pool:

            def submit() -> list[tuple[Shot, Future[list[_Input]]]]:
                batch = itertools.islice(shots, BATCH)
                return [(shot, pool.submit(self._prepare, shot)) for shot in batch]

            coming = submit()
            while coming:
                ready = []
                for shot, future in coming:
                    try:
                        ready.append((shot, future.result()))
                    except DataError as error:
                        yield error
                coming = submit()  # It is decoded while the networks run.
                yield from self._judge(ready) if ready else ()

    def rgb(self, shot: Shot) -> np.ndarray:
        """Decode a frame."""
        return decode_rgb(shot.message, self._encoding)

    def _prepare(self, shot: Shot) -> list[_Input]:
        rgb = self.rgb(shot)
        sized = [(network.pixels([rgb])[0], codebook) for network, codebook in self._stages]
        return [_Input(pixels, book.diagnose(pixels) if book else None) for pixels, book in sized]

    def _judge(self, batch: list[tuple[Shot, list[_Input]]]) -> Iterator[Verdict]:
        steady, sets, quality = zip(*itertools.starmap(self._choose_sets, batch), strict=True)
        pixels = [
            np.stack([each.pixels for each in stage])
            for stage in zip(*(b[1] for b in batch), strict=True)
        ]
        similarity, embeddings = self.clip.encode(pixels[0], sets)
        if self.adapter:
            self.adapter.learn()
        answers: list[Recognition | None] = [None] * len(batch)
        if frost := self.frost:
            names = [each.norm_set for each in steady]
            logits = run_with_sets(frost.network, frost.codebook, pixels[1], names)
            answers = [recognise(row, frost.network.card.labels)[0] for row in logits]
        for row, (shot, _) in enumerate(batch):
            scores = self.clip.read(similarity[row : row + 1])
            scores = dataclasses.replace(scores, norm_set=sets[row], quality=quality[row])
            key = (
                self._keys.admits(embeddings[row])
                if self._keys and embeddings is not None
                else None
            )
            yield Verdict(
                shot, scores.summary(self.clip.labels, _TOP_LABELS), steady[row], answers[row], key
            )

    def _choose_sets(self, shot: Shot, inputs: list[_Input]) -> tuple[Diagnosis | None, str, float]:
        if shot.stamp_s < self._stamp_s - _JUMP_S:
            self._hysteresis = Hysteresis(HOLD_FRAMES)
            self._repair = self.clip.repair and NormSetChooser(self.clip.repair.codebook)
        self._stamp_s, seen = shot.stamp_s, inputs[-1].seen
        steady = self._hysteresis.update(seen) if self.frost and seen else None
        if not (self._repair and inputs[0].seen):
            return steady, CLEAN, 1.0
        return steady, *self._repair.decide(
            inputs[0].seen, reported_name(steady) if steady else None
        )
