"""Gives each frame of a stream what the `focal` and `frost` nodes would, in batches."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait

import numpy as np

from focal_ros.batclip.settings import BatclipConfig
from focal_ros.corruption_names import FAULTS
from focal_ros.errors import DataError
from focal_ros.frost.classifier import Frost, Recognition, recognise, run_blended
from focal_ros.frost.codebook import UNDEGRADED, Diagnosis
from focal_ros.frost.hysteresis import HOLD_FRAMES, Hysteresis
from focal_ros.frost.repair import reported_name
from focal_ros.frost.settings import FrostConfig
from focal_ros.recognition.encoder import Encoded
from focal_ros.recognition.steering import ClipSteering, ScoreFields
from focal_ros.recordings.images import decode_rgb
from focal_ros.replay.health import FrameHealth
from focal_ros.replay.keyframes import Keyframes
from focal_ros.replay.pictures import thumbnail
from focal_ros.replay.reading import BagFrame
from focal_ros.replay.settings import ReplayConfig
from focal_ros.runtime.device import cores
from focal_ros.scoring.scorer import ScorerConfig, ViewScorer
from focal_ros.search.identifier import SETTINGS, Identifier
from focal_ros.search.types import Verdict

BATCH = 16
_TOP_LABELS = 5
_JUMP_S = 0.5


@dataclasses.dataclass(frozen=True)
class ScoredFrame:
    """A frame, with what each node would publish for it."""

    frame: BagFrame
    score: ScoreFields
    diagnosis: Diagnosis | None
    """The frame's own. Only its repair, `norm_set` and `blend`, is held steady across frames."""

    recognition: Recognition | None
    keyframe: bool | None
    """None if the encoder has no trajectory head."""

    thumbnail: np.ndarray
    answer: Verdict | None = None

    @property
    def corruption(self) -> str:
        """The name of its diagnosis; empty if it has none."""
        return self.diagnosis.corruption if self.diagnosis else ""

    @property
    def fault(self) -> str:
        """One of `FAULTS` if it shows nothing, and otherwise empty."""
        return self.corruption if self.corruption in FAULTS else ""


@dataclasses.dataclass(frozen=True)
class Undecoded:
    """A frame that has no picture."""

    frame: BagFrame
    reason: str


@dataclasses.dataclass(frozen=True)
class _Input:
    """A frame at one network's size, and what that network's codebook makes of it."""

    pixels: np.ndarray
    seen: Diagnosis | None


@dataclasses.dataclass(frozen=True)
class _Prepared:
    """A decoded frame, with an input for each network."""

    frame: BagFrame
    inputs: list[_Input]
    fault: Diagnosis | None
    thumbnail: np.ndarray


class FrameScorer:
    """Holds the models. One stream at a time may go through it."""

    def __init__(
        self, config: ReplayConfig, scorer: ScorerConfig, batclip: BatclipConfig | None = None
    ) -> None:
        self._encoding, self._keyframe_deg = config.encoding, config.keyframe_deg
        answering = {name: value for name, value in vars(config).items() if name in SETTINGS}
        self.identifier = Identifier(**vars(scorer), **answering) if config.answers else None
        self.clip = ClipSteering.of(
            ViewScorer(scorer), config.frost, config.clip_codebook, batclip, config.trajectory_head
        )
        self.encoder = encoder = self.clip.encoder
        self._stages = [(encoder.network, encoder.chooser and encoder.chooser.codebook)]
        self.frost: Frost | None = None
        if config.frost:
            runtime = FrostConfig(device=scorer.device, threads=scorer.threads)
            self.frost = Frost(runtime, model=config.classifier, codebook=config.codebook)
            self._stages.append((self.frost.network, self.frost.codebook))

    def score(self, frames: Iterable[BagFrame]) -> Iterator[ScoredFrame | Undecoded]:
        """Yield each frame with its scores, in order, or the reason that it has none."""
        self._stamp_s, frames = math.inf, iter(frames)
        head = self.encoder.pose_head
        self._keys = head and Keyframes(head, self._keyframe_deg)
        self._health = FrameHealth()
        with ThreadPoolExecutor(cores(), "decode") as pool:

            def submit() -> list[tuple[BagFrame, Future[_Prepared]]]:
                batch: list[tuple[BagFrame, Future[_Prepared]]] = []
                for frame in itertools.islice(frames, BATCH):
                    earlier = [future for _, future in batch]
                    batch.append((frame, pool.submit(self._prepare, frame, earlier)))
                return batch

            coming = submit()
            while coming:
                ready = []
                for frame, future in coming:
                    try:
                        ready.append(future.result())
                    except DataError as error:
                        yield Undecoded(frame, str(error))
                coming = submit()  # It is decoded while the networks run.
                yield from self._score_batch(ready) if ready else ()

    def rgb(self, frame: BagFrame) -> np.ndarray:
        """Decode a frame."""
        return decode_rgb(frame.message, self._encoding)

    def _prepare(self, frame: BagFrame, earlier: list[Future[_Prepared]]) -> _Prepared:
        rgb = self.rgb(frame)
        sized = [(network.pixels([rgb])[0], codebook) for network, codebook in self._stages]
        inputs = [_Input(pixels, book.diagnose(pixels) if book else None) for pixels, book in sized]
        wait(earlier)  # A frozen picture shows only in order.
        fault = self._health.check(frame, rgb)
        return _Prepared(
            frame, inputs, Diagnosis.of_fault(fault) if fault else None, thumbnail(rgb)
        )

    def _score_batch(self, batch: list[_Prepared]) -> Iterator[ScoredFrame]:
        steady, conditions = zip(*map(self._choose_sets, batch), strict=True)
        inputs = [each.inputs for each in batch]
        pixels = [np.stack([each.pixels for each in stage]) for stage in zip(*inputs, strict=True)]
        encoded = self._encode(pixels[0], conditions, [bool(each.fault) for each in batch])
        if self.encoder.adapter:
            self.encoder.adapter.learn()
        answers: list[Recognition | None] = [None] * len(batch)
        if frost := self.frost:
            logits = run_blended(frost.network, frost.codebook, pixels[1], steady)
            answers = [recognise(row, frost.network.card.labels)[0] for row in logits]
        for row, score in enumerate(map(self.clip.read, pixels[0], encoded)):
            posed, fields = score.pose_embedding, score.summary(self.clip.labels, _TOP_LABELS)
            it, key, own = batch[row], None, batch[row].fault
            if self._keys and posed is not None:
                key = not it.fault and self._keys.admits(posed)
            if not own and steady[row] and (seen := it.inputs[-1].seen):
                own = dataclasses.replace(
                    seen, norm_set=steady[row].norm_set, blend=steady[row].blend
                )
            answer = None if it.fault else answers[row]
            yield ScoredFrame(it.frame, fields, own, answer, key, it.thumbnail)

    def _encode(
        self, pixels: np.ndarray, conditions: Sequence[Diagnosis], faulty: list[bool]
    ) -> list[Encoded]:
        """BATCLIP learns nothing from a picture that shows nothing."""
        encoded: dict[int, Encoded] = {}
        for fault, encoder in ((False, self.encoder), (True, self.encoder.pinned())):
            if rows := [row for row, each in enumerate(faulty) if each == fault]:
                chosen = [conditions[row] for row in rows]
                found = encoder.encode_under(pixels[rows], chosen, self.clip.catalogue)
                encoded.update(zip(rows, found, strict=True))
        return [encoded[row] for row in range(len(pixels))]

    def _choose_sets(self, prepared: _Prepared) -> tuple[Diagnosis | None, Diagnosis]:
        frame, inputs, fault = prepared.frame, prepared.inputs, prepared.fault
        if frame.stamp_s < self._stamp_s - _JUMP_S:
            self._hysteresis, self.encoder = Hysteresis(HOLD_FRAMES), self.encoder.restarted()
        self._stamp_s, seen = frame.stamp_s, inputs[-1].seen
        if fault:
            return fault, fault
        steady = self._hysteresis.update(seen) if self.frost and seen else None
        if not (self.encoder.chooser and inputs[0].seen):
            return steady, UNDEGRADED
        reported = reported_name(steady) if steady else None
        return steady, self.encoder.chooser.decide(inputs[0].seen, reported)
