"""The ImageNet-C corruptions, made repeatable."""

import threading

import numpy as np

from focal_ros.errors import SettingError, suggest

CORRUPTIONS = (
    *("gaussian_noise", "shot_noise", "impulse_noise"),
    *("defocus_blur", "glass_blur", "motion_blur", "zoom_blur"),
    *("snow", "frost", "fog", "brightness"),
    *("contrast", "elastic_transform", "pixelate", "jpeg_compression"),
)
VALIDATION_CORRUPTIONS = ("speckle_noise", "gaussian_blur", "spatter", "saturate")
CLEAN = "clean"

_GLOBAL_GENERATOR = threading.Lock()


def check_corruption(name: str) -> None:
    """Refuse a name that `corrupt` does not know."""
    known = (CLEAN, *CORRUPTIONS, *VALIDATION_CORRUPTIONS)
    if name not in known:
        raise SettingError(f"Unknown corruption '{name}'. {suggest(name, known)}")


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
