"""Names the frames of a bag that show nothing."""

import contextlib

import numpy as np

from focal_ros.errors import DataError
from focal_ros.frost.health import CameraHealth, picture_fault
from focal_ros.recordings.images import decode_depth
from focal_ros.replay.reading import BagFrame


class FrameHealth:
    """Takes the frames of one stream, in order."""

    def __init__(self) -> None:
        self._camera = CameraHealth()

    def check(self, frame: BagFrame, rgb: np.ndarray) -> str:
        """As `CameraHealth.check`. Depth is decoded only to tell a fault from a plain wall."""
        fault = self._camera.check(rgb, frame.T_world_tracked)
        if fault not in ("", "black", "frozen") and frame.depths:
            with contextlib.suppress(DataError):
                return picture_fault(rgb, decode_depth(frame.depths[0].message))
        return fault
