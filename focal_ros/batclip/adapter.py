"""`Adapter`: adapts CLIP to a stream, with one state for each condition."""

import dataclasses
import os
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from focal_ros.batclip.condition import STEP_FRAMES, ConditionState
from focal_ros.batclip.memory import ClassMeans
from focal_ros.batclip.settings import BatclipConfig
from focal_ros.corruption_names import CLEAN
from focal_ros.runtime.stored import FileFormat
from focal_ros.scoring.scorer import ViewScorer, Vocabulary

if TYPE_CHECKING:
    from focal_ros.batclip.learner import Learner

FORMAT = FileFormat(
    "batclip", 1, "BATCLIP state", "Save one from the focal node or `focal replay`."
)
_PUBLISH_EVERY, _FIRST_WAIT = 8, 16


@dataclasses.dataclass(frozen=True)
class Snapshot:
    """The adaptation at one moment. It never changes, so energies under one are comparable."""

    source: Vocabulary
    by_condition: Mapping[str, tuple[np.ndarray, Vocabulary]]

    def apply(
        self, condition: str, norms: np.ndarray, vocabulary: Vocabulary
    ) -> tuple[np.ndarray, Vocabulary]:
        """Return the adapted set and prompts. Other prompts than the stream's stay as they are."""
        if condition not in self.by_condition:
            return norms, vocabulary
        change, adapted = self.by_condition[condition]
        return norms + change, adapted if vocabulary is self.source else vocabulary


class Adapter:
    """Score under `snapshot`, tell `observe` of each frame, and call `learn` from one thread."""

    def __init__(self, scorer: ViewScorer, config: BatclipConfig | None = None) -> None:
        self._scorer, self._config = scorer, config or BatclipConfig(batclip=True)
        self._lock, self._random = threading.RLock(), np.random.default_rng(0)
        self._learner: Learner | None = None
        self._due: tuple[str, np.ndarray] | None = None
        self.frozen, self.rollbacks, self._condition = not self._config.batclip, 0, CLEAN
        self.reset()
        if self._config.batclip_state:
            self.load(Path(self._config.batclip_state).expanduser())

    def reset(self) -> None:
        """Forget everything."""
        self._replace({}, self._scorer.vocabulary)

    def observe(
        self,
        pixels: np.ndarray,
        embedding: np.ndarray,
        label: int,
        condition: str,
        norms: np.ndarray,
    ) -> None:
        """Take note of a scored frame. `norms` is the condition's set before adaptation."""
        with self._lock:
            if self.frozen:
                return
            if self._scorer.vocabulary is not self.snapshot.source:
                # New prompts keep the encoder's adaptation, and start their classes afresh.
                self._replace(
                    {n: self._fresh(c.change) for n, c in self._conditions.items()},
                    self._scorer.vocabulary,
                )
                return
            if condition not in self._conditions:
                self._conditions[condition] = self._fresh()
            state, self._condition = self._conditions[condition], condition
            if not (np.isfinite(embedding).all() and state.novelty.admits(pixels)):
                return
            state.add(pixels, embedding, label)
            if state.waiting % _PUBLISH_EVERY == 0:
                self._publish(condition)
            if self._ready(state) or state.suspect:
                self._due = (condition, norms)

    def learn(self) -> None:
        """Take a step or check for collapse, if either is due. Scoring does not wait for it."""
        with self._lock:
            due, self._due = self._due, None
            if not due or self.frozen:
                return
            (name, norms), source = due, self.snapshot.source.vectors
            state = self._conditions[name]
            if not (self._ready(state) or state.suspect):  # It fell due during the last step.
                return
            ready, texts = self._ready(state), state.texts(source)
            pixels, filed = state.frames.sample(STEP_FRAMES, self._random)
        learner = self.prepare()
        gradient = learner.gradient(
            pixels, norms + state.change, lambda found: state.pull(found, filed, texts, source)
        )
        with self._lock:
            if self._conditions.get(name) is state and not self.frozen:
                if ready:
                    state.learn(gradient)
                if state.collapsed:
                    self._conditions[name], self.rollbacks = self._fresh(), self.rollbacks + 1
                self._publish(name)

    def learn_until(self, stopping: threading.Event) -> None:
        """Learn on this thread, on one core and at the lowest priority."""
        from focal_ros.runtime.threads import torch_threads

        os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 19)
        with torch_threads(1):
            while not stopping.wait(0.05):
                self.learn()

    def prepare(self) -> "Learner":
        """Load torch and the second encoder, which the first step does otherwise."""
        if self._learner is None:
            from focal_ros.batclip.learner import Learner

            network = self._scorer.encoder.network
            self._learner = Learner(network.load(), network.device)
        return self._learner

    def status(self) -> dict[str, object]:
        """Describe the state, for diagnostics."""
        with self._lock:
            state = self._conditions.get(self._condition) or self._fresh()
            doing = (
                "frozen"
                if self.frozen
                else "adapting"
                if state.can_learn
                else "waiting for variety"
            )
            values = {
                "state": doing,
                "condition": self._condition,
                "conditions": len(self._conditions),
            }
            values.update(steps=state.steps, frames=len(state.frames), rollbacks=self.rollbacks)
        return {f"batclip_{name}": value for name, value in values.items()}

    def save(self, path: Path) -> None:
        """Write each condition's change and class means. No frame is in the file."""
        FORMAT.check_target(path)
        with self._lock:
            names, labels = list(self._conditions), self.snapshot.source.labels
            sections = {
                str(index): {
                    "change": each.change,
                    "steps": np.array(each.steps),
                    "means": each.classes.means.copy(),
                    "counts": each.classes.counts.copy(),
                }
                for index, each in enumerate(self._conditions.values())
            }
        card = self._scorer.encoder.network.card
        description = {"model": card.name, "fingerprint": card.fingerprint}
        FORMAT.save(path, {**description, "conditions": names, "labels": labels}, sections)

    def load(self, path: Path) -> None:
        """Replace the state by a saved one. Its class means hold only for the same prompts."""
        card = self._scorer.encoder.network.card
        vocabulary = self._scorer.vocabulary
        conditions = {}
        with FORMAT.open(path) as (description, sections):
            FORMAT.check_model(path, description, card)
            for index, name in enumerate(description["conditions"]):
                stored = {key: np.array(each) for key, each in sections[str(index)].items()}
                state = conditions[name] = self._fresh()
                state.change[:], state.steps = stored["change"], int(stored["steps"].item())
                if tuple(description["labels"]) == vocabulary.labels:
                    state.classes.means[:] = stored["means"]
                    state.classes.counts[:] = stored["counts"]
                if not all(np.isfinite(each).all() for each in stored.values()):
                    raise ValueError("its values are not finite")
        self._replace(conditions, vocabulary)

    def _ready(self, state: ConditionState) -> bool:
        soon = _FIRST_WAIT << min(state.steps, 16)
        return state.waiting >= min(soon, self._config.batclip_every) and state.can_learn

    def _fresh(self, change: np.ndarray | None = None) -> ConditionState:
        change = np.zeros_like(self._scorer.encoder.network.own_norms) if change is None else change
        return ConditionState(change, ClassMeans.empty(*self._scorer.vocabulary.vectors.shape))

    def _replace(self, conditions: dict[str, ConditionState], source: Vocabulary) -> None:
        with self._lock:
            self._conditions, self._due = conditions, None
            self.snapshot = Snapshot(
                source, {n: _adapted(c, source) for n, c in conditions.items()}
            )

    def _publish(self, name: str) -> None:
        source, before = self.snapshot.source, self.snapshot.by_condition
        self.snapshot = Snapshot(source, {**before, name: _adapted(self._conditions[name], source)})


def _adapted(state: ConditionState, source: Vocabulary) -> tuple[np.ndarray, Vocabulary]:
    return state.change, Vocabulary(source.labels, state.texts(source.vectors))
