"""Weighs text labels against everyday things and against emptiness, by one or two models."""

import weakref
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from focal_ros.recognition.candidates import Candidates
from focal_ros.recognition.namer import Chances
from focal_ros.recognition.steering import Score
from focal_ros.scoring.encoder import Encoder
from focal_ros.scoring.scorer import ViewScorer


class Fusion(NamedTuple):
    """How cosines become chances. `focal bench answers` fits these."""

    strong: float
    """The answering model's logit for each unit of cosine."""
    steering: float
    """CLIP's."""
    trust: float
    """How far a view's weight follows the steering's."""
    views: float
    """Logits grow with this power of the effective number of views,"""
    quality: float
    """and with this power of the frames' quality."""
    other: float
    """The log prior odds of all everyday things, against a list that has none of them."""
    nothing: float
    """The same for emptiness."""
    solid: float
    """What depth takes from that where it shows a thing, and adds where it shows none."""
    length: float
    """A label's prior falls with this power of the list's length."""


WITH_SIGLIP2 = Fusion(107.4, 12.0, 0.46, 0.1, 0.01, -0.75, -2.52, 3.55, 0.98)
CLIP_ALONE = Fusion(0, 111.8, 0.22, 0.19, 0.35, -0.67, -1.05, 2.94, 0.99)


def chances_of(
    logits: np.ndarray, candidates: Candidates, fusion: Fusion, solid: float
) -> np.ndarray:
    """Turn logits, (..., names), into the chance of each label, of other and of nothing."""
    count, owners = len(candidates.labels), candidates.owners
    labels = logits[..., :count].copy()
    # A label's other words speak for it, but give it no more chances than the best of them.
    for word in count + np.nonzero(owners[count:] < count)[0]:
        labels[..., owners[word]] = np.maximum(labels[..., owners[word]], logits[..., word])
    labels -= fusion.length * np.log(max(count, 1))
    other = fusion.other + np.log(candidates.unlisted) + _log_mean_exp(logits[..., owners == count])
    nothing = fusion.nothing - fusion.solid * solid + _log_mean_exp(logits[..., owners > count])
    return np.asarray(softmax(np.concatenate([labels, other, nothing], -1), -1))


def fused_logits(
    strong: np.ndarray,
    steering: np.ndarray,
    log_weights: np.ndarray,
    quality: np.ndarray,
    fusion: Fusion,
) -> np.ndarray:
    """Join both models' cosines, each (views, names), into one logit for each name."""
    weights = softmax(fusion.trust * log_weights, -1)
    sharpness = (weights**2).sum(-1) ** -fusion.views * (weights @ quality) ** fusion.quality
    logits = fusion.strong * strong + fusion.steering * steering
    return np.asarray(np.einsum("...v,vn->...n", sharpness[..., None] * weights, logits))


class ZeroShot:
    """A `Reader` of text labels. The answering model reads each crop once; CLIP already has."""

    def __init__(
        self,
        labels: Sequence[str],
        scorer: ViewScorer,
        strong: Encoder | None,
        log_prior: float = 0.0,
    ) -> None:
        """`log_prior` is negative where the thing is less likely than usual to be in the list."""
        self.labels, self.slow, self.strong = tuple(labels), bool(strong), strong
        self.candidates = Candidates.of(labels, scorer, strong)
        fusion = WITH_SIGLIP2 if strong else CLIP_ALONE
        self._fusion = fusion._replace(
            other=fusion.other - log_prior, nothing=fusion.nothing - log_prior
        )
        self._embeddings: weakref.WeakKeyDictionary[Score, np.ndarray] = weakref.WeakKeyDictionary()

    def read(self, scores: Sequence[Score], solid: float = 0.0) -> Chances:
        """See `Reader`."""
        embeddings = np.array([score.embedding for score in scores])
        steering = strong = np.einsum("vw,nw->vn", embeddings, self.candidates.steering)
        if self.strong:
            if new := [score for score in scores if score not in self._embeddings]:
                found = self.strong.embed_images([score.crop for score in new])
                self._embeddings.update(zip(new, found, strict=True))
            embeddings = np.array([self._embeddings[score] for score in scores])
            strong = np.einsum("vw,nw->vn", embeddings, self.candidates.strong)
        weights, quality = np.array([(score.log_weight, score.quality) for score in scores]).T
        logits = fused_logits(strong, steering, weights, quality, self._fusion)
        *labels, other, nothing = chances_of(logits, self.candidates, self._fusion, solid).tolist()
        return Chances(self.candidates.pooled(np.array(labels)), other, nothing)

    def each_alone(self, steering: np.ndarray, strong: np.ndarray) -> np.ndarray:
        """As `chances_of`, for each of some pictures that both models have embedded."""
        return chances_of(self._logits(steering, strong), self.candidates, self._fusion, 0)

    def everyday_name(self, steering: np.ndarray, strong: np.ndarray) -> tuple[str, float]:
        """Return an embedded picture's likeliest name, and the chance that it shows no thing."""
        candidates, (logits,) = self.candidates, self._logits(steering[None], strong[None])
        best = np.where(candidates.owners > len(self.labels), -np.inf, logits).argmax()
        return candidates.names[best], float(chances_of(logits, candidates, self._fusion, 0)[-1])

    def _logits(self, steering: np.ndarray, strong: np.ndarray) -> np.ndarray:
        fusion, names = self._fusion, self.candidates
        return np.asarray(
            fusion.strong * np.einsum("pw,nw->pn", strong, names.strong)
            + fusion.steering * np.einsum("pw,nw->pn", steering, names.steering)
        )


def _log_mean_exp(logits: np.ndarray) -> np.ndarray:
    top = logits.max(-1, keepdims=True, initial=-1e4)
    total = np.exp(logits - top).sum(-1, keepdims=True) / max(logits.shape[-1], 1)
    return np.asarray(top + np.log(total + 1e-30))
