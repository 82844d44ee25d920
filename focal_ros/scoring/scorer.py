"""`ViewScorer`: how recognisable a frame is, and as what."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from focal_ros.errors import SettingError
from focal_ros.runtime.pixels import Images
from focal_ros.scoring.encoder import Encoder, EncoderConfig
from focal_ros.scoring.energy import view_energy
from focal_ros.scoring.prompts import check_prompts, read_prompts
from focal_ros.settings import Positive


@dataclasses.dataclass(frozen=True)
class ScorerConfig(EncoderConfig):
    """What views are scored against."""

    prompts: tuple[str, ...] = ()
    """Names of the things to recognise; none means those of `prompts_file`."""

    prompts_file: str = ""
    """A UTF-8 text file with one name a line; empty means the 1,000 ImageNet classes."""

    template: str = "a photo of a {}."
    """The sentence that each name is put into."""

    top_weight: Positive = 0.33
    """The energy's reward for the strongest prompt (FoCal's beta)."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_prompts(self.prompts)
        if "{}" not in self.template:
            raise SettingError(f"template {self.template!r} needs {{}} where the name goes.")


@dataclasses.dataclass(frozen=True)
class Vocabulary:
    """Names with their text embeddings, (names, width). It is replaced whole, never edited."""

    labels: tuple[str, ...]
    vectors: np.ndarray

    def similarity(self, embeddings: np.ndarray) -> np.ndarray:
        """Return cosines, (images, names)."""
        # einsum stays on this thread; BLAS would leave workers spinning against the encoder's.
        return np.einsum("iw,nw->in", embeddings, self.vectors)


class ViewScorer:
    """Scores RGB `uint8` frames by FoCal's CLIP energy.

    Takes a `ScorerConfig`, or its fields as keywords: `ViewScorer(prompts=["mug", "bowl"])`.
    """

    def __init__(self, config: ScorerConfig | None = None, **settings: Any) -> None:
        self.config = dataclasses.replace(config or ScorerConfig(), **settings)
        file = self.config.prompts_file
        listed = read_prompts(Path(file).expanduser()) if file else ()
        self.encoder = Encoder(self.config)
        self._default_labels = listed or self.encoder.network.card.labels
        self.set_prompts(self.config.prompts)

    @property
    def labels(self) -> tuple[str, ...]:
        """The names behind the columns of `similarity`."""
        return self.vocabulary.labels

    def set_prompts(self, prompts: Sequence[str]) -> None:
        """Change what is recognised; none restores the file's names, or the ImageNet classes."""
        self.vocabulary = self.embed_prompts(prompts)

    def embed_prompts(self, prompts: Sequence[str]) -> Vocabulary:
        """Embed names without making them the scorer's own."""
        check_prompts(prompts)
        labels = tuple(name.strip() for name in prompts) or self._default_labels
        return Vocabulary(labels, self.encoder.embed_texts(self.sentences(labels)))

    def sentences(self, names: Sequence[str]) -> list[str]:
        """Put each name into the template."""
        return [self.config.template.replace("{}", name) for name in names]

    def similarity(self, images: Images, norms: np.ndarray | None = None) -> np.ndarray:
        """Return cosines, (images, prompts), optionally under a normalisation set."""
        return self.vocabulary.similarity(self.encoder.embed_images(images, norms))

    def energy(self, images: Images, norms: np.ndarray | None = None) -> np.ndarray:
        """Return energies, (images,); lower is more recognisable."""
        return view_energy(self.similarity(images, norms), self.config.top_weight)
