"""Weighs text labels against everyday things and against emptiness, by one or two models."""

import dataclasses
import re
import weakref
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from focal_ros.recognition.catalogue import bare_name, everyday_names
from focal_ros.recognition.everyday import EMPTY
from focal_ros.recognition.namer import Chances
from focal_ros.recognition.steering import Score
from focal_ros.scoring.encoder import Encoder
from focal_ros.scoring.scorer import ViewScorer

_POOLED = 8
"""Only this many of the likeliest labels are compared with each other."""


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
    """The log prior odds of all everyday things together, against the whole list."""
    nothing: float
    """The same for emptiness."""
    solid: float
    """What depth takes from that where it shows a thing, and adds where it shows none."""
    length: float
    """A label's prior falls with this power of the list's length."""


WITH_SIGLIP2 = Fusion(100, 25, 0.5, 0.2, 0.3, -1, -3, 3, 1)
CLIP_ALONE = Fusion(0, 90, 0.5, 0.2, 0.3, -1, -3, 3, 1)
_SYNONYM = 0.9


@dataclasses.dataclass(frozen=True, eq=False)
class Candidates:
    """A list's labels, then the names that they compete with."""

    names: tuple[str, ...]
    labels: int
    """How many of the names are the list's."""

    owners: np.ndarray
    """For each name, the label that it counts for; or `labels` for other, one more for nothing."""

    meanings: np.ndarray
    """The labels' unit vectors, in which near-synonyms are close."""

    @classmethod
    def of(cls, labels: Sequence[str], scorer: ViewScorer) -> "Candidates":
        """Set up the competition. No label competes with another word for itself."""
        taken = {label.casefold() for label in labels}
        rivals = [
            name for name in (*everyday_names(scorer), *EMPTY) if name.casefold() not in taken
        ]
        meanings, theirs = (
            scorer.embed_prompts(names).vectors if names else np.empty((0, 0), np.float32)
            for names in (labels, rivals)
        )
        owners = len(labels) + np.isin(rivals, EMPTY)
        if labels:
            alike = theirs @ meanings.T
            owners = np.where(alike.max(1) > _SYNONYM, alike.argmax(1), owners)
        # A coffee mug is a mug. And "bowl" says nothing against "soup bowl".
        whole = {name: index for index, label in enumerate(labels) for name in _spellings(label)}
        ends = {end for label in labels for end in _endings(label)}
        for at, name in enumerate(rivals):
            kinds = [whole[end] for end in _endings(name) if end in whole]
            owners[at] = kinds[0] if kinds else -1 if name.casefold() in ends else owners[at]
        kept = [name for name, owner in zip(rivals, owners, strict=True) if owner >= 0]
        owners = np.concatenate([np.arange(len(labels)), owners[owners >= 0]])
        return cls((*labels, *kept), len(labels), owners, meanings)

    def chances(self, logits: np.ndarray, fusion: Fusion, solid: float) -> np.ndarray:
        """Return the chance of each label, of another thing and of nothing."""
        count, owners = self.labels, self.owners
        share = np.bincount(owners, minlength=count + 2).clip(1)
        prior = np.full(count + 2, -fusion.length * np.log(max(count, 1)))
        prior[count:] = fusion.other, fusion.nothing - fusion.solid * solid
        prior[count:] -= np.log(share[count:])
        # A label's other words speak for it, but give it no more chances than the best of them.
        best = np.full(count + 2, -np.inf)
        np.maximum.at(best, owners, logits)
        rest = np.exp(logits - best[owners]) * (owners >= count)
        best[count:] += np.log(np.bincount(owners, rest, count + 2)[count:] + 1e-30)
        return np.asarray(softmax(best + prior))

    def pooled(self, chances: np.ndarray) -> np.ndarray:
        """Give the likeliest of some near-synonyms the chances of them all."""
        chances, top = chances.copy(), np.argsort(-chances, kind="stable")[:_POOLED]
        alike = np.einsum("aw,bw->ab", self.meanings[top], self.meanings[top]) > _SYNONYM
        for at, label in enumerate(top):
            if chances[label]:
                others = top[at + 1 :][alike[at, at + 1 :]]
                chances[label], chances[others] = chances[label] + chances[others].sum(), 0
        return chances


def fused_logits(
    strong: np.ndarray,
    steering: np.ndarray,
    log_weights: np.ndarray,
    quality: np.ndarray,
    fusion: Fusion,
) -> np.ndarray:
    """Join both models' cosines, each (views, names), into one logit for each name."""
    weights = softmax(fusion.trust * log_weights)
    sharpness = (weights @ weights) ** -fusion.views * (weights @ quality) ** fusion.quality
    logits = fusion.strong * strong + fusion.steering * steering
    return np.asarray(sharpness * np.einsum("v,vn->n", weights, logits))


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
        self.candidates = Candidates.of([*map(bare_name, labels)], scorer)
        fusion = WITH_SIGLIP2 if strong else CLIP_ALONE
        self._fusion = fusion._replace(
            other=fusion.other - log_prior, nothing=fusion.nothing - log_prior
        )
        names = self.candidates.names
        self._steering_texts = scorer.embed_prompts(names).vectors
        self._strong_texts = strong and strong.embed_texts(scorer.sentences(names))
        self._embeddings: weakref.WeakKeyDictionary[Score, np.ndarray] = weakref.WeakKeyDictionary()

    def read(self, scores: Sequence[Score], solid: float = 0.0) -> Chances:
        """See `Reader`."""
        embeddings = np.array([score.embedding for score in scores])
        steering = strong = np.einsum("vw,nw->vn", embeddings, self._steering_texts)
        if self.strong:
            if new := [score for score in scores if score not in self._embeddings]:
                found = self.strong.embed_images([score.crop for score in new])
                self._embeddings.update(zip(new, found, strict=True))
            embeddings = np.array([self._embeddings[score] for score in scores])
            strong = np.einsum("vw,nw->vn", embeddings, self._strong_texts)
        weights, quality = np.array([(score.log_weight, score.quality) for score in scores]).T
        logits = fused_logits(strong, steering, weights, quality, self._fusion)
        *labels, other, nothing = self.candidates.chances(logits, self._fusion, solid).tolist()
        return Chances(self.candidates.pooled(np.array(labels)), other, nothing)


def _spellings(name: str) -> list[str]:
    return re.split(r"\s*/\s*|\s+or\s+", name.casefold())


def _endings(name: str) -> list[str]:
    """Return "soup bowl" and "bowl" for "red soup bowl"."""
    phrases = [spelling.split() for spelling in _spellings(name)]
    return [" ".join(words[at:]) for words in phrases for at in range(len(words))]
