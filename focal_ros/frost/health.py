"""Names pictures that show nothing: black, covered, frozen, saturated or out of focus."""

import cv2
import numpy as np

_SIZE, _FOCUS_WIDTH = (40, 30), 320
_DARK, _PALEST, _BRIGHT, _EVEN = 14, 228, 245, 8
_DIM, _SMOOTH = 110, 9
"""A finger or a cap lets through a dim glow, with no step between neighbouring cells."""

_MOST_BLOWN = 0.85
_MOST_BLUR_PX = 3.2
"""The standard deviation of the sharpest edges, at `_FOCUS_WIDTH`."""

_MOVED, _MOST_REPEATS = 0.15, 4


class CameraHealth:
    """Judges the frames of one camera, in order."""

    def __init__(self) -> None:
        self._last: np.ndarray | None = None
        self._T_first: np.ndarray | None = None
        self._repeats = 0

    def check(
        self,
        rgb: np.ndarray,
        T_world_optical: np.ndarray | None = None,
        depth_m: np.ndarray | None = None,
    ) -> str:
        """Return one of `FAULTS`; empty if the picture may be believed.

        A picture is frozen if it repeats exactly while the camera moves or, without a pose,
        several times over.
        """
        if self._last is not None and np.array_equal(rgb[::3], self._last):
            self._repeats += 1
        else:
            self._last, self._T_first, self._repeats = rgb[::3].copy(), None, 0
        if self._T_first is None:
            self._T_first = T_world_optical
        frozen = self._repeats >= _MOST_REPEATS
        if T_world_optical is not None:
            frozen = bool(abs(T_world_optical - self._T_first).max() > _MOVED)
        return picture_fault(rgb, depth_m) or "frozen" * frozen


def picture_fault(rgb: np.ndarray, depth_m: np.ndarray | None = None) -> str:
    """Judge one picture. A plain wall shows nothing either, so one that depth shows is believed."""
    step = max(rgb.shape[1] // (2 * _FOCUS_WIDTH), 1)
    size = (_FOCUS_WIDTH, max(min(_FOCUS_WIDTH * rgb.shape[0] // rgb.shape[1], 640), 32))
    medium = cv2.resize(rgb[::step, ::step], size, interpolation=cv2.INTER_AREA)
    small = cv2.resize(medium, _SIZE, interpolation=cv2.INTER_AREA)
    ranked = np.sort(small.reshape(-1, 3), 0)
    low, high = ranked[3], ranked[-4]
    if high.max() < _DARK:
        return "black"
    if depth_m is not None and not _has_edges(depth_m):
        return ""
    blown = (small.min(-1) > _BRIGHT).mean() > _MOST_BLOWN
    if low.min() > (_DIM if blown else _PALEST):
        return "saturated"
    steps = abs(cv2.Laplacian(small.mean(-1, np.float32), cv2.CV_32F))[1:-1, 1:-1].max()
    if (high - low).max() < _EVEN or (high.mean() < _DIM and steps <= _SMOOTH):
        return "covered"
    # An enlarged thumbnail is soft, and yet as sharp as its camera can be.
    enlarged = max(_FOCUS_WIDTH / rgb.shape[1], 1)
    return "out_of_focus" * (blur_px(medium) > _MOST_BLUR_PX * enlarged)


def blur_px(rgb: np.ndarray) -> float:
    """Estimate how blurred the sharpest edges are, from how much more blur flattens them."""
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
    fine_px, coarse_px = 1.5, 4.0

    def steepest(sigma_px: float) -> float:
        soft = cv2.GaussianBlur(grey, (0, 0), sigma_px)
        slope = cv2.magnitude(soft[2:, 1:-1] - soft[:-2, 1:-1], soft[1:-1, 2:] - soft[1:-1, :-2])
        return float(slope[4:-4, 4:-4].max())

    ratio = max(steepest(fine_px) / max(steepest(coarse_px), 1e-6), 1.001) ** 2
    return float(np.sqrt(max((coarse_px**2 - ratio * fine_px**2) / (ratio - 1), 0)))


def _has_edges(depth_m: np.ndarray) -> bool:
    small = cv2.resize(depth_m, _SIZE, interpolation=cv2.INTER_NEAREST)
    return bool((abs(np.diff(np.log(small), 2, axis=1)) > 0.1).sum() > 8)
