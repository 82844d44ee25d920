"""Draws labels on frames."""

import functools
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

ACCENT = (255, 170, 0)

_font = functools.cache(ImageFont.load_default)


def annotate(
    rgb: np.ndarray, lines: Sequence[str], box: Sequence[float] | None = None
) -> np.ndarray:
    """Return a copy with text at the top left, and a square (centre column, row, side)."""
    picture = Image.fromarray(rgb)
    draw, size = ImageDraw.Draw(picture, "RGBA"), max(len(rgb) // 20, 10)
    if box is not None:
        column, row, side = box
        corners = (column - side / 2, row - side / 2, column + side / 2, row + side / 2)
        draw.rectangle(corners, outline=ACCENT, width=max(size // 8, 1))
    text, corner = "\n".join(lines), (size // 2, size // 3)
    _, _, right, bottom = draw.multiline_textbbox(corner, text, _font(size))
    draw.rectangle((0, 0, right + size // 2, bottom + size // 2), fill=(0, 0, 0, 170))
    draw.multiline_text(corner, text, "white", _font(size))
    return np.asarray(picture)
