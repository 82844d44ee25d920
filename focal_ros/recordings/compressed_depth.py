"""Unpacks the RVL of `compressedDepth`, with the `rvl` library."""

import struct

import numpy as np

from focal_ros.errors import DataError

_MOST_NIBBLES = 10


def decode_rvl(data: bytes, most_pixels: int) -> np.ndarray:
    """Return `uint16` for a width, a height and the packed runs."""
    try:
        import rvl
    except ImportError:
        raise DataError(
            "Depth in RVL needs `pip install rvl`, which takes a C compiler on this Python."
        ) from None
    width, height = struct.unpack("<II", data[:8].ljust(8, b"\0"))
    words = data[8 : len(data) // 4 * 4]
    if not (0 < width * height <= most_pixels and _runs_fit(words, width * height)):
        raise DataError(f"An RVL depth image of {len(data)} bytes is damaged.")
    pixels = rvl.decompress(struct.pack("<I", width * height) + words)
    return np.frombuffer(pixels, np.uint16).reshape(height, width)


def _runs_fit(words: bytes, pixels: int) -> bool:
    """The library checks no bounds, so a damaged run would overwrite memory."""
    octets = np.frombuffer(words, "<u4").byteswap().view(np.uint8)
    nibbles = np.column_stack([octets >> 4, octets & 15]).ravel()
    # A number takes three bits from each nibble, up to one whose top bit is clear.
    starts = np.append(0, np.flatnonzero(nibbles < 8) + 1)
    if np.diff(starts).max(initial=0) > _MOST_NIBBLES:
        return False
    digits, bounds, at = (nibbles & 7 | ord("0")).tobytes(), starts.data, 0
    while pixels > 0 and at + 2 < len(bounds):
        blank = int(digits[bounds[at] : bounds[at + 1]][::-1], 8)
        filled = int(digits[bounds[at + 1] : bounds[at + 2]][::-1], 8)
        pixels, at = pixels - blank - filled, at + 2 + filled
    return pixels == 0 and at < len(bounds)
