"""Brings frames of any size to a network's input size, as its own preprocessing would."""

import dataclasses
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Literal

import numpy as np
from PIL import Image

from focal_ros.errors import DataError
from focal_ros.runtime.device import cores

if TYPE_CHECKING:
    from torch import Tensor

Images = np.ndarray | Sequence[np.ndarray]
"""RGB `uint8` frames: an array (N, H, W, 3), or a sequence of (H, W, 3) or mono (H, W) arrays.

Torch tensors may stand in for the arrays.
"""

_POOL = ThreadPoolExecutor(cores(), "resize")


@dataclasses.dataclass(frozen=True)
class InputSpec:
    """What a network expects. The defaults are those of most ImageNet classifiers."""

    height: int = 224
    width: int = 224
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)
    fit: Literal["crop", "squash", "pad"] = "crop"
    crop_fraction: float = 1.0
    interpolation: str = "bicubic"

    def cut(self, width: int, height: int) -> tuple[int, int, int, int]:
        """Return the width and height to resize a frame to, and the left and top of the crop."""
        full_w, full_h = int(self.width / self.crop_fraction), int(self.height / self.crop_fraction)
        if self.fit == "crop":
            full_w, full_h = (
                max(full_w, width * full_h // height),
                max(full_h, height * full_w // width),
            )
        return full_w, full_h, round((full_w - self.width) / 2), round((full_h - self.height) / 2)


def to_pixels(images: Images, spec: InputSpec) -> np.ndarray:
    """Return (N, height, width, 3) `uint8`. A frame that already has that size is left alone."""
    check_batch(images)
    pixels = np.empty((len(images), spec.height, spec.width, 3), np.uint8)

    def fill(index: int) -> None:
        pixels[index] = _fit(on_host(images[index]), spec)

    list((_POOL.map if len(images) > 1 else map)(fill, range(len(images))))
    return pixels


def check_batch(images: Images) -> None:
    """Refuse a single frame where several are expected."""
    if isinstance(images, np.ndarray) and images.ndim == 3 and images.shape[-1] == 3:
        raise DataError(f"Expected a batch (N, H, W, 3), got {images.shape}. Pass [image].")


def on_host(image: "np.ndarray | Tensor") -> np.ndarray:
    """Return a frame as an array, also if it is a tensor on a GPU."""
    return np.asarray(image.cpu() if hasattr(image, "cpu") else image)


def as_rgb(image: np.ndarray) -> np.ndarray:
    """Check a frame, and give a mono one three channels."""
    image = np.asarray(image)
    if (
        image.dtype != np.uint8
        or image.ndim < 2
        or image.shape[2:] not in ((), (1,), (3,))
        or not image.size
    ):
        raise DataError(
            f"Expected one uint8 frame, (H, W, 3) or (H, W), got {image.dtype} {image.shape}."
        )
    return np.ascontiguousarray(np.broadcast_to(np.atleast_3d(image), (*image.shape[:2], 3)))


def _fit(image: np.ndarray, spec: InputSpec) -> np.ndarray:
    if image.ndim == 3 and image.shape[2] == 1:
        image = image[..., 0]
    if image.dtype != np.uint8 or image.ndim < 2 or image.shape[2:] not in ((), (3,)):
        raise DataError(f"Expected uint8 (H, W, 3) or (H, W), got {image.dtype} {image.shape}.")
    if not image.size:
        raise DataError(f"An image is empty: {image.shape}.")
    if image.shape[:2] != (spec.height, spec.width):
        image = _resize(_halved(image, spec), spec)
    return np.atleast_3d(image)


def _halved(image: np.ndarray, spec: InputSpec) -> np.ndarray:
    """Average 2x2 blocks while the frame stays twice the target: far cheaper than filtering."""
    while min(image.shape[0] / spec.height, image.shape[1] / spec.width) >= 4:
        import cv2

        height, width = image.shape[0] // 2, image.shape[1] // 2
        even = image[: 2 * height, : 2 * width]
        image = cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA)
    return image


def _resize(image: np.ndarray, spec: InputSpec) -> np.ndarray:
    from PIL import ImageOps

    size = (spec.width, spec.height)
    picture, resample = Image.fromarray(image), Image.Resampling[spec.interpolation.upper()]
    if spec.fit == "pad":
        return np.asarray(ImageOps.pad(picture, size, resample))
    # The same pixels as resizing the whole frame and then cropping, without computing the rest.
    height, width = image.shape[:2]
    full_w, full_h, left, top = spec.cut(width, height)
    box = (
        left * width / full_w,
        top * height / full_h,
        (left + spec.width) * width / full_w,
        (top + spec.height) * height / full_h,
    )
    return np.asarray(picture.resize(size, resample, box))
