"""What the rivals see: OWL-ViT's detections and CLIP's values, all round each station."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import open_clip
import torch
from scipy.special import expit
from torch import Tensor, nn

from focal_ros.bench.find.homes import ROBOT, SENSORS, Building, furnished
from focal_ros.geometry.robot import Frame
from focal_ros.recognition.catalogue import bare_name
from focal_ros.runtime.cache import offline_first
from focal_ros.runtime.device import RuntimeConfig
from focal_ros.runtime.model import Source
from focal_ros.runtime.network import Network
from focal_ros.runtime.pixels import InputSpec
from focal_ros.scoring.scorer import ViewScorer
from focal_ros.search.sighting import point_at
from focal_ros.sim.simulator import Simulator
from focal_ros.slots.backbone import require_transformers

NAME = "google/owlvit-base-patch32"
HEADINGS = np.arange(6) * np.pi / 3
_TILT, _KEPT = np.radians(20), 3


@dataclasses.dataclass(frozen=True)
class Panorama:
    """For each text: rows of a score and a position, and a value for each heading."""

    detections: dict[str, list[tuple[float, float, float, float]]]
    values: dict[str, list[float]]


def look_round(job: tuple[Building, int]) -> Panorama:
    """Turn the camera right round at one station."""
    building, station = job
    home = furnished(building)
    texts = (*home.absent, *home.furniture, *home.boxes)
    x, y = home.stations[station]
    world = dataclasses.replace(home.world, start=(x, y, 0.0))
    simulator, frames = Simulator(world, ROBOT, SENSORS, home.renderer), []
    for heading in HEADINGS:
        simulator.body.head[:] = heading, _TILT
        simulator.body.time_s += 1
        frames.append(simulator.capture())
    found = [detect(frame, texts) for frame in frames]
    scorer = _scorer()
    ahead = scorer.encoder.embed_texts(
        [f"Seems like there is a {bare_name(it)} ahead." for it in texts]
    )
    values = ahead @ scorer.encoder.embed_images([frame.rgb for frame in frames]).T
    detections = {text: [row for each in found for row in each[text]] for text in texts}
    return Panorama(detections, dict(zip(texts, values.tolist(), strict=True)))


def detect(
    frame: Frame, texts: tuple[str, ...]
) -> dict[str, list[tuple[float, float, float, float]]]:
    """Return each text's best boxes, placed by depth."""
    embeddings, shift, scale, boxes = (each[0] for each in _network().outputs([frame.rgb]))
    scores, camera = expit((embeddings @ _queries(texts).T + shift) * scale), frame.camera
    found: dict[str, list[tuple[float, float, float, float]]] = {text: [] for text in texts}
    for text, own in zip(texts, scores.T, strict=True):
        for index in np.argsort(-own)[:_KEPT]:
            column, row, width, height = boxes[index] * ((camera.width, camera.height) * 2)
            x, y, z = point_at(frame, column, row, min(width, height) / 4, 5.0).tolist()
            found[text].append((float(own[index]), x, y, z))
    return found


class _Boxes(nn.Module):
    """All of the detector that does not depend on the text."""

    def __init__(self) -> None:
        super().__init__()
        self.model = _load()

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        grid, head = self.model.image_embedder(images)[0], self.model.class_head
        features = grid.flatten(1, 2)
        embeddings = nn.functional.normalize(head.dense0(features), dim=-1)
        scale = head.elu(head.logit_scale(features)) + 1
        return (
            embeddings,
            head.logit_shift(features),
            scale,
            self.model.box_predictor(features, grid),
        )


def _load() -> Any:
    """Its parts are attributes whose types only show at run time."""
    detector = require_transformers().OwlViTForObjectDetection
    return offline_first(lambda: detector.from_pretrained(NAME)).eval()


@functools.cache
def _scorer() -> ViewScorer:
    return ViewScorer(threads=1)


@functools.cache
def _network() -> Network:
    clip = _scorer().encoder.network.card.spec
    spec = InputSpec(768, 768, clip.mean, clip.std, "squash")
    return Network(lambda: Source(_Boxes(), NAME, spec), RuntimeConfig(threads=1), NAME)


@functools.cache
@torch.no_grad()
def _queries(texts: Sequence[str]) -> np.ndarray:
    sentences = [f"a photo of a {bare_name(text)}" for text in texts]
    tokens = open_clip.tokenize(sentences, 16)  # Its words and its padding are CLIP's.
    towers = _load().owlvit
    vectors = towers.text_projection(towers.text_model(tokens, (tokens > 0).long())[1])
    return np.asarray(nn.functional.normalize(vectors, dim=-1))
