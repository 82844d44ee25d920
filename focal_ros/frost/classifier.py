"""`Frost`: a classifier that swaps its normalisation set to suit each frame."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.special import softmax

from focal_ros.corruption_names import CLEAN
from focal_ros.errors import ModelError
from focal_ros.frost.codebook import Codebook, Diagnosis, open_codebook, shipped_codebook
from focal_ros.frost.health import picture_fault
from focal_ros.frost.settings import FrostConfig
from focal_ros.runtime.cache import file_stamps
from focal_ros.runtime.device import RuntimeConfig
from focal_ros.runtime.model import Source
from focal_ros.runtime.network import Network
from focal_ros.runtime.pixels import Images


@dataclasses.dataclass(frozen=True)
class Recognition:
    """A classifier's answer for one frame."""

    class_index: int
    label: str
    probability: float


def timm_network(name: str, config: RuntimeConfig) -> Network:
    """Put a timm model on the tuned path."""

    def load() -> Source:
        from focal_ros.frost.timm_models import timm_source

        return timm_source(name)

    return Network(load, config, ("timm", name, file_stamps(name)))


def run_blended(
    network: Network, codebook: Codebook, pixels: np.ndarray, seen: Sequence[Diagnosis]
) -> np.ndarray:
    """Return the network's outputs, running each frame wholly under its own blend of sets."""
    outputs: dict[int, np.ndarray] = {}
    for blend in {each.blend for each in seen}:
        rows = [row for row, other in enumerate(seen) if other.blend == blend]
        outputs.update(zip(rows, network(pixels[rows], codebook.norms(blend)), strict=True))
    return np.stack([outputs[row] for row in range(len(seen))]) if seen else network(pixels)


def recognise(logits: np.ndarray, labels: Sequence[str], top: int = 1) -> list[Recognition]:
    """Rank one frame's class scores; classes without a name go by their index."""
    if logits.ndim != 1:
        raise ModelError(
            f"The model gives {logits.shape} per frame, not class scores. Use outputs()."
        )
    chances = softmax(logits)
    return [
        Recognition(index, labels[index] if labels else str(index), float(chances[index]))
        for index in np.argsort(-chances, kind="stable")[:top].tolist()
    ]


class Frost:
    """Wraps a timm model by name, or any `Network`, with its codebook.

    Takes a `FrostConfig`, or its fields as keywords.
    """

    def __init__(
        self, config: FrostConfig | None = None, network: Network | None = None, **settings: Any
    ) -> None:
        config = dataclasses.replace(config or FrostConfig(), **settings)
        self.network = network or timm_network(config.model, config)
        self.codebook = open_codebook(config.codebook, self.network)

    def outputs(self, images: Images) -> tuple[np.ndarray, list[Diagnosis]]:
        """Return the adapted network's outputs, and each frame's diagnosis."""
        pixels = self.network.pixels(images)
        diagnoses = [self.codebook.diagnose(frame) for frame in pixels]
        named = [x.unless(picture_fault(frame)) for x, frame in zip(diagnoses, pixels, strict=True)]
        return run_blended(self.network, self.codebook, pixels, diagnoses), named

    def classify(self, images: Images) -> list[tuple[Recognition, Diagnosis]]:
        """Name each frame and its corruption."""
        outputs, diagnoses = self.outputs(images)
        answers = [recognise(logits, self.network.card.labels)[0] for logits in outputs]
        return list(zip(answers, diagnoses, strict=True))


def frame_classifier(
    config: FrostConfig, adapt: bool
) -> Callable[[np.ndarray], tuple[Recognition, Diagnosis | None, str]]:
    """Return what gives a frame's answer, its diagnosis and the normalisation set that was used.

    Without `adapt` the model runs as trained, and needs a codebook only for the diagnosis.
    """
    network = timm_network(config.model, config)
    needed = adapt or config.codebook
    codebook = open_codebook(config.codebook, network) if needed else shipped_codebook(network)

    def classify(rgb: np.ndarray) -> tuple[Recognition, Diagnosis | None, str]:
        pixels = network.pixels([rgb])
        seen = codebook.diagnose(pixels[0]).unless(picture_fault(rgb)) if codebook else None
        norm_set = seen.norm_set if adapt and seen else CLEAN
        logits = network(
            pixels, codebook.norms(seen.blend) if adapt and codebook and seen else None
        )[0]
        return recognise(logits, network.card.labels)[0], seen, norm_set

    return classify
