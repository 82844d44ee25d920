"""Trained slot models as files."""

from collections.abc import Sequence
from pathlib import Path

import torch

from focal_ros.runtime.stored import FileFormat
from focal_ros.slots.backbone import NAME
from focal_ros.slots.model import SlotModel
from focal_ros.slots.settings import FORMS

FORMAT = FileFormat("slots", 1, "slot model", "Make one with `focal slots train`.")
"""The version covers the layout, the model's structure and the tokens' features."""

SHIPPED = Path(__file__).parent / "heads"


def save_model(path: Path, form: str, model: SlotModel, fingerprint: str) -> None:
    """Write a model, with the fingerprint of the backbone that it was trained on, if any."""
    description = {"form": form, "masks": model.masks, "model": NAME, "fingerprint": fingerprint}
    FORMAT.save(
        path, description, {"weights": {k: v.numpy() for k, v in model.state_dict().items()}}
    )


def load_models(own: Sequence[str]) -> dict[str, tuple[SlotModel, str]]:
    """Return each form's model and its backbone's fingerprint. `own` files replace the shipped."""
    models = {}
    for path in (*(SHIPPED / f"{form}.safetensors" for form in FORMS), *map(Path, own)):
        with FORMAT.open(path.expanduser()) as (description, sections):
            weights = {name: torch.tensor(each) for name, each in sections["weights"].items()}
            model = SlotModel(len(weights["mean"]), description["masks"])
            shapes = [
                {k: v.numel() for k, v in each.items()} for each in (weights, model.state_dict())
            ]
            if shapes[0] != shapes[1] or not all(
                each.isfinite().all() for each in weights.values()
            ):
                raise ValueError("its weights do not fit")
            model.load_state_dict(weights)
            models[description["form"]] = (
                model.eval().requires_grad_(False),
                description["fingerprint"],
            )
    return models
