"""`Segmenter`: splits a picture, some posed views or a point cloud into objects."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
import torch

from focal_ros.errors import DataError, ModelError
from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.robot import Frame
from focal_ros.runtime.device import RuntimeConfig
from focal_ros.runtime.network import Network
from focal_ros.runtime.pixels import as_rgb
from focal_ros.runtime.threads import torch_threads
from focal_ros.slots.adaptation import SceneFit, adapt
from focal_ros.slots.backbone import NAME, backbone
from focal_ros.slots.clouds import Cloud
from focal_ros.slots.masks import parted, pixel_labels
from focal_ros.slots.model_files import load_models
from focal_ros.slots.settings import SlotsConfig
from focal_ros.slots.tokens import Tokens, ViewedRegion, image_tokens, view_tokens

MAX_VIEWS = 32
Cancelled = Callable[[], bool]
Labels = TypeVar("Labels", np.ndarray, list[np.ndarray])

_PRICES = {"image": 2.0, "multiview": 4.0, "points": 15.0}
"""In nats for each view: how much of the reconstruction's error a slot must remove."""

_LEAST_SHARE = 0.005
"""Of all that is not background."""

_RAYS_AT_ONCE = 1 << 15


@dataclasses.dataclass(frozen=True)
class Segmentation(Generic[Labels]):
    """What a scene holds."""

    labels: Labels
    """`uint16`: 0 for the background, then the objects from the largest. A list, for views."""

    steps: int
    """Of adaptation."""

    _views: tuple[SceneFit, ViewedRegion] | None = dataclasses.field(default=None, repr=False)

    @torch.no_grad()
    def render(self, T_world_optical: np.ndarray, camera: Pinhole) -> np.ndarray:
        """Paint the slots of posed views from a new pose. The picture is coarse."""
        if not self._views:
            raise DataError("Only a segmentation of posed views can be rendered.")
        fit, stage = self._views
        rays = (
            torch.tensor(x).float()[None].split(_RAYS_AT_ONCE, 1)
            for x in stage.rays(T_world_optical, camera)
        )
        parts = [
            fit.model.render(fit.slots, Tokens(d, o, d, d))[0] for o, d in zip(*rays, strict=True)
        ]
        return (
            (255 * torch.cat(parts).clamp(0, 1)).round().byte().view(camera.height, -1, 3).numpy()
        )


class Segmenter:
    """Takes a `SlotsConfig`, or its fields as keywords. Nothing carries over between scenes.

    Each method takes a function that may cancel the adaptation; the result so far is returned.
    """

    def __init__(
        self,
        config: SlotsConfig | None = None,
        runtime: RuntimeConfig | None = None,
        **settings: Any,
    ) -> None:
        self.config = dataclasses.replace(config or SlotsConfig(), **settings)
        self.models = load_models(self.config.slot_models)
        self._runtime = runtime or RuntimeConfig()

    @functools.cached_property
    def backbone(self) -> Network:
        """Point clouds do not need it, so it is loaded on first use."""
        network = backbone(self._runtime)
        if {each for _, each in self.models.values()} - {network.card.fingerprint, ""}:
            raise ModelError(f"The slot models are for other weights of {NAME}. Train them again.")
        return network

    def image(self, rgb: np.ndarray, cancelled: Cancelled = bool) -> Segmentation[np.ndarray]:
        """Split one RGB `uint8` picture."""
        tokens = image_tokens(self.backbone([rgb := as_rgb(rgb)])[0])
        with torch_threads(1):
            fit = self._fit("image", tokens, 1, cancelled)
            labels = parted(pixel_labels(fit.chances().numpy(), rgb))
        return Segmentation(_by_size([labels])[0], fit.steps)

    def views(
        self, frames: Sequence[Frame], cancelled: Cancelled = bool
    ) -> Segmentation[list[np.ndarray]]:
        """Split views of one place, in a world whose z is up. An object has one label in all."""
        if not 2 <= len(frames) <= MAX_VIEWS:
            raise DataError(f"Give 2 to {MAX_VIEWS} views, not {len(frames)}.")
        frames = [dataclasses.replace(each, rgb=as_rgb(each.rgb)) for each in frames]
        tokens, stage = view_tokens(self.backbone([each.rgb for each in frames]), frames)
        with torch_threads(1):
            fit = self._fit("multiview", tokens, len(frames), cancelled)
            chances = np.split(fit.chances().numpy(), len(frames), 1)
            labels = list(map(pixel_labels, chances, (each.rgb for each in frames)))
        return Segmentation(_by_size(labels), fit.steps, (fit, stage))

    def points(self, points: np.ndarray, cancelled: Cancelled = bool) -> Segmentation[np.ndarray]:
        """Split what stands on the main plane of (..., 3), in metres in the sensor's frame."""
        if (points := np.asarray(points)).shape[-1:] != (3,):
            raise DataError(f"Expected points (..., 3), but got {points.shape}.")
        if not len((cloud := Cloud.of(points.reshape(-1, 3))).voxels):
            return Segmentation(np.zeros(points.shape[:-1], np.uint16), 0)
        tokens, chosen = cloud.tokens()
        with torch_threads(1):
            fit = self._fit("points", tokens, 1, cancelled)
            labels = cloud.spread(fit.chances().argmax(0).numpy(), chosen)
        return Segmentation(_by_size([labels.reshape(points.shape[:-1])])[0], fit.steps)

    def _fit(self, form: str, tokens: Tokens, views: int, cancelled: Cancelled) -> SceneFit:
        tensors = tokens.map(lambda each: torch.tensor(each, dtype=torch.float32)[None])
        with torch.enable_grad():
            return adapt(
                self.models[form][0], tensors, views, _PRICES[form], self.config, cancelled
            )


def _by_size(labels: list[np.ndarray]) -> list[np.ndarray]:
    """Number the objects from the largest, and drop specks."""
    count = max(int(each.max(initial=0)) for each in labels) + 1
    sizes = np.sum([np.bincount(each.ravel(), minlength=count)[1:] for each in labels], 0)
    order = np.argsort(-sizes, kind="stable")[: (sizes > _LEAST_SHARE * sizes.sum()).sum()]
    new = np.zeros(count, np.uint16)
    new[order + 1] = np.arange(1, len(order) + 1)
    return [new[each] for each in labels]
