"""Small pictures for the report."""

import io
import math

import cv2
import numpy as np
from PIL import Image

_LONGEST_PX, _QUALITY = 480, 72


def thumbnail(rgb: np.ndarray) -> np.ndarray:
    """Shrink a picture by a whole factor, which is several times faster than by any other."""
    factor = min(math.ceil(max(rgb.shape[:2]) / _LONGEST_PX), *rgb.shape[:2])
    height, width = rgb.shape[0] // factor, rgb.shape[1] // factor
    whole = rgb[: height * factor, : width * factor]
    return cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA)


def jpeg(rgb: np.ndarray) -> bytes:
    """Encode a picture."""
    Image.fromarray(rgb).save(file := io.BytesIO(), "JPEG", quality=_QUALITY)
    return file.getvalue()
