"""Loads timm classifiers by name."""

import logging

import timm
from torch import nn

from focal_ros.errors import ModelError, suggest
from focal_ros.runtime.cache import offline_first
from focal_ros.runtime.model import Source
from focal_ros.runtime.pixels import InputSpec


def timm_source(name: str) -> Source:
    """Load pretrained weights with their preprocessing and class names."""
    known = timm.list_pretrained()
    if ":" not in name and not any(f"{tagged}.".startswith(f"{name}.") for tagged in known):
        raise ModelError(f"Unknown timm model '{name}'. {suggest(name, known)}")
    logging.disable(logging.ERROR)
    try:
        model = offline_first(lambda: timm.create_model(name, pretrained=True))
    except Exception as error:
        raise ModelError.unloadable(name, error) from error
    finally:
        logging.disable(logging.NOTSET)
    data = timm.data.resolve_model_data_config(model)
    spec = InputSpec(
        height=data["input_size"][1],
        width=data["input_size"][2],
        mean=tuple(data["mean"]),
        std=tuple(data["std"]),
        fit="squash" if data["crop_mode"] == "squash" else "crop",
        crop_fraction=min(data["crop_pct"], 1.0),
        interpolation=data["interpolation"],
    )
    return Source(model.eval(), name, spec, _labels(model))


def _labels(model: nn.Module) -> tuple[str, ...]:
    if names := getattr(model, "pretrained_cfg", {}).get("label_names"):
        return tuple(names)
    if subset := timm.data.infer_imagenet_subset(model):
        info = timm.data.ImageNetInfo(subset)
        return tuple(info.index_to_description(i).split(",")[0] for i in range(info.num_classes()))
    return ()
