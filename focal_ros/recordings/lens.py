"""A camera as it really draws, and the plain pinhole that its pictures are turned into."""

import dataclasses
import functools

import cv2
import numpy as np

from focal_ros.geometry.camera import Pinhole


@dataclasses.dataclass(frozen=True, eq=False)
class Lens:
    """For images of one size. `Calibration.lens` makes it from a `CameraInfo`."""

    raw: Pinhole
    """Of the image as it arrives, leaving its distortion aside."""

    distortion: tuple[float, ...] = ()
    """OpenCV's coefficients; empty if there is nothing to undo."""

    fisheye: bool = False
    skew: float = 0.0
    T_frame_optical: np.ndarray = dataclasses.field(default_factory=lambda: np.eye(4))
    """Where the camera is in the frame that its images name. Only in a stereo pair is it off."""

    @functools.cached_property
    def camera(self) -> Pinhole:
        """Of the straightened image, which keeps the size, the focal length and the middle."""
        if not self.bent:
            return self.raw
        middle = np.array([[self.raw.width - 1, self.raw.height - 1]]) / 2
        dx, dy = (middle - self.undistorted(middle, self.raw))[0].tolist()
        return dataclasses.replace(self.raw, cx=self.raw.cx + dx, cy=self.raw.cy + dy)

    @property
    def bent(self) -> bool:
        """Whether straightening changes the image."""
        return bool(self.distortion or self.skew)

    @property
    def distortion_fields(self) -> dict[str, object]:
        """The distortion as a `CameraInfo` gives it."""
        radial = "rational_polynomial" if len(self.distortion) > 5 else "plumb_bob"
        model = "equidistant" if self.fisheye else radial
        return {"distortion_model": model, "d": self.distortion or (0.0,) * 5}

    def straighten(self, rgb: np.ndarray) -> np.ndarray:
        """Return a picture as `camera` would take it."""
        if not self.bent:
            return rgb
        return cv2.remap(rgb, *self._sources, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    def straighten_depth(self, depth_m: np.ndarray) -> np.ndarray:
        """As `straighten`, but it never blends two surfaces, and what was not seen is NaN."""
        if not self.bent:
            return depth_m
        return cv2.remap(depth_m, *self._sources, cv2.INTER_NEAREST, borderValue=(np.nan,))

    def bend(self, values: np.ndarray, outside: float) -> np.ndarray:
        """Bring labels or points for the pixels of `camera` back to those of the image."""
        if not self.bent:
            return values
        return cv2.remap(values, *self._targets, cv2.INTER_NEAREST, borderValue=(outside,) * 4)

    @functools.cached_property
    def _sources(self) -> tuple[np.ndarray, np.ndarray]:
        model, raw = cv2.fisheye if self.fisheye else cv2, self.raw
        size, terms = (raw.width, raw.height), np.array(self.distortion or (0.0,) * 4)
        x, y = model.initUndistortRectifyMap(
            raw.matrix, terms, np.eye(3), self.camera.matrix, size, cv2.CV_32FC1
        )
        return x + np.float32(self.skew / raw.fy) * (y - np.float32(raw.cy)), y

    @functools.cached_property
    def _targets(self) -> tuple[np.ndarray, np.ndarray]:
        rows, columns = np.mgrid[: self.raw.height, : self.raw.width]
        found = self.undistorted(np.dstack([columns, rows]).reshape(-1, 2), self.camera)
        x, y = np.ascontiguousarray(found.T, np.float32).reshape(2, *rows.shape)
        return x, y

    def undistorted(
        self, pixels: np.ndarray, camera: Pinhole, R: np.ndarray | None = None
    ) -> np.ndarray:
        """Return where pixels (N, 2) of the image lie for a camera that is turned by `R`."""
        points, raw = np.array(pixels, float), self.raw
        points[:, 0] -= self.skew / raw.fy * (points[:, 1] - raw.cy)
        model, terms = cv2.fisheye if self.fisheye else cv2, np.array(self.distortion or (0.0,) * 4)
        R = np.eye(3) if R is None else R
        found = model.undistortPoints(points[:, None], raw.matrix, terms, R=R, P=camera.matrix)
        return np.asarray(found.reshape(-1, 2))
