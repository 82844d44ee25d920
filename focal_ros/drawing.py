"""Draws labels and masks on frames."""

import functools
from collections.abc import Sequence
from typing import Protocol

import cv2
import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

ACCENT = (255, 170, 0)

_font = functools.cache(ImageFont.load_default)


class Named(Protocol):
    """Such as a `Thing`."""

    @property
    def label(self) -> str:
        """What to write."""

    @property
    def square(self) -> tuple[float, float, float]:
        """Its centre column, centre row and side."""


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


def overlay(rgb: np.ndarray, labels: np.ndarray, things: Sequence[Named] = ()) -> np.ndarray:
    """Return a copy with each label of a mask tinted and outlined, and each thing named."""
    hues = (137 * number % 360 for number in range(labels.max() + 1))
    colours = np.array([ImageColor.getrgb(f"hsv({hue},85%,100%)") for hue in hues], np.uint8)
    edges = cv2.morphologyEx(labels, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0
    alpha = Image.fromarray((labels > 0) * np.where(edges, np.uint8(255), np.uint8(90)))
    picture = Image.composite(Image.fromarray(colours[labels]), Image.fromarray(rgb), alpha)
    draw, font = ImageDraw.Draw(picture), _font(max(len(rgb) // 32, 10))
    for thing in things:
        (column, row, _), half = thing.square, font.getlength(thing.label) / 2
        middle = (np.clip(column, half, rgb.shape[1] - half), row)
        draw.text(middle, thing.label, "white", font, "mm", stroke_width=1, stroke_fill="black")
    return np.asarray(picture)
