"""Turns a stored picture into what a viewer shows: upright, 8-bit sRGB, white where transparent."""

import contextlib
import io
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

MAX_PIXELS = 256_000_000
_HEIF_BRANDS = (b"ftyphei", b"ftyphev", b"ftypmif1", b"ftypmsf1")
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
"""What undoes each EXIF orientation."""

# Pillow's own limit is below a phone's 200 megapixels.
Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


def open_picture(path: Path) -> Image.Image:
    """Read the header, whatever the suffix says, and refuse a picture that is too large."""
    with path.open("rb") as file:
        if file.read(12)[4:].startswith(_HEIF_BRANDS):
            import pillow_heif

            pillow_heif.register_heif_opener()
    picture = Image.open(path)
    if picture.width * picture.height > MAX_PIXELS:
        picture.close()
        raise ValueError(f"it is over the limit of {MAX_PIXELS // 10**6} megapixels")
    return picture


def as_shown(picture: Image.Image, most_pixels: int) -> tuple[np.ndarray, int]:
    """Return RGB `uint8`, and the power of two by which it was shrunk to fit `most_pixels`."""
    (width, height), factor = picture.size, 1
    while width * height > most_pixels * factor**2:
        factor *= 2
    picture.draft(picture.mode, (max(width // factor, 1), max(height // factor, 1)))
    rest = factor // round(width / picture.width)  # A JPEG shrinks while it is decoded.
    shown = _loaded(picture)
    if shown.has_transparency_data:
        shown = shown if shown.mode == "RGBA" else shown.convert("RGBA")
    elif shown.mode not in ("RGB", "L", "CMYK"):
        shown = shown.convert("RGB")
    shown = shown.reduce(rest) if rest > 1 else shown
    alpha = shown.getchannel("A") if shown.mode == "RGBA" else None
    shown = _in_srgb(shown.convert("RGB") if alpha else shown, picture.info.get("icc_profile"))
    if alpha:
        shown = Image.composite(shown, Image.new("RGB", shown.size, "white"), alpha)
    with contextlib.suppress(Exception):  # Viewers show a photo whose EXIF is damaged.
        shown = shown.transpose(_TURNS[picture.getexif()[ExifTags.Base.Orientation]])
    return np.asarray(shown), factor


def to_8_bits(pixels: np.ndarray) -> np.ndarray:
    """Scale deeper pixels so that they keep their contrast.

    Sensors put 10, 12 or 14 bits in 16, so the range is the least of those that holds the picture.
    One that uses under a quarter of its range, as a thermal camera's does, is stretched.
    """
    sample = pixels[:: len(pixels) // 256 + 1, :: pixels.shape[1] // 256 + 1]
    sample = sample[np.isfinite(sample)]
    low, high = np.quantile(sample, [0.001, 0.999]).tolist() if sample.size else (0.0, 0.0)
    whole, span = pixels.dtype.kind != "f", high - low
    ranges = [2**bits - 1 for bits in (8, 10, 12, 14, 16)] if whole else [1, 255]
    top = next((each for each in ranges if 0 <= low <= high <= each), 0)
    if not span:
        start, width = 0.0, 65535.0 if whole else top or 1
    elif top and span >= top / 4:
        start, width = 0.0, top
    else:
        width = max(span, 255 * whole)  # A step of noise never becomes more than one level.
        start = low - (width - span) * (low / (top - span) if top else 0.5)
    scaled = pixels.astype(np.float32)
    scaled -= start
    scaled *= 255 / width
    return np.rint(np.nan_to_num(scaled, copy=False).clip(0, 255, out=scaled), out=scaled).astype(
        np.uint8
    )


def _loaded(picture: Image.Image) -> Image.Image:
    """Decode. Pillow would clip deep grey, and keep only the high byte of deep colour."""
    if picture.mode in ("RGB", "RGBA") and any(";16" in str(tile[3]) for tile in picture.tile):  # type: ignore[attr-defined]
        import cv2

        deep = cv2.imread(picture.filename, cv2.IMREAD_UNCHANGED)  # type: ignore[attr-defined]
        if deep is not None and deep.dtype == np.uint16 and deep.ndim == 3:
            if picture.format == "TIFF":  # OpenCV has turned it upright.
                picture.getexif().pop(ExifTags.Base.Orientation, None)
            alpha = (deep[..., 3:] // 256).astype(np.uint8)
            return Image.fromarray(np.dstack([to_8_bits(deep[..., 2::-1]), alpha]))
    picture.load()
    if picture.mode[0] not in "IF":
        return picture
    grey = to_8_bits(stored := np.asarray(picture))
    if "transparency" in picture.info:  # A PNG may name one level as transparent.
        grey[stored == picture.info["transparency"]] = 255
    return Image.fromarray(grey)


def _in_srgb(picture: Image.Image, profile: bytes | None) -> Image.Image:
    if profile:
        from PIL import ImageCms

        with contextlib.suppress(ImageCms.PyCMSError):  # Viewers ignore a damaged profile.
            srgb = ImageCms.createProfile("sRGB")
            shown = ImageCms.profileToProfile(picture, io.BytesIO(profile), srgb, outputMode="RGB")
            picture = shown or picture
    return picture if picture.mode == "RGB" else picture.convert("RGB")
