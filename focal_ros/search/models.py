"""Loads every model that a search may need."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from focal_ros.batclip.settings import BatclipConfig
from focal_ros.canonical.canonicalizer import Canonicalizer
from focal_ros.canonical.settings import CanonicalConfig
from focal_ros.errors import ModelError, SettingError
from focal_ros.memory.recall import LEAST_CONFIDENCE, Match, Memory
from focal_ros.memory.records import Place
from focal_ros.memory.store import Store
from focal_ros.recognition.catalogue import Catalogue, everyday_things
from focal_ros.recognition.encoder import CropEncoder
from focal_ros.recognition.instances import TaughtReader
from focal_ros.recognition.namer import Namer, Reader
from focal_ros.recognition.own import OwnReader, OwnSteering
from focal_ros.recognition.settings import AnswerConfig
from focal_ros.recognition.steering import ClipSteering, Score, Steering
from focal_ros.recognition.taught import Taught
from focal_ros.recognition.zero_shot import ZeroShot
from focal_ros.runtime.device import Device, RuntimeConfig
from focal_ros.scoring.encoder import Encoder
from focal_ros.scoring.scorer import ScorerConfig, ViewScorer
from focal_ros.search.imagination import load_map
from focal_ros.search.settings import SearchConfig
from focal_ros.search.types import Goal
from focal_ros.slots.settings import SlotsConfig
from focal_ros.splats.render import Renderer

Segment = Callable[[np.ndarray], np.ndarray]
"""From a picture to its mask."""


_LOG_PRIORS = {"explore": -3.0, "find": -4.0}
"""The log odds of a label for a thing that the search picked, against one that a user picked."""

_TAUGHT_PRIOR = 0.3
"""The share of a search's log prior that applies to taught things, which few others resemble."""

_zero_shot = functools.lru_cache(4)(ZeroShot)


def _listed(prompts: Sequence[str], scoring: ScorerConfig, taught: Taught) -> tuple[()] | None:
    """Examples without prompts are the whole list."""
    return () if taught.folder and not (prompts or scoring.prompts_file) else None


def load_answering(config: AnswerConfig, scoring: ScorerConfig) -> Encoder | OwnSteering | None:
    """Load the model that answers, on the same runtime as CLIP."""
    if config.own_answer_model:
        return OwnSteering.load(config.answer_model)
    names = {"model": config.answer_model, "pretrained": config.answer_pretrained}
    return Encoder(dataclasses.replace(scoring, **names)) if config.answer_model else None  # type: ignore[arg-type]


def slot_segment(
    config: SlotsConfig | None = None, runtime: RuntimeConfig | None = None
) -> Segment:
    """Return what splits an inventory's frames. It loads its models when it is first called."""

    @functools.cache
    def load() -> Segment:
        from focal_ros.slots.segmenter import Segmenter

        segmenter = Segmenter(config, runtime)
        return lambda rgb: segmenter.image(rgb).labels

    return lambda rgb: load()(rgb)


@dataclasses.dataclass(frozen=True)
class Models:
    """It is never changed, so a search keeps the models that it began with."""

    steering: Steering
    repair: Canonicalizer | None = None
    known_map: Renderer | None = None
    segment: Segment = dataclasses.field(default_factory=slot_segment)
    device: Device = "auto"
    """Where imagined views are rendered."""

    answering: Encoder | OwnSteering | None = None
    """The stronger model. Without one, the model that steers also answers."""

    listed: tuple[str, ...] | None = None
    """The text labels that may be the answer, if not those that steer."""

    sought: str = ""
    log_prior: float = 0.0
    """See `ZeroShot`."""

    taught: Taught = dataclasses.field(default_factory=Taught)
    """The user's own things. A teach goal adds to them, for the searches after it."""

    memory: Memory | None = None

    def recall(self, place: Place | None = None, least: float = LEAST_CONFIDENCE) -> list[Match]:
        """Return what the memory holds of what is `sought`, in one frame or in all."""
        assert self.memory and self.encoder
        if self.sought in (gallery := self.taught.gallery).instances:
            log_prior = self.log_prior * _TAUGHT_PRIOR
            return self.memory.by_looks(gallery, self.sought, log_prior, place, least)
        reader = self._reader()
        assert isinstance(reader, ZeroShot)
        found = self.memory.by_text(reader, place, least)
        return [dataclasses.replace(each, label=self.sought) for each in found]

    @functools.cached_property
    def namer(self) -> Namer:
        """What answers. A taught mug is still a mug to whoever seeks one in words."""
        reader, gallery = self._reader(), self.taught.gallery
        if gallery.lessons and (not self.sought or self.sought in gallery.instances):
            reader = TaughtReader(
                gallery, self.taught.looker, reader, self.log_prior * _TAUGHT_PRIOR
            )
        return Namer(reader, self.sought)

    def _reader(self) -> Reader:
        if isinstance(self.steering, OwnSteering):
            return OwnReader(self.steering, steers=True)
        if isinstance(self.answering, OwnSteering):
            return OwnReader(self.answering, steers=False)
        assert self.encoder
        labels = tuple(self.steering.labels) if self.listed is None else self.listed
        return _zero_shot(labels, self.encoder.scorer, self.answering, self.log_prior)

    @property
    def encoder(self) -> CropEncoder | None:
        """CLIP with its adapter and pose head; None with a user's own recogniser."""
        return self.steering.encoder if isinstance(self.steering, ClipSteering) else None

    def rate(self, crops: Sequence[np.ndarray], rgb: np.ndarray) -> list[Score]:
        """Score crops of the frame `rgb`, each after any repair."""
        repaired = [self.repair(crop).image for crop in crops] if self.repair else crops
        return self.steering.rate(repaired, rgb)

    def restarted(self, reported: Callable[[], str | None] | None = None) -> "Models":
        """Return models for another stream of frames, on which FROST chooses afresh.

        `reported` returns the corruption that a `frost` node names now. Later streams keep it.
        """
        return self._with(encoder=self.encoder.restarted(reported)) if self.encoder else self

    def seeking(self, goal: Goal) -> "Models":
        """As `for_goal`, with the goal's photo and the odds that fit its kind."""
        taught = (
            self.taught if goal.photo is None else self.taught.with_photo(goal.text, goal.photo)
        )
        log_prior = _LOG_PRIORS.get(goal.kind, 0)
        models = dataclasses.replace(self, taught=taught).for_goal(goal.text, log_prior)
        if goal.kind == "find" and self.encoder and not models.steering.sought:
            return models._with(catalogue=Catalogue(everyday_things(self.encoder.scorer)))
        return models

    def for_goal(self, text: str, log_prior: float = 0.0) -> "Models":
        """Return models for one search, which BATCLIP no longer changes, seeking any `text`."""
        models = self._with(encoder=self.encoder.restarted().pinned()) if self.encoder else self
        steering, listed = models.steering, self.listed
        if text in self.taught.gallery.instances:  # The label may mean nothing, so it cannot steer.
            blind = self.for_goal("")
            return dataclasses.replace(blind, listed=(), sought=text, log_prior=log_prior)
        if text:
            steering, listed = steering.seeking(text), (text,)
            if isinstance(self.answering, OwnSteering):
                self.answering.seeking(text)  # It refuses a text that is not among its labels.
        elif isinstance(steering, ClipSteering):
            listed = tuple(steering.labels) if listed is None else listed
            wide = steering.catalogue.widened(steering.encoder.scorer)
            steering = dataclasses.replace(steering, catalogue=wide)
        return dataclasses.replace(
            self, steering=steering, listed=listed, sought=text, log_prior=log_prior
        )

    def with_prompts(self, prompts: Sequence[str]) -> "Models":
        """Return models for other labels. A user's own recogniser keeps its own."""
        if not self.encoder:
            return self
        self.encoder.scorer.set_prompts(prompts)  # The repair and BATCLIP read the scorer's.
        models = self._with(catalogue=Catalogue(self.encoder.scorer.vocabulary))
        listed = _listed(prompts, self.encoder.scorer.config, self.taught)
        return dataclasses.replace(models, listed=listed)

    def _with(self, **parts: CropEncoder | Catalogue) -> "Models":
        return dataclasses.replace(self, steering=dataclasses.replace(self.steering, **parts))  # type: ignore[type-var]


def load_models(
    scoring: ScorerConfig,
    config: SearchConfig,
    canonical: CanonicalConfig,
    slots: SlotsConfig,
    batclip: BatclipConfig | None = None,
    live: bool = False,
    teaching: bool = False,
) -> Models:
    """Load what the settings ask for.

    `live` is for a node: frames get pose-aware embeddings, and the first one waits for no compiler.
    With `teaching`, the examples folder may be empty or missing as yet.
    """
    steering: Steering
    if config.recogniser and batclip and batclip.wanted:
        raise SettingError("BATCLIP adapts CLIP, not your own recogniser. Leave one of them out.")
    if config.memory and (config.recogniser or config.own_answer_model):
        raise SettingError("A memory needs embeddings, which your own model does not give.")
    store = Store(Path(config.memory), create=True) if config.memory else None
    taught = Taught(config.examples, scoring, may_be_empty=teaching)
    if config.recogniser:
        steering, scorer = OwnSteering.load(config.recogniser), None
    else:
        scorer = ViewScorer(scoring)
        head = config.trajectory_head if live or config.distinct_views else None
        steering = ClipSteering.of(scorer, config.frost, config.clip_codebook, batclip, head)
        if config.distinct_views and not steering.encoder.pose_head:
            name = scorer.encoder.network.card.name
            raise ModelError(f"distinct_views needs a trajectory_head for {name}.")
        if (adapter := steering.encoder.adapter) and not adapter.frozen:
            adapter.prepare()
    repair = Canonicalizer(canonical, scorer or ViewScorer(scoring)) if canonical.vary else None
    known_map = load_map(config.imagine, scoring.device)
    answering = None if config.recogniser else load_answering(config, scoring)
    segment = slot_segment(slots, scoring)
    models = Models(steering, repair, known_map, segment, scoring.device, answering, taught=taught)
    models = dataclasses.replace(models, listed=_listed(scoring.prompts, scoring, taught))
    if store and scorer and not isinstance(answering, OwnSteering):
        models = dataclasses.replace(models, memory=Memory(store, scorer, answering, taught))
    if live and models.memory:
        models.memory.complete(blank := np.zeros((64, 64, 3), np.uint8), models.memory.embed(blank))
    if live:
        models.namer.name(steering.rate([np.zeros((64, 64, 3), np.uint8)]))
    return models
