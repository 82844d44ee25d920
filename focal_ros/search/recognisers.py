"""What scores crops for the search: CLIP, or a user's own model."""

import dataclasses
import re
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from focal_ros.batclip.adapter import Adapter, Snapshot
from focal_ros.batclip.settings import BatclipConfig
from focal_ros.errors import ModelError, SettingError, suggest
from focal_ros.frost.codebook import GENERIC, Codebook, Diagnosis, open_codebook, shipped_codebook
from focal_ros.frost.hysteresis import Hysteresis
from focal_ros.scoring.energy import LOGIT_SCALE, softmax, view_energy
from focal_ros.scoring.scorer import ScorerConfig, ViewScorer, Vocabulary
from focal_ros.search.settings import SearchConfig
from focal_ros.settings import instantiate
from focal_ros.sim.corruptions import CLEAN

_SYNONYM = 0.93
"""Background names this close to a goal's text mean the same thing."""

_INDOORS = (
    *("wall", "floor", "ceiling", "window", "door", "corridor", "curtain", "rug", "painting"),
    *("armchair", "chair", "stool", "table", "coffee table", "shelf", "cabinet", "fireplace"),
    *("bed", "lamp", "houseplant", "box", "person"),
)
"""Everyday things that ImageNet lacks, without which a text would match whatever is nearest."""

_PLACES = {
    *("patio", "restaurant", "home theater", "movie theater", "library", "stage", "prison"),
    *("palace", "monastery", "church", "greenhouse", "mobile home", "barbershop", "bakery"),
    *("bookstore", "butcher shop", "candy store", "grocery store", "shoe store", "toy store"),
}
"""ImageNet's names for places. A thing is no less itself for standing in one."""


@dataclasses.dataclass(frozen=True)
class Scores:
    """For each crop of one frame."""

    probabilities: np.ndarray
    energy: np.ndarray
    quality: float = 1.0
    """How far the frame can be trusted; 1 if it is clean."""

    norm_set: str = CLEAN

    def summary(self, names: Sequence[str], top: int) -> dict[str, Any]:
        """Describe the first crop by the fields of a `ViewScore`."""
        best = np.argsort(-self.probabilities[0])[:top]
        return {
            "energy": float(self.energy[0]),
            "labels": [names[index] for index in best],
            "probabilities": self.probabilities[0, best].tolist(),
            "norm_set": self.norm_set,
            "quality": self.quality,
        }


class Recogniser(Protocol):
    """Scores crops; lower energy is better."""

    @property
    def labels(self) -> Sequence[str]:
        """The names behind the columns of `Scores.probabilities`."""

    @property
    def energy_unit(self) -> float:
        """A view whose energy is this much lower counts e times as much."""

    def score(self, crops: Sequence[np.ndarray], rgb: np.ndarray | None = None) -> Scores:
        """Score crops of the frame `rgb`, or imagined pictures."""

    def seeking(self, text: str) -> "Recogniser":
        """Return one whose first label is `text`, and whose energy rewards only that."""


def reported_name(diagnosis: Any) -> str:
    """Return what to tell a `Repair` of another network's `Diagnosis`."""
    unsure = diagnosis.norm_set in (CLEAN, GENERIC)
    return str(diagnosis.norm_set if unsure else diagnosis.corruption)


class Repair:
    """Chooses CLIP's FROST set for a stream of frames, and rates each frame."""

    def __init__(
        self, codebook: Codebook, reported: Callable[[], str | None] = lambda: None
    ) -> None:
        """`reported` returns the corruption that a `frost` node names now, if one is running."""
        self.codebook, self.reported = codebook, reported
        self._hysteresis = Hysteresis(hold_frames=2)

    def choose(self, pixels: np.ndarray) -> tuple[str, float]:
        """Return the name of the set, and the frame's quality."""
        return self.decide(self.codebook.diagnose(pixels), self.reported())

    def decide(self, seen: Diagnosis, reported: str | None) -> tuple[str, float]:
        """As `choose`, for a frame that is already diagnosed."""
        seen = self._hysteresis.update(seen)
        return (
            seen.norm_set if reported is None else self.codebook.set_for(reported)
        ), seen.quality


@dataclasses.dataclass(frozen=True)
class ClipRecogniser:
    """FoCal's energy over a fixed vocabulary."""

    scorer: ViewScorer
    vocabulary: Vocabulary
    repair: Repair | None = None
    sought: bool = False
    energy_unit: float = 0.008
    adaptation: Adapter | Snapshot | None = None
    """An `Adapter` learns from whole frames, and so changes the energies; its snapshot does not."""

    @property
    def labels(self) -> Sequence[str]:
        """See `Recogniser`."""
        return self.vocabulary.labels

    def score(self, crops: Sequence[np.ndarray], rgb: np.ndarray | None = None) -> Scores:
        """See `Recogniser`."""
        network, norm_set, quality = self.scorer.encoder.network, CLEAN, 1.0
        pixels = network.pixels(crops)
        if self.repair and rgb is not None:
            whole = pixels if crops[0] is rgb else network.pixels([rgb])
            norm_set, quality = self.repair.choose(whole[0])
        scores = self.read(self.similarity(pixels, [norm_set] * len(pixels)))
        return dataclasses.replace(scores, quality=quality, norm_set=norm_set)

    def similarity(self, pixels: np.ndarray, sets: Sequence[str]) -> np.ndarray:
        """Return each frame's cosines under its FROST set, and what is adapted on top of that."""
        encoder, adapter = self.scorer.encoder, self.adaptation
        snapshot = adapter.snapshot if isinstance(adapter, Adapter) else adapter
        similarity = np.empty((len(pixels), len(self.labels)), np.float32)
        for name in dict.fromkeys(sets):
            rows = [row for row, other in enumerate(sets) if other == name]
            given = self.repair.codebook.sets[name] if self.repair else encoder.network.own_norms
            norms, vocabulary = given, self.vocabulary
            if snapshot:
                norms, vocabulary = snapshot.apply(name, norms, vocabulary)
            embeddings = encoder.embed_images(pixels[rows], norms)
            similarity[rows] = vocabulary.similarity(embeddings)
            if isinstance(adapter, Adapter) and self.vocabulary is self.scorer.vocabulary:
                for row, embedding in zip(rows, embeddings, strict=True):
                    adapter.observe(
                        pixels[row], embedding, int(similarity[row].argmax()), name, given
                    )
        return similarity

    @property
    def adapter(self) -> Adapter | None:
        """What learns from its frames, if anything does."""
        return self.adaptation if isinstance(self.adaptation, Adapter) else None

    def pinned(self) -> "ClipRecogniser":
        """Return one whose energies stay comparable, whatever is learned from now on."""
        return dataclasses.replace(self, adaptation=self.adapter.snapshot) if self.adapter else self

    def read(self, similarity: np.ndarray) -> Scores:
        """Turn cosines, (crops, labels), into scores."""
        weight = self.scorer.config.top_weight
        if self.sought:
            energy = weight * (similarity[:, 1:].mean(1) - similarity[:, 0])
        else:
            energy = view_energy(similarity, weight)
        return Scores(softmax(LOGIT_SCALE * similarity), energy)

    def background(self) -> Vocabulary:
        """Return the names that a goal's text competes with."""
        things = (name for name in self.scorer.encoder.network.card.labels if name not in _PLACES)
        return self.scorer.embed_prompts([*things, *_INDOORS])

    def seeking(self, text: str) -> "ClipRecogniser":
        """See `Recogniser`."""
        name = re.sub(r"^(the|an?)\s+(?=\S)", "", text, flags=re.IGNORECASE)
        sought, background = self.scorer.embed_prompts([name]), self.background()
        (rivals,) = np.nonzero(background.similarity(sought.vectors)[0] < _SYNONYM)
        labels = (text, *(background.labels[index] for index in rivals))
        vocabulary = Vocabulary(labels, np.vstack([sought.vectors, background.vectors[rivals]]))
        return dataclasses.replace(self, vocabulary=vocabulary, sought=True)


@dataclasses.dataclass(frozen=True)
class OwnRecogniser:
    """A user's object with `labels`, which maps RGB crops to (crops, labels) in [0, 1]."""

    model: Any
    columns: tuple[int, ...]
    sought: bool = False
    energy_unit: float = 0.2

    @classmethod
    def load(cls, path: str) -> "OwnRecogniser":
        """Import `package.module:Class` and call it without arguments."""
        model = instantiate(path, "recogniser")
        if not (callable(model) and hasattr(model, "labels")):
            raise ModelError(f"The recogniser '{path}' needs `labels` and `__call__`.")
        return cls(model, tuple(range(len(model.labels))))

    @property
    def labels(self) -> Sequence[str]:
        """See `Recogniser`."""
        return [str(self.model.labels[column]) for column in self.columns]

    def score(self, crops: Sequence[np.ndarray], rgb: np.ndarray | None = None) -> Scores:
        """See `Recogniser`."""
        scores = np.asarray(self.model(list(crops)), float)
        if (
            scores.shape != (len(crops), len(self.columns))
            or not ((scores >= 0) & (scores <= 1)).all()
        ):
            raise ModelError(
                f"The recogniser must return {len(crops)} x {len(self.columns)} scores from 0 to "
                "1, "
                f"but returned {scores.shape}, "
                f"from {scores.min(initial=0):g} to {scores.max(initial=0):g}."
            )
        scores = scores[:, self.columns]
        return Scores(scores, -(scores[:, 0] if self.sought else scores.max(1)))

    def seeking(self, text: str) -> "OwnRecogniser":
        """See `Recogniser`. The text must be one of the model's labels."""
        labels = list(self.labels)
        if text not in labels:
            raise SettingError(f"The recogniser has no label '{text}'. {suggest(text, labels)}")
        first = labels.index(text)
        return OwnRecogniser(
            self.model, (first, *(i for i in self.columns if i != first)), sought=True
        )


def clip_recogniser(
    scorer: ViewScorer, config: SearchConfig, batclip: BatclipConfig | None = None
) -> ClipRecogniser:
    """Wrap a scorer, with FROST if it is on and a codebook fits the encoder."""
    network, codebook = scorer.encoder.network, None
    if config.frost:
        codebook = (
            open_codebook(config.clip_codebook, network)
            if config.clip_codebook
            else shipped_codebook(network)
        )
    adapter = Adapter(scorer, batclip) if batclip and batclip.wanted else None
    repair = Repair(codebook) if codebook else None
    return ClipRecogniser(scorer, scorer.vocabulary, repair, adaptation=adapter)


def load_recogniser(
    scorer: ScorerConfig, config: SearchConfig, batclip: BatclipConfig | None = None
) -> Recogniser:
    """Return the user's own recogniser if one is named, and otherwise CLIP."""
    if not config.recogniser:
        return clip_recogniser(ViewScorer(scorer), config, batclip)
    if batclip and batclip.wanted:
        raise SettingError("BATCLIP adapts CLIP, not your own recogniser. Leave one of them out.")
    return OwnRecogniser.load(config.recogniser)
