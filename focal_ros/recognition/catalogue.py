"""The labels that a crop is compared with."""

import dataclasses
import re

import numpy as np

from focal_ros.scoring.scorer import ViewScorer, Vocabulary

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
class Catalogue:
    """The only place that knows how an embedding matches a label."""

    prompts: Vocabulary
    sought: bool = False
    """Whether the first label is a goal's text, and the others only what it competes with."""

    @classmethod
    def seeking(cls, text: str, scorer: ViewScorer) -> "Catalogue":
        """Return `text`, followed by everyday things that mean something else."""
        name = re.sub(r"^(the|an?)\s+(?=\S)", "", text, flags=re.IGNORECASE)
        sought, others = scorer.embed_prompts([name]), everyday_things(scorer)
        (rivals,) = np.nonzero(others.similarity(sought.vectors)[0] < _SYNONYM)
        labels = (text, *(others.labels[index] for index in rivals))
        return cls(Vocabulary(labels, np.vstack([sought.vectors, others.vectors[rivals]])), True)

    @property
    def labels(self) -> tuple[str, ...]:
        """The names behind the columns of `similarity`."""
        return self.prompts.labels

    def similarity(self, embeddings: np.ndarray) -> np.ndarray:
        """Return cosines, (crops, labels), for unit vectors."""
        return self.prompts.similarity(embeddings)


def everyday_things(scorer: ViewScorer) -> Vocabulary:
    """Return the names that a goal's text competes with."""
    things = (name for name in scorer.encoder.network.card.labels if name not in _PLACES)
    return scorer.embed_prompts([*things, *_INDOORS])
