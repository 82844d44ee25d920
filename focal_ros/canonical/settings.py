"""Settings of the repair of single frames."""

import dataclasses
from typing import Annotated, Literal

import msgspec

from focal_ros.errors import SettingError
from focal_ros.settings import NonNegative, Positive, Settings, refuse_unknown

ORDER = ("viewpoint", "night", "colour", "contrast", "rotation", "crop")
"""The built-in families, in the order that they are applied."""


@dataclasses.dataclass(frozen=True)
class CanonicalConfig(Settings):
    """How a frame is repaired."""

    vary: tuple[str, ...] = ()
    """Any of `rotation`, `colour`, `contrast`, `night`, `crop` and your own `module:Class`.

    In the node and in a search, none means no repair.
    """

    preset: Literal["ours", "published"] = "ours"
    """`published` is the paper's search and energy."""

    angles: Annotated[int, msgspec.Meta(ge=0, le=72)] = 8
    """How many even angles a rotation chooses from; 0 allows any angle."""

    check: bool = True
    """Let a good frame pass after one look, and stop a search as soon as it is sure."""

    clip_weight: NonNegative = 1.0
    """Of the CLIP energy."""

    clip_top_weight: Positive = 0.5
    """That energy's reward for the strongest prompt."""

    normalising_prompt: str = ""
    """A sentence whose cosine's root divides all the others, to discount a common backdrop."""

    fitted_weight: NonNegative = 0.015
    """Of the fitted energy, which is in nats. 0 turns it off."""

    fitted_energy: str = ""
    """A file from `focal calibrate`; empty takes the one that ships for the model."""

    diffusion_weight: NonNegative = 0.0
    """Of the diffusion energy."""

    diffusion_model: str = "google/ddpm-cifar10-32"
    """A diffusers pipeline, in pixels or in latents, by its hub name or folder."""

    diffusion_steps: tuple[Annotated[int, msgspec.Meta(ge=0)], ...] = (50, 150, 300)
    """The timesteps at which it is asked for the noise. The paper has 500 to 900, in latents."""

    day_reference: str = ""
    """A daytime picture of the same view. With it, `night` blends in a VAE's latent space."""

    vae_model: str = "stabilityai/sd-vae-ft-mse"
    """That VAE."""

    def __post_init__(self) -> None:
        super().__post_init__()
        words = (word.strip() for each in self.vary for word in each.split(","))
        vary = tuple(dict.fromkeys("colour" if w == "color" else w for w in words if w))
        refuse_unknown((name for name in vary if ":" not in name), ORDER, "family")
        object.__setattr__(self, "vary", vary)
        if not (self.clip_weight or self.fitted_weight or self.diffusion_weight):
            raise SettingError("Every energy has weight 0. Give one of them a weight.")
        if self.diffusion_weight and not self.diffusion_steps:
            raise SettingError("The diffusion energy needs at least one of diffusion_steps.")
