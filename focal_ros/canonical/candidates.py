"""Makes one frame's candidates and rates them. No picture goes through the encoder twice."""

import dataclasses
import hashlib
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from focal_ros.canonical.family import Family
from focal_ros.canonical.fitted import FittedEnergy, read
from focal_ros.canonical.warps import Rotation, disc
from focal_ros.errors import ModelError
from focal_ros.scoring.energy import view_energy
from focal_ros.scoring.scorer import ViewScorer

Energy = Callable[[Sequence[np.ndarray]], np.ndarray]
"""Rates RGB `uint8` pictures; lower is better."""

_LEAST_COSINE = 0.01


@dataclasses.dataclass(frozen=True)
class Energies:
    """The terms of the energy, each with its weight."""

    scorer: ViewScorer
    clip_weight: float
    top_weight: float
    normaliser: np.ndarray | None
    """The normalising prompt's embedding."""

    fitted: FittedEnergy | None
    fitted_weight: float
    others: Sequence[tuple[float, Energy]]

    def clip(self, embeddings: np.ndarray) -> np.ndarray:
        """Return the weighted CLIP energy."""
        similarity = self.scorer.vocabulary.similarity(embeddings)
        if self.normaliser is not None:
            similarity /= np.sqrt((embeddings * self.normaliser).sum(1).clip(_LEAST_COSINE))[
                :, None
            ]
        return self.clip_weight * view_energy(similarity, self.top_weight)


@dataclasses.dataclass(frozen=True)
class Ratings:
    """For some values of one family."""

    values: np.ndarray
    energy: np.ndarray
    """The sum of all terms but the fitted one."""

    readings: np.ndarray
    """The output of the family's fitted head; without one it has no columns."""

    def __add__(self, more: "Ratings") -> "Ratings":
        pairs = zip(vars(self).values(), vars(more).values(), strict=True)
        return Ratings(*map(np.concatenate, pairs))


class Candidates:
    """A chain of families on a small copy of a frame. One is varied while the others hold."""

    def __init__(
        self,
        rgb: np.ndarray,
        families: Sequence[Family],
        energies: Energies,
        values: Sequence[np.ndarray],
    ) -> None:
        self.families, self.energies, self.values = families, energies, list(values)
        self._network = energies.scorer.encoder.network
        detail = max(each.detail for each in families)
        self._small = shrunk(rgb, detail * self._network.card.spec.height)
        self._rated: dict[bytes, tuple[float, np.ndarray]] = {}

    @property
    def evaluations(self) -> int:
        """How many different pictures have been rated."""
        return len(self._rated)

    def before(self, stage: int) -> np.ndarray:
        """Return the picture that a family is given."""
        return self._through(self._small, range(stage))

    def rate(self, stage: int, values: np.ndarray) -> Ratings:
        """Rate the chain with each row of `values` for one family."""
        family, fitted = self.families[stage], self.energies.fitted
        head = fitted and fitted.head_for(family)
        given, later = self.before(stage), range(stage + 1, len(self.families))
        pictures = [family.apply(given, row) for row in values]
        cues = np.array([family.cues(each) if head else () for each in pictures])
        pixels = self._network.pixels([self._through(each, later) for each in pictures])
        energy, features = self._encode(pixels, bool(head), isinstance(family, Rotation))
        readings = head(np.hstack([features, cues])) if head else np.empty((len(values), 0))
        return Ratings(np.array(values), energy, readings)

    def _through(self, picture: np.ndarray, stages: range) -> np.ndarray:
        for stage in stages:
            if self.values[stage].any():
                picture = self.families[stage].apply(picture, self.values[stage])
        return picture

    def _encode(
        self, pixels: np.ndarray, for_head: bool, turning: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        shown = [disc(each) if for_head else each for each in pixels]
        keys = [hashlib.sha1(each.data).digest() for each in shown]
        new = {key: row for row, key in enumerate(keys) if key not in self._rated}
        if rows := list(new.values()):
            embeddings, features = read(self._network, [shown[row] for row in rows])
            energy = self.energies.clip(embeddings)
            # Corners that a turn has filled would count against it.
            others = [disc(pixels[row]) if turning else pixels[row] for row in rows]
            for weight, term in self.energies.others:
                rated = np.asarray(term(others), float)
                if rated.shape != energy.shape or not np.isfinite(rated).all():
                    raise ModelError(
                        f"An energy must give one finite number a picture, not {rated!r:.80}."
                    )
                energy = energy + weight * rated
            self._rated.update(zip(new, zip(energy, features, strict=True), strict=True))
        energies, found = zip(*(self._rated[key] for key in keys), strict=True)
        return np.array(energies), np.array(found)


def shrunk(rgb: np.ndarray, short_side: int) -> np.ndarray:
    """Return a picture no larger than `short_side` across."""
    height, width = rgb.shape[:2]
    if (scale := short_side / min(height, width)) >= 1:
        return rgb
    # Each side stays odd or even with the other, so that a centred square has whole pixels.
    size = [short_side + 2 * round((side * scale - short_side) / 2) for side in (width, height)]
    while min(rgb.shape[:2]) >= 2 * short_side:  # Halving is far cheaper than any other ratio.
        half = (rgb.shape[1] // 2, rgb.shape[0] // 2)
        rgb = cv2.resize(rgb[: 2 * half[1], : 2 * half[0]], half, interpolation=cv2.INTER_AREA)
    return cv2.resize(rgb, size, interpolation=cv2.INTER_AREA)
