"""`Canonicalizer`: repairs frames, so that any model behind it does better."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from focal_ros.canonical import searches
from focal_ros.canonical.candidates import Candidates, Energies, Energy
from focal_ros.canonical.family import Family
from focal_ros.canonical.fitted import open_fitted
from focal_ros.canonical.light import Colour, Contrast, Night
from focal_ros.canonical.repaired import Repaired, Step
from focal_ros.canonical.settings import ORDER, CanonicalConfig
from focal_ros.canonical.warps import Crop, Rotation, quarter_turned
from focal_ros.errors import SettingError
from focal_ros.files import read_image
from focal_ros.runtime.pixels import as_rgb
from focal_ros.scoring.scorer import ViewScorer
from focal_ros.settings import instantiate


class Canonicalizer:
    """Takes a `CanonicalConfig`, or its fields as keywords. With no family it varies rotation.

    Args:
        config: The settings.
        scorer: The CLIP to use, with its prompts.
        families: Your own, which come before those that `vary` names.
        energies: Your own, each with its weight.
    """

    def __init__(
        self,
        config: CanonicalConfig | None = None,
        scorer: ViewScorer | None = None,
        families: Sequence[Family] = (),
        energies: Sequence[tuple[float, Energy]] = (),
        **settings: Any,
    ) -> None:
        self.config = config = dataclasses.replace(config or CanonicalConfig(), **settings)
        names = sorted(config.vary, key=lambda name: ORDER.index(name) if name in ORDER else -1)
        scorer = scorer or ViewScorer()
        self.families = [*families, *(self._family(name, scorer) for name in names)]
        self.families = self.families or [Rotation(config.angles)]
        if config.diffusion_weight:
            from focal_ros.canonical.diffusion import DiffusionEnergy

            term = DiffusionEnergy.load(
                config.diffusion_model, config.diffusion_steps, scorer.config
            )
            energies = [*energies, (config.diffusion_weight, term)]
        prompt, network = config.normalising_prompt, scorer.encoder.network
        use_fitted = config.preset == "ours" and config.fitted_weight
        self.energies = Energies(
            scorer,
            config.clip_weight,
            config.clip_top_weight,
            scorer.encoder.embed_texts([prompt])[0] if prompt else None,
            open_fitted(config.fitted_energy, network) if use_fitted else None,
            config.fitted_weight,
            energies,
        )

    def __call__(self, rgb: np.ndarray) -> Repaired:
        """Repair one RGB `uint8` frame, (H, W, 3)."""
        rgb, first = as_rgb(rgb), list[Step]()
        turns = any(isinstance(each, Rotation) and each.steps % 4 == 0 for each in self.families)
        if turns and not self.config.check:
            # All quarter turns of a picture start from the same one, so they end the same too.
            quarters = min(
                range(4),
                key=lambda k: (quarter_turned(rgb, k).shape, quarter_turned(rgb, k).tobytes()),
            )
            first = [(Rotation(), np.array([90.0 * quarters]))]
        start = first[0][0].apply(rgb, first[0][1]) if first else rgb
        candidates = self.candidates(start, [each.identity for each in self.families])
        energy = self.search(candidates)
        steps = [*first, *zip(self.families, candidates.values, strict=True)]
        return Repaired(rgb, steps, energy, candidates.evaluations)

    def candidates(self, rgb: np.ndarray, values: Sequence[np.ndarray]) -> Candidates:
        """Set the families' chain up on a frame."""
        return Candidates(rgb, self.families, self.energies, values)

    def search(self, candidates: Candidates, stages: Sequence[int] | None = None) -> float:
        """Settle the families one after another, and return the last energy."""
        energy = np.nan
        for stage in range(len(self.families)) if stages is None else stages:
            candidates.values[stage], found = (
                searches.published(candidates, stage)
                if self.config.preset == "published"
                else searches.search(candidates, stage, self.config.check)
            )
            energy = energy if np.isnan(found) else found
        return energy

    def _family(self, name: str, scorer: ViewScorer) -> Family:
        config, published = self.config, self.config.preset == "published"
        if name == "viewpoint":
            raise SettingError(
                "A viewpoint needs a splat of the frame: pass a Viewpoint in families."
            )
        if name == "night" and config.day_reference:
            from focal_ros.canonical.latent_night import LatentNight

            day = read_image(Path(config.day_reference).expanduser())
            return LatentNight.load(config.vae_model, day, scorer.config)
        built_in = {
            "night": Night(),
            "colour": Colour(stretch=published),
            "contrast": Contrast(stretch=published),
            "rotation": Rotation(config.angles),
            "crop": Crop(),
        }
        family = built_in.get(name) or instantiate(name, "family")
        if not isinstance(family, Family):
            raise SettingError(f"{name} must be a subclass of focal_ros.Family.")
        return family
