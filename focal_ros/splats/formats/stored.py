"""What the splat formats share: the size limit, and the way that training stores values."""

from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit

from focal_ros.errors import SceneError
from focal_ros.splats.gaussians import MAX_GAUSSIANS, SH_DC, Gaussians

if TYPE_CHECKING:
    from gsply import GSData


def check_count(count: int, path: Path) -> None:
    """Refuse what a header claims, before anything is allocated for it."""
    if not 0 <= count <= MAX_GAUSSIANS:
        raise SceneError(
            f"{path} claims {count:,} Gaussians; the limit is {MAX_GAUSSIANS:,}. "
            "Crop or thin the scene."
        )


def activate(stored: "GSData | SimpleNamespace") -> Gaussians:
    """Convert from log scales, logit opacities and DC coefficients, named as gsply names them."""
    harmonics = np.zeros((len(stored.means), 0, 3)) if stored.shN is None else stored.shN
    return Gaussians(
        stored.means,
        np.exp(stored.scales),
        stored.quats,
        expit(stored.opacities),
        stored.sh0 * SH_DC + 0.5,
        harmonics,
    )
