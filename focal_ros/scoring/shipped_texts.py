"""The default sentences, already embedded: SigLIP2 would spend minutes on them at first start."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from focal_ros.runtime.model import ModelCard
from focal_ros.runtime.stored import Description, FileFormat, Sections

FOLDER = Path(__file__).parent / "texts"
_FORMAT = FileFormat(
    "focal_ros.texts", 1, "file of sentences", "Install focal_ros again.", np.float16
)


def save_texts(path: Path, card: ModelCard, sentences: Sequence[str], vectors: np.ndarray) -> None:
    """Write sentences and their vectors, (sentences, width)."""
    description = {"model": card.name, "fingerprint": card.fingerprint, "sentences": sentences}
    _FORMAT.save(path, description, {"texts": {"vectors": vectors}})


def shipped_texts(card: ModelCard) -> dict[str, np.ndarray]:
    """Return the `float16` vector of each sentence that is shipped for a model."""

    def build(description: Description, sections: Sections) -> dict[str, np.ndarray]:
        if description["model"] != card.name:  # The fingerprint is only the image tower's.
            return {}
        return dict(zip(description["sentences"], sections["texts"]["vectors"], strict=True))

    return _FORMAT.fitted_for(card, "", FOLDER, build) or {}
