"""A physical camera: what lens, sensor and image processor do to a perfect picture."""

import dataclasses
import functools

import cv2
import numpy as np

_GAMMA = 2.2
_TO_LINEAR = ((np.arange(256) / 255) ** _GAMMA).astype(np.float32)
_SENSITIVITY = np.array([0.55, 1, 0.65], np.float32)
"""Of red, green and blue pixels. White balance undoes it, and so amplifies their noise."""


@dataclasses.dataclass(frozen=True)
class Optics:
    """The defaults are a healthy camera in good light. Lengths are shares of the width."""

    light: float = 1.0
    """The share of a full exposure's photons that arrive."""

    most_gain: float = 16.0
    """Automatic exposure makes up for less light by gain, up to this."""

    electrons: float = 6000.0
    """In a green pixel that is just white. Shot noise follows from it."""

    read_noise: float = 3.0
    """In electrons."""

    shake: float = 0.0
    """The length of a random, curved streak."""

    defocus: float = 0.0
    """The radius of the disc that a point becomes."""

    dirt: float = 0.0
    """From 0 to 1: how much of the lens is under dust and grease."""

    haze: float = 0.0
    """From 0 to 1: the share of the light that fog or steam replaces with its own."""

    glare: float = 0.0
    """The veil that a bright lamp spreads, where 1 is white at its centre."""

    glare_at: tuple[float, float] = (0.5, 0.2)
    """The lamp's x and y, as shares of the picture; it may lie outside."""

    denoising: float = 0.0
    """From 0 to 1."""

    sharpening: float = 0.0
    jpeg_quality: int = 0
    """0 leaves the picture uncompressed."""

    lens_seed: int = 0
    """Fixes where the dirt sits."""

    def photograph(self, rgb: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Return what the camera makes of a perfect RGB `uint8` picture."""
        light = self._through_lens(self._through_air(cv2.LUT(rgb, _TO_LINEAR), random), random)
        return self._processed(self._sensed(light, random))

    def _through_air(self, light: np.ndarray, random: np.random.Generator) -> np.ndarray:
        if not self.haze:
            return light
        height, width = light.shape[:2]
        thickness = 1 + random.uniform(0, 0.35) * _clouds(random, width, height, 4)
        thickness += random.uniform(0, 0.9) * np.linspace(0.5, -0.5, height, dtype="f")[:, None]
        passed = (1 - min(self.haze, 0.999)) ** np.maximum(thickness, 0.1)[..., None]
        own = random.uniform(0.3, 0.85) * (1 + random.normal(0, 0.04, 3))
        scattered = _soft(light, random.uniform(0.003, 0.02) * width)
        light = light + random.uniform(0, 0.8) * (1 - passed) * (scattered - light)
        return np.asarray(light * passed + own.astype(np.float32) * (1 - passed), np.float32)

    def _through_lens(self, light: np.ndarray, random: np.random.Generator) -> np.ndarray:
        height, width = light.shape[:2]
        if self.shake:
            light = cv2.filter2D(light, -1, _streak(self.shake * width, random))
        if self.defocus:
            light = cv2.filter2D(light, -1, _disc(self.defocus * width))
        if self.dirt:
            cover, opacity, radius, colour = _dirt(self.dirt, self.lens_seed, width, height)
            behind = (1 - opacity) * _soft(light, radius * width) + opacity * colour
            light = light + cover * (behind - light)
        if self.glare:
            y, x = np.ogrid[: height / width : height * 1j, : 1 : width * 1j]
            squared = (x - self.glare_at[0]) ** 2 + (y - self.glare_at[1] * height / width) ** 2
            veil = self.glare / (1 + squared.astype(np.float32) / 0.04)
            light = light + veil[..., None] * np.array([1, 0.95, 0.85], np.float32)
        return light

    def _sensed(self, light: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Count photons under a Bayer filter; return demosaiced values, 0 to 65535."""
        mosaic, sensitivity = light[..., 1].copy(), np.ones(light.shape[:2], np.float32)
        for start, colour in ((0, 0), (1, 2)):
            mosaic[start::2, start::2] = light[start::2, start::2, colour]
            sensitivity[start::2, start::2] = _SENSITIVITY[colour]
        white = np.float32(self.electrons) * sensitivity
        count = np.maximum(mosaic, 0) * np.float32(self.light) * white
        # From a few electrons up, the Poisson count and the read noise add up to a Gaussian.
        noise = np.sqrt(count + self.read_noise**2) * random.standard_normal(count.shape, "f")
        gain = min(1 / max(self.light, 1e-9), self.most_gain)
        raw = ((count + noise) * (65535 * gain / white)).clip(0, 65535).astype(np.uint16)
        return cv2.cvtColor(raw, cv2.COLOR_BayerRGGB2RGB_EA)

    def _processed(self, linear: np.ndarray) -> np.ndarray:
        rgb = _to_display()[linear]
        if self.denoising:
            luma, *chroma = cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb))
            luma = cv2.bilateralFilter(luma, 5, 60 * self.denoising, 2)
            chroma = [cv2.GaussianBlur(each, (0, 0), 0.5 + 2 * self.denoising) for each in chroma]
            rgb = cv2.cvtColor(cv2.merge([luma, *chroma]), cv2.COLOR_YCrCb2RGB)
        if self.sharpening:
            soft = cv2.GaussianBlur(rgb, (0, 0), 1.2)
            rgb = cv2.addWeighted(rgb, 1 + self.sharpening, soft, -self.sharpening, 0)
        return compressed(rgb, self.jpeg_quality) if self.jpeg_quality else rgb


def compressed(rgb: np.ndarray, quality: int) -> np.ndarray:
    """Return a picture after a round trip through JPEG."""
    bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    data = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return cv2.cvtColor(np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR)), cv2.COLOR_BGR2RGB)


@functools.cache
def _to_display() -> np.ndarray:
    return (255 * np.linspace(0, 1, 65536) ** (1 / _GAMMA)).round().astype(np.uint8)


def _soft(light: np.ndarray, sigma_px: float) -> np.ndarray:
    side = 2 * round(2.4 * sigma_px) + 1
    return cv2.stackBlur(light, (side, side)) if side < min(light.shape[:2]) else light


def _clouds(random: np.random.Generator, width: int, height: int, cells: int) -> np.ndarray:
    """Return smooth noise with a spread of about 1."""
    coarse, fine = (
        cv2.resize(
            random.standard_normal((count, count), np.float32),
            (width, height),
            interpolation=cv2.INTER_CUBIC,
        )
        for count in (cells, 3 * cells)
    )
    return coarse + np.float32(0.4) * fine


def _disc(radius_px: float) -> np.ndarray:
    reach = int(radius_px) + 1
    y, x = np.ogrid[-reach : reach + 1, -reach : reach + 1]
    disc = np.clip(radius_px + 0.5 - np.hypot(x, y), 0, 1)
    return np.asarray(disc / disc.sum(), np.float32)


def _streak(length_px: float, random: np.random.Generator, steps: int = 64) -> np.ndarray:
    turns = random.normal(0, random.uniform(0, 0.3), steps)
    heading = random.uniform(0, 2 * np.pi) + turns.cumsum()
    path = np.cumsum([np.cos(heading), np.sin(heading)], 1) * length_px / steps
    path -= path.mean(1, keepdims=True)
    cells = np.arange(-(reach := int(abs(path).max()) + 1), reach + 1)
    across, down = np.clip(1 - abs(path[..., None] - cells), 0, 1)
    return np.asarray(down.T @ across / steps, np.float32)


@functools.lru_cache(1)
def _dirt(
    amount: float, seed: int, width: int, height: int
) -> tuple[np.ndarray, float, float, np.ndarray]:
    """Return the cover, (H, W, 1), and the dirt's opacity, blur and colour."""
    random = np.random.default_rng(seed)
    patches = _clouds(random, width, height, int(random.integers(3, 14)))
    edge = random.uniform(0.4, 2.5)
    cover = np.clip(0.5 + (patches + 2.6 * amount - 1.8) * edge / 2, 0, 1)
    film = random.uniform(0, 0.6) * amount
    colour = np.exp(random.uniform(-4, -0.5)) * (1 + random.random() * np.array([0.2, 0, -0.4]))
    return (
        np.asarray(film + (1 - film) * random.uniform(0.75, 1) * cover, np.float32)[..., None],
        random.uniform(0.05, 0.9),
        random.uniform(0.006, 0.04),
        colour.astype(np.float32),
    )
