"""From image-to-prompt cosines to energies."""

import numpy as np

LOGIT_SCALE = 100.0
"""CLIP's trained inverse temperature."""


def view_energy(similarity: np.ndarray, top_weight: float) -> np.ndarray:
    """Score views by FoCal's `mean - top_weight * max`; lower is more recognisable.

    With `1 / top_weight` prompts or fewer, the best prompt adds more to the mean than the second
    term takes away, so the published formula would prefer the worst match. There the mean leaves
    the best prompt out.

    Args:
        similarity: Image-to-prompt cosines, (..., prompts).
        top_weight: Reward for the strongest prompt; positive.

    Returns:
        Energies, (...).
    """
    prompts, top = similarity.shape[-1], similarity.max(-1)
    if prompts * top_weight > 1:
        return similarity.mean(-1) - top_weight * top
    return (similarity.sum(-1) - top) / max(prompts - 1, 1) - top_weight * top
