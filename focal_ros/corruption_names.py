"""The names of what can be wrong with a picture."""

from focal_ros.errors import SettingError, suggest

CORRUPTIONS = (
    *("gaussian_noise", "shot_noise", "impulse_noise"),
    *("defocus_blur", "glass_blur", "motion_blur", "zoom_blur"),
    *("snow", "frost", "fog", "brightness"),
    *("contrast", "elastic_transform", "pixelate", "jpeg_compression"),
)
VALIDATION_CORRUPTIONS = ("speckle_noise", "gaussian_blur", "spatter", "saturate")
"""These two are ImageNet-C's, which the simulator can apply."""

CAMERA_EFFECTS = ("low_light", "shake", "defocus", "dirt", "glare", "haze", "compression")
"""What a physical camera does, often several at once."""

FAULTS = ("black", "covered", "frozen", "saturated", "out_of_focus")
"""Such a picture is beyond repair, and is no evidence for an answer."""

CLEAN = "clean"


def check_corruption(name: str) -> None:
    """Refuse a name that is not among them."""
    known = (CLEAN, *CORRUPTIONS, *VALIDATION_CORRUPTIONS)
    if name not in known:
        raise SettingError(f"Unknown corruption '{name}'. {suggest(name, known)}")
