"""Rotation, colour and contrast on photos, by the paper's protocol."""

import argparse
import functools
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from scipy.special import softmax

from focal_ros.bench.common import Table, Tally, labelled_photos
from focal_ros.canonical.canonicalizer import Canonicalizer
from focal_ros.canonical.family import Family
from focal_ros.canonical.light import Colour, Contrast
from focal_ros.canonical.warps import Rotation
from focal_ros.frost.classifier import timm_network
from focal_ros.frost.settings import FrostConfig
from focal_ros.progress import track
from focal_ros.runtime.network import Network
from focal_ros.scoring.energy import LOGIT_SCALE, view_energy
from focal_ros.scoring.scorer import ViewScorer

EIGHT = np.arange(0, 360, 45.0)
ALL = ("rotation", "colour", "contrast")


class SharedModels:
    """The models and the data that the parts share."""

    def __init__(self, args: argparse.Namespace) -> None:
        self.args, self.scorer = args, ViewScorer()

    def count(self, share: float) -> int:
        """Scale a part's size with `--photos`."""
        return max(round(share * self.args.photos), 2)

    def photos(self, share: float) -> list[tuple[np.ndarray, int]]:
        """Return Flickr photos at CLIP's input size, with their classes."""
        images, labels = labelled_photos(self.args, "flickr", self.count(share))
        return list(zip(self.scorer.encoder.network.pixels(images), labels.tolist(), strict=True))

    def repair(self, *vary: str, **settings: Any) -> Canonicalizer:
        """Return a canonicalizer on the shared CLIP."""
        return Canonicalizer(None, self.scorer, vary=vary, **settings)

    def chances(
        self, images: Sequence[np.ndarray], similarity: np.ndarray | None = None
    ) -> np.ndarray:
        """Return CLIP's and ResNet-50's probabilities, (images, 2, classes)."""
        similarity = self.scorer.similarity(images) if similarity is None else similarity
        logits = LOGIT_SCALE * similarity, self._resnet(images)
        return softmax(np.stack(logits, 1), axis=-1)

    @functools.cached_property
    def _resnet(self) -> Network:
        return timm_network(FrostConfig.model, FrostConfig())


def answers(chances: np.ndarray, label: int) -> dict[str, bool]:
    """Tell whether CLIP and ResNet-50 are right."""
    clip, resnet = chances.argmax(1) == label
    return {"accuracy": clip, "resnet50_accuracy": resnet}


def turned(rgb: np.ndarray, degrees: float) -> np.ndarray:
    """Turn a picture as the paper does, padding from its edges."""
    return Rotation().apply(rgb, np.array([degrees % 360]))


def rotation(kit: SharedModels) -> Table:
    """Each photo comes at one of eight angles."""
    ours, tally = kit.repair("rotation"), Tally()
    for index, (photo, label) in enumerate(track(kit.photos(1), "Rotation")):
        given, right = turned(photo, EIGHT[index % 8]), -index % 8
        views = [turned(given, angle) for angle in EIGHT]
        similarity, repaired = kit.scorer.similarity([*views, photo]), ours(given)
        chances = kit.chances([*views, photo], similarity)
        chosen = {
            "no_repair": 0,
            "classical": _level_by_edges(given),
            "published": int(view_energy(similarity[:8], 0.5).argmin()),
            "ours": round(repaired.values["rotation_deg"] / 45),
            "true_inverse": right,
        }
        tally.add("upright", **answers(chances[8], label))
        tally.add("averaged", **answers(chances[:8].mean(0), label))
        for method, which in chosen.items():
            tally.add(method, **answers(chances[which], label))
            tally.add(method, right_angle=which == right)
        tally.add("ours", evaluations=repaired.evaluations)
        if index % 5 == 0:
            round_ = cv2.bitwise_and(given, cv2.circle(0 * given, (112, 112), 112, (255,) * 3, -1))
            tally.add(
                "ours_on_circles", right_angle=ours(round_).values["rotation_deg"] == EIGHT[right]
            )
            energy = view_energy(kit.scorer.similarity([turned(round_, a) for a in EIGHT]), 0.5)
            tally.add("published_on_circles", right_angle=energy.argmin() == right)
    table = tally.table()
    for metric in ("accuracy", "resnet50_accuracy"):
        upright, lost = (
            table["upright"][metric],
            table["upright"][metric] - table["no_repair"][metric],
        )
        for method in ("averaged", *chosen):
            table[method][f"{metric}_recovered"] = 1 - (upright - table[method][metric]) / (
                lost or 1
            )
    return table


def colour(kit: SharedModels) -> Table:
    """A random tint; the classical correction is white-patch."""
    return _light(kit, "colour", Colour(stretch=True), 3)


def contrast(kit: SharedModels) -> Table:
    """A random gamma; the classical correction centres the histogram."""
    return _light(kit, "contrast", Contrast(stretch=True), 5)


def untouched(kit: SharedModels) -> Table:
    """Good photos, with all three families on."""
    ours, tally = kit.repair(*ALL), Tally()
    for photo, label in track(kit.photos(3.125), "Untouched photos"):
        repaired = ours(photo)
        chances = kit.chances([photo, repaired.image] if repaired.changed else [photo])
        tally.add("no_repair", **answers(chances[0], label))
        tally.add("ours", **answers(chances[-1], label))
        tally.add(
            "ours",
            changed=repaired.changed,
            evaluations=repaired.evaluations,
            turned=repaired.values["rotation_deg"] > 0,
        )
    return tally.table()


def spoilt(photo: np.ndarray, family: Family, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the photo under random values from the family's whole range, and those values."""
    values = np.random.default_rng(seed).uniform(*np.transpose(family.limits))
    return family.apply(photo, values), values


def _light(kit: SharedModels, name: str, family: Family, steps: int) -> Table:
    repairs = {"published": kit.repair(name, preset="published"), "ours": kit.repair(name)}
    tally = Tally()
    for index, (photo, label) in enumerate(track(kit.photos(0.5), name.title())):
        given, values = spoilt(photo, family, index)
        classical = family.seeds(given)[0]
        images = {
            "original": photo,
            "no_repair": given,
            "classical": family.apply(given, classical),
        }
        images["true_inverse"] = family.apply(given, -values)
        tally.add("classical", error=abs(classical + values).mean())
        for method, repair in repairs.items():
            repaired = repair(given)
            images[method], found = repaired.image, repaired.steps[0][1]
            tally.add(method, evaluations=repaired.evaluations, error=abs(found + values).mean())
        chances = kit.chances(
            [*images.values(), *(family.apply(given, v) for v in family.grid(steps))]
        )
        for method, row in zip(images, chances, strict=False):
            tally.add(method, **answers(row, label))
        tally.add("averaged", **answers(chances[len(images) :].mean(0), label))
    return tally.table()


def _level_by_edges(rgb: np.ndarray) -> int:
    """Classical: make the strong edges level or upright, and put the brighter side on top."""
    inner = [cv2.cvtColor(turned(rgb, a), cv2.COLOR_RGB2GRAY)[34:-34, 34:-34] for a in EIGHT]
    dx, dy = (cv2.Sobel(inner[0], cv2.CV_32F, *order, ksize=5) for order in ((1, 0), (0, 1)))
    edges = dx + 1j * dy
    diagonal = int((edges**4 / (abs(edges) ** 2 + 1)).real.sum() < 0)
    tops = [each[:78].mean() - each[78:].mean() for each in inner[diagonal::2]]
    return diagonal + 2 * int(np.argmax(tops))
