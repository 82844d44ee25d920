"""The names of the ImageNet-C corruptions, which FROST reports and the simulator applies."""

from focal_ros.errors import SettingError, suggest

CORRUPTIONS = (
    *("gaussian_noise", "shot_noise", "impulse_noise"),
    *("defocus_blur", "glass_blur", "motion_blur", "zoom_blur"),
    *("snow", "frost", "fog", "brightness"),
    *("contrast", "elastic_transform", "pixelate", "jpeg_compression"),
)
VALIDATION_CORRUPTIONS = ("speckle_noise", "gaussian_blur", "spatter", "saturate")
CLEAN = "clean"


def check_corruption(name: str) -> None:
    """Refuse a name that is not among them."""
    known = (CLEAN, *CORRUPTIONS, *VALIDATION_CORRUPTIONS)
    if name not in known:
        raise SettingError(f"Unknown corruption '{name}'. {suggest(name, known)}")
