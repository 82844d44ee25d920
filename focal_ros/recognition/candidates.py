"""A list's labels, and the names that they compete with."""

import dataclasses
import functools
import itertools
import re
from collections.abc import Sequence

import numpy as np

from focal_ros.recognition.catalogue import bare_name, everyday_things
from focal_ros.recognition.everyday import EMPTY
from focal_ros.scoring.encoder import Encoder
from focal_ros.scoring.scorer import ViewScorer

_SYNONYM = 0.8
"""The cosine of two names, less what all names share, above which they mean the same."""

_POOLED = 8
"""Only this many of the likeliest labels are compared with each other."""


@dataclasses.dataclass(frozen=True, eq=False)
class Candidates:
    """The labels come first, then everyday things and the names of emptiness."""

    labels: tuple[str, ...]
    owners: np.ndarray
    """For each name, the label that it counts for. The next index is other, and then nothing."""

    steering: np.ndarray
    strong: np.ndarray
    """Each name's unit vector in the answering model, which may be the one that steers."""

    meanings: np.ndarray
    """The labels' unit vectors for finding synonyms."""

    unlisted: float
    """The share of everyday things that the list leaves out."""

    names: tuple[str, ...]

    @classmethod
    def of(cls, labels: Sequence[str], scorer: ViewScorer, strong: Encoder | None) -> "Candidates":
        """Set up the competition. No label competes with another word for itself."""
        names, rivals = [*map(bare_name, labels)], everyday_things(scorer).labels
        vectors = []
        for encoder in (scorer.encoder, strong or scorer.encoder):
            listed = [encoder.embed_texts(scorer.sentences(names))] if names else []
            vectors.append(np.vstack([*listed, _everyday_vectors(scorer, encoder)]))
        meanings = vectors[1] - vectors[1][len(names) :].mean(0)
        meanings /= np.linalg.norm(meanings, axis=1, keepdims=True)
        owners = _owners(names, rivals, meanings[len(names) :] @ meanings[: len(names)].T)
        owners = np.concatenate([np.arange(len(names)), owners])
        kept = owners >= 0
        unlisted = max(int((owners == len(names)).sum()), 1) / len(rivals)
        meanings = meanings[: len(names)]
        every = tuple(itertools.compress([*names, *rivals], kept))
        return cls(
            tuple(names),
            owners[kept],
            vectors[0][kept],
            vectors[1][kept],
            meanings,
            unlisted,
            every,
        )

    def pooled(self, chances: np.ndarray) -> np.ndarray:
        """Give the likeliest of some near-synonyms among the labels the chances of them all."""
        chances, top = chances.copy(), np.argsort(-chances, kind="stable")[:_POOLED]
        alike = np.einsum("aw,bw->ab", self.meanings[top], self.meanings[top]) > _SYNONYM
        for a, b in top[np.argwhere(np.triu(alike, 1))]:
            if chances[a] and not _contrasted(self.labels[a], self.labels[b]):
                chances[a], chances[b] = chances[a] + chances[b], 0
        return chances


@functools.lru_cache(4)
def _everyday_vectors(scorer: ViewScorer, encoder: Encoder) -> np.ndarray:
    return encoder.embed_texts(scorer.sentences(everyday_things(scorer).labels))


def _owners(labels: Sequence[str], rivals: Sequence[str], alike: np.ndarray) -> np.ndarray:
    """Return each rival's owner; -1 drops one that is listed, or only a vaguer word for a label."""
    whole = {name: index for index, label in enumerate(labels) for name in _spellings(label)}
    ends = {end for label in labels for end in _endings(label)}
    owners = len(labels) + np.isin(rivals, EMPTY)
    for at, name in enumerate(rivals):
        nearest = int(alike[at].argmax()) if labels else -1
        if ends.issuperset(_spellings(name)):
            owners[at] = -1  # "bowl" says nothing against "soup bowl".
        elif kinds := [whole[end] for end in _endings(name) if end in whole]:
            owners[at] = kinds[0]  # A coffee mug is a mug.
        elif labels and alike[at, nearest] > _SYNONYM and not _contrasted(name, labels[nearest]):
            owners[at] = nearest
    return owners


def _contrasted(a: str, b: str) -> bool:
    """Tell names that are close but meant to differ: "left shoe" and "right shoe", M6 and M8."""
    first, second = (set(name.casefold().split()) for name in (a, b))
    differing = " ".join(first ^ second)
    return bool(first & second and first - second and second - first) or any(
        map(str.isdigit, differing)
    )


@functools.lru_cache(4096)
def _spellings(name: str) -> list[str]:
    return re.split(r"\s*/\s*|\s+or\s+", name.casefold())


def _endings(name: str) -> list[str]:
    """Return "red soup bowl", "soup bowl" and "bowl" for the first of these."""
    phrases = [spelling.split() for spelling in _spellings(name)]
    return [" ".join(words[at:]) for words in phrases for at in range(len(words))]
