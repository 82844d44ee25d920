"""Fits `Fusion`, by the likelihood of the right answer under lists of many lengths."""

import argparse
import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np
from scipy import optimize

from focal_ros.bench.answers.scenes import draw_list, scenes
from focal_ros.bench.common import labelled_photos
from focal_ros.bench.search.methods import UNHURRIED, Subject
from focal_ros.recognition.candidates import Candidates
from focal_ros.recognition.steering import Score
from focal_ros.recognition.zero_shot import Fusion, chances_of, fused_logits
from focal_ros.scoring.encoder import Encoder
from focal_ros.search.identify import Identify

_LENGTHS = (1, 2, 5, 10, 100, 1000)
_UNLISTED = 0.5
"""The odds that a short list is taken to lack the thing. A longer one leaves less out."""

_PHOTO_WEIGHT = 0.3
_MISLABELLED = 0.005
_NONE = np.empty(0)


@dataclasses.dataclass
class Seen:
    """Some views of one thing, as both models embed them. Without a label, there is no thing."""

    label: str
    strong: np.ndarray
    steering: np.ndarray
    log_weights: np.ndarray
    quality: np.ndarray
    solid: float = 0.0

    @classmethod
    def of(cls, label: str, views: Sequence[Score], strong: Encoder, solid: float = 0.0) -> "Seen":
        """Embed views that CLIP has scored."""
        steering = np.array([view.embedding for view in views])
        log_weights, quality = np.array([(view.log_weight, view.quality) for view in views]).T
        embeddings = strong.embed_images([view.crop for view in views])
        return cls(label, embeddings, steering, log_weights, quality, solid)


def _strong(subject: Subject) -> Encoder:
    model = subject.models().answering
    assert isinstance(model, Encoder)
    return model


def collect(subject: Subject) -> list[Seen]:
    """Look at one object's scenes from every side."""
    found, strong = [], _strong(subject)
    for scene in scenes(subject, 2):
        models = subject.models()
        task = Identify(dataclasses.replace(models, answering=None), UNHURRIED, scene.target)
        views = [view for frame in scene.frames if (view := task.observe(frame, True))]
        found.append(
            Seen.of("" if scene.empty else subject.label, views, strong, task.placing.solid)
        )
    return found


def collect_photos(args: argparse.Namespace, subject: Subject, count: int) -> list[Seen]:
    """Look at photos of ImageNet's classes, since the scans are of few kinds."""
    models = subject.models()
    strong = _strong(subject)
    return [
        Seen.of(subject.vocabulary[index], models.restarted().rate([photo], photo), strong)
        for photo, index in zip(*labelled_photos(args, "imagenet", count), strict=True)
    ]


@dataclasses.dataclass(frozen=True)
class _Question:
    """One list, asked of one thing, with several choices of its views."""

    candidates: Candidates
    seen: Seen
    strong: np.ndarray
    steering: np.ndarray
    log_weights: np.ndarray
    """(choices, views); minus infinity leaves a view out."""

    right: int
    weight: float

    def loss(self, fusion: Fusion) -> float:
        logits = fused_logits(
            self.strong, self.steering, self.log_weights, self.seen.quality, fusion
        )
        chances = chances_of(logits, self.candidates, fusion, self.seen.solid)[:, self.right]
        return -self.weight * float(np.log(chances + _MISLABELLED).mean())


def questions(seen: Sequence[Seen], subject: Subject) -> list[_Question]:
    """Ask each thing with lists of many lengths, with and without its own label."""
    random, scorer, found = np.random.default_rng(0), subject.clip.encoder.scorer, []
    strong = _strong(subject)
    things = sorted({each.label for each in seen if len(each.quality) > 1} - {""})
    for each in seen:
        views = len(each.quality)
        left_out = random.random((views, views)).argsort(1) > np.arange(views)[:, None] % 4
        for length, listed in itertools.product(random.choice(_LENGTHS, 2), (True, False)):
            listed &= bool(each.label)
            pool = things if length < len(things) and random.random() < 0.5 else subject.vocabulary
            labels = draw_list(pool, each.label, length, listed, random)
            candidates = Candidates.of(labels, scorer, strong)
            cosines = (each.strong @ candidates.strong.T, each.steering @ candidates.steering.T)
            # The vectors of thousands of lists would fill the memory.
            candidates = dataclasses.replace(
                candidates, strong=_NONE, steering=_NONE, meanings=_NONE
            )
            right = 0 if listed else len(labels) + (not each.label)
            odds = _UNLISTED * (candidates.unlisted if each.label else 1)
            weight = (1 if listed else odds) / (1 + odds) * (1 if views > 1 else _PHOTO_WEIGHT)
            log_weights = np.where(left_out, -np.inf, each.log_weights)
            found.append(_Question(candidates, each, *cosines, log_weights, right, weight))
    return found


def fit(asked: Sequence[_Question], start: Fusion) -> Fusion:
    """Return the likeliest fusion. A weight that starts at 0 stays 0."""

    def fusion(factors: np.ndarray) -> Fusion:
        return Fusion(*(factors * start).tolist())

    def loss(factors: np.ndarray) -> float:
        return sum(each.loss(fusion(factors)) for each in asked)

    options = {"eps": 1e-3, "ftol": 1e-4}  # The cosines have single precision.
    found = optimize.minimize(loss, np.ones(len(start)), method="L-BFGS-B", options=options)
    return fusion(found.x)
