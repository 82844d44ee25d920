"""The labels that a crop is compared with."""

import dataclasses
import functools
import re

import numpy as np

from focal_ros.recognition.everyday import EMPTY, EVERYDAY, PLACES
from focal_ros.scoring.scorer import ViewScorer, Vocabulary

_LONG_LIST = 200
_SYNONYM = 0.93
"""Background names this close to a goal's text mean the same thing."""


@dataclasses.dataclass(frozen=True)
class Catalogue:
    """The only place that knows how an embedding matches a label."""

    prompts: Vocabulary
    sought: bool = False
    """Whether the first label is a goal's text, and the others only what it competes with."""

    @classmethod
    def seeking(cls, text: str, scorer: ViewScorer) -> "Catalogue":
        """Return `text`, followed by everyday things that mean something else."""
        sought, others = scorer.embed_prompts([bare_name(text)]), everyday_things(scorer)
        (rivals,) = np.nonzero(others.similarity(sought.vectors)[0] < _SYNONYM)
        labels = (text, *(others.labels[index] for index in rivals))
        return cls(Vocabulary(labels, np.vstack([sought.vectors, others.vectors[rivals]])), True)

    def widened(self, scorer: ViewScorer) -> "Catalogue":
        """Add everyday things to a short list, over which the energy would mean little."""
        if len(self.labels) >= _LONG_LIST:
            return self
        others = everyday_things(scorer)
        vectors = np.vstack([self.prompts.vectors, others.vectors])
        return Catalogue(Vocabulary((*self.labels, *others.labels), vectors))

    @property
    def labels(self) -> tuple[str, ...]:
        """The names behind the columns of `similarity`."""
        return self.prompts.labels

    def similarity(self, embeddings: np.ndarray) -> np.ndarray:
        """Return cosines, (crops, labels), for unit vectors."""
        return self.prompts.similarity(embeddings)


def bare_name(text: str) -> str:
    """Return a text without its leading article."""
    return re.sub(r"^(the|an?)\s+(?=\S)", "", text, flags=re.IGNORECASE)


@functools.lru_cache(2)
def everyday_things(scorer: ViewScorer) -> Vocabulary:
    """Return the things that a label competes with, and the names of emptiness."""
    known = (name for name in scorer.encoder.network.card.labels if name not in PLACES)
    return scorer.embed_prompts(list(dict.fromkeys([*known, *EVERYDAY, *EMPTY])))
