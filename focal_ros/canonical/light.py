"""Families that change each pixel by itself: colour, contrast, and exposure for the night."""

import dataclasses

import cv2
import numpy as np

from focal_ros.canonical.family import Family

_LEVELS = np.arange(256) / 255
_DISPLAY_GAMMA = 2.2
_DARK, _MIDDLE = 0.25, 0.45
"""The mean brightness below which a frame counts as night, and that of a good frame."""


@dataclasses.dataclass(frozen=True)
class Colour(Family):
    """Scales red by exp(-u) and blue by exp(-v), and keeps the frame's brightest value."""

    stretch: bool = False
    """Bring the brightest value to white instead, as the paper does."""

    names = ("u", "v")
    limits = ((-1.0, 1.0), (-1.0, 1.0))

    def apply(self, rgb: np.ndarray, values: np.ndarray) -> np.ndarray:
        """See `Family`."""
        gains, peaks = _gains(*values), _peaks(rgb)
        top = 255 if self.stretch else peaks.max()
        return _look_up(rgb, _LEVELS[:, None] * gains * top / (gains * peaks).max())

    def seeds(self, rgb: np.ndarray) -> np.ndarray:
        """Return the white-patch and the grey-world estimate, and their mean."""
        white_patch, *_, grey_world = self.cues(rgb).reshape(-1, 2)
        return self.within_limits(
            np.array([white_patch, grey_world, (white_patch + grey_world) / 2])
        )

    def cues(self, rgb: np.ndarray) -> np.ndarray:
        """Return the u and v that make grey of the brightest, of the edges, and of the mean."""
        sample = _sample(rgb).astype(np.float32)
        edges = abs(np.diff(sample, axis=0, append=sample[-1:])).mean((0, 1))
        rows = np.log(
            1 + np.vstack([_quantiles(rgb, (0.998, 0.98, 0.9, 0.5)), edges, sample.mean((0, 1))])
        )
        return np.asarray((rows[:, ::2] - rows[:, 1:2]).ravel())


@dataclasses.dataclass(frozen=True)
class Contrast(Family):
    """Raises brightness, as a share of the frame's brightest, to the power exp(log_gamma)."""

    stretch: bool = False
    """Bring the brightest value to white, as the paper does."""

    names = ("log_gamma",)
    limits = ((-2.0, 2.0),)

    def apply(self, rgb: np.ndarray, values: np.ndarray) -> np.ndarray:
        """See `Family`."""
        peak = _peaks(rgb).max() / 255
        curve = (_LEVELS / peak).clip(max=1) ** np.exp(values[0])
        return _look_up(rgb, curve[:, None] * (1 if self.stretch else peak))

    def seeds(self, rgb: np.ndarray) -> np.ndarray:
        """Return the gamma that centres the histogram, and half of that change."""
        return self.within_limits(self.cues(rgb)[2] * np.array([[1.0], [0.5]]))

    def cues(self, rgb: np.ndarray) -> np.ndarray:
        """Return the log gammas that would bring some quantiles to middle grey."""
        levels = _quantiles(rgb, (0.05, 0.25, 0.5, 0.75, 0.95)).mean(1)
        shares = ((levels + 0.5) / (_peaks(rgb).max() + 1)).clip(0.002, 0.998)
        return np.asarray(np.log(np.log(_MIDDLE) / np.log(shares)))


class Night(Family):
    """Raises the exposure by some stops, rolling off the highlights, and balances the white."""

    names = ("stops", "night_u", "night_v")
    limits = ((0.0, 8.0), (-1.0, 1.0), (-1.0, 1.0))
    refinements = 0

    def apply(self, rgb: np.ndarray, values: np.ndarray) -> np.ndarray:
        """See `Family`."""
        gains = 2 ** values[0] * _gains(*values[1:]) ** _DISPLAY_GAMMA
        light = _LEVELS[:, None] ** _DISPLAY_GAMMA
        return _look_up(rgb, (gains * light / (1 + (gains - 1) * light)) ** (1 / _DISPLAY_GAMMA))

    def seeds(self, rgb: np.ndarray) -> np.ndarray:
        """Return the stops that centre the histogram and half that, each also grey-world."""
        if (brightness := _sample(rgb).mean() / 255) > _DARK:
            return np.empty((0, 3))
        stops = _DISPLAY_GAMMA * np.log2(_MIDDLE / (brightness + 0.004))
        balance = Colour().cues(rgb)[-2:]
        seeds = [(share * stops, *(on * balance)) for share in (0.5, 1) for on in (0, 1)]
        return self.within_limits(np.array(seeds))


def _gains(u: float, v: float) -> np.ndarray:
    return np.exp([-u, 0, -v])


def _peaks(rgb: np.ndarray) -> np.ndarray:
    return np.asarray(rgb.max(0).max(0).clip(1), float)


def _sample(rgb: np.ndarray) -> np.ndarray:
    step = max(min(rgb.shape[:2]) // 100, 1)
    return np.ascontiguousarray(rgb[::step, ::step])


def _quantiles(rgb: np.ndarray, shares: tuple[float, ...]) -> np.ndarray:
    """Return each channel's, (shares, 3)."""
    sample = _sample(rgb)
    counts = (cv2.calcHist([sample], [c], None, [256], [0, 256]).cumsum() for c in range(3))
    return np.column_stack(
        [np.searchsorted(each, np.multiply(shares, each[-1])) for each in counts]
    )


def _look_up(rgb: np.ndarray, table: np.ndarray) -> np.ndarray:
    levels = np.broadcast_to((255 * table).round().clip(0, 255), (256, 3)).astype(
        np.uint8, order="C"
    )
    return cv2.LUT(np.ascontiguousarray(rgb), levels[None])
