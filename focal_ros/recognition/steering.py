"""The fast model, which rates every crop so that the search knows where to go."""

import dataclasses
from collections.abc import Sequence
from typing import Protocol, TypedDict

import numpy as np
from scipy.special import softmax

from focal_ros.batclip.adapter import Adapter
from focal_ros.batclip.settings import BatclipConfig
from focal_ros.corruption_names import CLEAN
from focal_ros.frost.codebook import open_codebook, shipped_codebook
from focal_ros.frost.repair import NormSetChooser
from focal_ros.recognition.catalogue import Catalogue
from focal_ros.recognition.encoder import CropEncoder, Encoded
from focal_ros.scoring.energy import LOGIT_SCALE, view_energy
from focal_ros.scoring.scorer import ViewScorer
from focal_ros.trajectory.head import open_head


class ScoreFields(TypedDict):
    """The fields of a `ViewScore`."""

    energy: float
    labels: list[str]
    probabilities: list[float]
    norm_set: str
    quality: float


@dataclasses.dataclass(frozen=True, eq=False)
class Score:
    """One crop, as the steering model rates it."""

    crop: np.ndarray
    energy: float
    """Lower is more recognisable."""

    probabilities: np.ndarray
    log_weight: float
    """The logarithm of its weight as evidence."""

    norm_set: str = CLEAN
    quality: float = 1.0
    """How far FROST trusts its frame; 1 if that is clean."""

    pose_embedding: np.ndarray | None = None
    embedding: np.ndarray | None = None
    """CLIP's unit vector; None from a user's own recogniser."""

    def summary(self, labels: Sequence[str], top: int) -> ScoreFields:
        """Describe it by its `top` labels."""
        best = np.argsort(-self.probabilities)[:top]
        return {
            "energy": self.energy,
            "labels": [labels[index] for index in best],
            "probabilities": self.probabilities[best].tolist(),
            "norm_set": self.norm_set,
            "quality": self.quality,
        }


class Steering(Protocol):
    """CLIP, or a user's own recogniser."""

    @property
    def labels(self) -> tuple[str, ...]:
        """The names behind `Score.probabilities`."""

    @property
    def sought(self) -> bool:
        """Whether it came from `seeking`."""

    @property
    def energy_unit(self) -> float:
        """A view whose energy is this much lower counts e times as much."""

    def rate(self, crops: Sequence[np.ndarray], rgb: np.ndarray | None = None) -> list[Score]:
        """Score crops of the frame `rgb`, or imagined pictures."""

    def seeking(self, text: str) -> "Steering":
        """Return one whose first label is `text`, and whose energy rewards only that."""


@dataclasses.dataclass(frozen=True)
class ClipSteering:
    """FoCal's energy over a catalogue."""

    encoder: CropEncoder
    catalogue: Catalogue
    energy_unit: float = 0.008

    @classmethod
    def of(
        cls,
        scorer: ViewScorer,
        frost: bool = True,
        codebook: str = "",
        batclip: BatclipConfig | None = None,
        pose_head: str | None = None,
    ) -> "ClipSteering":
        """Wrap a scorer. An empty `codebook` or `pose_head` takes the shipped one, if that fits."""
        network, book = scorer.encoder.network, None
        if frost:
            book = open_codebook(codebook, network) if codebook else shipped_codebook(network)
        encoder = CropEncoder(
            scorer,
            NormSetChooser(book) if book else None,
            Adapter(scorer, batclip) if batclip and batclip.wanted else None,
            None if pose_head is None else open_head(pose_head, network),
        )
        return cls(encoder, Catalogue(scorer.vocabulary))

    @property
    def labels(self) -> tuple[str, ...]:
        """See `Steering`."""
        return self.catalogue.labels

    @property
    def sought(self) -> bool:
        """See `Steering`."""
        return self.catalogue.sought

    def rate(self, crops: Sequence[np.ndarray], rgb: np.ndarray | None = None) -> list[Score]:
        """See `Steering`."""
        return list(map(self.read, crops, self.encoder.encode(crops, rgb, self.catalogue)))

    def read(self, crop: np.ndarray, encoded: Encoded) -> Score:
        """Score a crop that is already encoded."""
        cosines, seen = encoded.similarity, encoded.condition
        weight = self.encoder.scorer.config.top_weight
        if self.sought:
            energy = float(weight * (cosines[1:].mean() - cosines[0]))
        else:
            energy = float(view_energy(cosines, weight))
        log_weight = float(np.log(seen.quality)) - energy / self.energy_unit
        chances = softmax(LOGIT_SCALE * cosines)
        vectors = (encoded.pose_embedding, encoded.embedding)
        return Score(crop, energy, chances, log_weight, seen.norm_set, seen.quality, *vectors)

    def seeking(self, text: str) -> "ClipSteering":
        """See `Steering`."""
        return dataclasses.replace(self, catalogue=Catalogue.seeking(text, self.encoder.scorer))
