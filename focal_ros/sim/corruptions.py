"""The ImageNet-C corruptions, made repeatable."""

import threading

import numpy as np

from focal_ros.corruption_names import CLEAN, check_corruption

_GLOBAL_GENERATOR = threading.Lock()


def corrupt(image: np.ndarray, name: str, severity: int, seed: int) -> np.ndarray:
    """Corrupt RGB `uint8` (H, W, 3) at a severity from 1 to 5; the same seed gives the same."""
    check_corruption(name)
    if name == CLEAN:
        return image
    import imagecorruptions

    own_seed = {"seed": seed} if name in ("impulse_noise", "glass_blur") else {}
    with _GLOBAL_GENERATOR:  # The other corruptions draw from NumPy's global generator.
        state = np.random.get_state()
        np.random.seed(seed)
        try:
            return np.ascontiguousarray(imagecorruptions.corrupt(image, severity, name, **own_seed))
        finally:
            np.random.set_state(state)
