"""`Identifier`: names a thing from pictures of it, with no robot."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from focal_ros.canonical.settings import CanonicalConfig
from focal_ros.errors import DataError
from focal_ros.files import read_image
from focal_ros.recognition.settings import AnswerConfig
from focal_ros.runtime.pixels import as_rgb
from focal_ros.scoring.scorer import ScorerConfig
from focal_ros.search.identify import decide
from focal_ros.search.models import load_models
from focal_ros.search.settings import SearchConfig
from focal_ros.search.types import Verdict
from focal_ros.settings import pick, refuse_unknown
from focal_ros.slots.settings import SlotsConfig

Picture = np.ndarray | str | os.PathLike[str]
"""RGB `uint8`, (H, W, 3), or a picture file."""

_FIELDS = (*dataclasses.fields(ScorerConfig), *dataclasses.fields(AnswerConfig))
SETTINGS = (*(field.name for field in _FIELDS), "unsure_confidence", "frost", "clip_codebook")


class Identifier:
    """Says what a thing is, or that it is none of the labels, as a search would.

    Takes any of `SETTINGS` as keywords: `Identifier(prompts=["mug", "bowl"], examples="parts")`.
    """

    def __init__(self, **settings: Any) -> None:
        refuse_unknown(settings, SETTINGS, "setting")
        self.config, scoring = pick(SearchConfig, settings), pick(ScorerConfig, settings)
        loaded = load_models(scoring, self.config, CanonicalConfig(), SlotsConfig())
        self.models = loaded.for_goal("")

    def __call__(self, pictures: Picture | Sequence[Picture]) -> Verdict:
        """Name the one thing that fills a picture, or several pictures from different sides."""
        if isinstance(pictures, str | os.PathLike) or getattr(pictures, "ndim", 4) < 4:
            pictures = [pictures]  # type: ignore[list-item]
        if not (frames := list(map(_read, pictures))):
            raise DataError("There is no picture to name. Pass one or more.")
        # FROST judges each picture afresh, since they are no stream.
        scores = [self.models.restarted().rate([rgb], rgb)[0] for rgb in frames]
        answer = decide(self.models.namer.name(scores), self.config)
        return Verdict.of(answer, self.config.unsure_confidence)


def _read(picture: Picture) -> np.ndarray:
    return read_image(Path(picture)) if isinstance(picture, str | os.PathLike) else as_rgb(picture)
