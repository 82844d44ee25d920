"""What scores crops for the search: CLIP, or a user's own model."""

import dataclasses
import re
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from scipy.special import softmax

from focal_ros.batclip.adapter import Adapter, Snapshot
from focal_ros.batclip.settings import BatclipConfig
from focal_ros.canonical.canonicalizer import Canonicalizer
from focal_ros.canonical.settings import CanonicalConfig
from focal_ros.corruption_names import CLEAN
from focal_ros.errors import ModelError, SettingError, suggest
from focal_ros.frost.codebook import open_codebook, shipped_codebook
from focal_ros.frost.repair import NormSetChooser
from focal_ros.runtime.pixels import on_host
from focal_ros.scoring.energy import LOGIT_SCALE, view_energy
from focal_ros.scoring.scorer import ScorerConfig, ViewScorer, Vocabulary
from focal_ros.search.settings import SearchConfig
from focal_ros.settings import instantiate
from focal_ros.trajectory.head import PoseHead, open_head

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
    embeddings: np.ndarray | None = None
    """Pose-aware ones, if the recogniser has a head for them."""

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


@dataclasses.dataclass(frozen=True)
class ClipRecogniser:
    """FoCal's energy over a fixed vocabulary."""

    scorer: ViewScorer
    vocabulary: Vocabulary
    repair: NormSetChooser | None = None
    sought: bool = False
    energy_unit: float = 0.008
    adaptation: Adapter | Snapshot | None = None
    """An `Adapter` learns from whole frames, and so changes the energies; its snapshot does not."""

    pose_head: PoseHead | None = None

    @property
    def labels(self) -> Sequence[str]:
        """See `Recogniser`."""
        return self.vocabulary.labels

    def score(self, crops: Sequence[np.ndarray], rgb: np.ndarray | None = None) -> Scores:
        """See `Recogniser`."""
        network, norm_set, quality = self.scorer.encoder.network, CLEAN, 1.0
        pixels = network.staged(crops)
        if self.repair and rgb is not None:
            whole = pixels if crops[0] is rgb else network.staged([rgb])
            norm_set, quality = self.repair.choose(on_host(whole[0]))
        similarity, embeddings = self.encode(pixels, [norm_set] * len(pixels))
        return dataclasses.replace(
            self.read(similarity), quality=quality, norm_set=norm_set, embeddings=embeddings
        )

    def encode(
        self, pixels: np.ndarray, sets: Sequence[str]
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Return cosines and any pose-aware embeddings, under each frame's adapted FROST set."""
        network, adapter, head = self.scorer.encoder.network, self.adaptation, self.pose_head
        posed = np.empty((len(pixels), len(head.output) if head else 0), np.float32)
        snapshot = adapter.snapshot if isinstance(adapter, Adapter) else adapter
        similarity = np.empty((len(pixels), len(self.labels)), np.float32)
        for name in dict.fromkeys(sets):
            rows = [row for row, other in enumerate(sets) if other == name]
            given = self.repair.codebook.sets[name] if self.repair else network.own_norms
            norms, vocabulary = given, self.vocabulary
            if snapshot:
                norms, vocabulary = snapshot.apply(name, norms, vocabulary)
            embeddings, posed[rows] = network.outputs(
                pixels[rows],
                norms,
                lambda found: [found[0], head(found[1]) if head else found[0][:, :0]],
            )
            embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
            similarity[rows] = vocabulary.similarity(embeddings)
            if isinstance(adapter, Adapter) and self.vocabulary is self.scorer.vocabulary:
                for row, embedding in zip(rows, embeddings, strict=True):
                    adapter.observe(
                        on_host(pixels[row]), embedding, int(similarity[row].argmax()), name, given
                    )
        return similarity, posed if head else None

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
        return Scores(softmax(LOGIT_SCALE * similarity, axis=-1), energy)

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
        scores = np.asarray(self.model(list(map(on_host, crops))), float)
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


@dataclasses.dataclass(frozen=True)
class OnRepairs:
    """Another recogniser, shown each real crop after FoCal's repair."""

    inner: Recogniser
    repair: Canonicalizer

    def __getattr__(self, name: str) -> Any:
        return getattr(self.inner, name)

    def score(self, crops: Sequence[np.ndarray], rgb: np.ndarray | None = None) -> Scores:
        """See `Recogniser`."""
        return self.inner.score(
            crops if rgb is None else [self.repair(each).image for each in crops], rgb
        )


def load_repair(
    config: CanonicalConfig, recogniser: Recogniser, scorer: ScorerConfig
) -> Canonicalizer | None:
    """Return the repair that `config.vary` asks for, on the recogniser's own CLIP if it has one."""
    if not config.vary:
        return None
    return Canonicalizer(config, getattr(recogniser, "scorer", None) or ViewScorer(scorer))


def clip_recogniser(
    scorer: ViewScorer,
    config: SearchConfig,
    batclip: BatclipConfig | None = None,
    embed: bool = False,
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
    repair = NormSetChooser(codebook) if codebook else None
    head = open_head(config.trajectory_head, network) if embed or config.distinct_views else None
    if config.distinct_views and not head:
        raise ModelError(f"distinct_views needs a trajectory_head for {network.card.name}.")
    return ClipRecogniser(scorer, scorer.vocabulary, repair, adaptation=adapter, pose_head=head)


def load_recogniser(
    scorer: ScorerConfig,
    config: SearchConfig,
    batclip: BatclipConfig | None = None,
    embed: bool = False,
) -> Recogniser:
    """Return the user's own recogniser if one is named, and otherwise CLIP."""
    if not config.recogniser:
        return clip_recogniser(ViewScorer(scorer), config, batclip, embed)
    if batclip and batclip.wanted:
        raise SettingError("BATCLIP adapts CLIP, not your own recogniser. Leave one of them out.")
    return OwnRecogniser.load(config.recogniser)
