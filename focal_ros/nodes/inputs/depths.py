"""Follows the depth topic, to give each colour frame its depth."""

import time

import numpy as np

from focal_ros.errors import DataError
from focal_ros.geometry.transforms import TransformTree
from focal_ros.nodes.base import BaseNode
from focal_ros.nodes.inputs.camera_infos import CameraInfos
from focal_ros.nodes.inputs.images import ImageSubscriber
from focal_ros.recordings.depth import SYNC_S, match_depth
from focal_ros.recordings.lens import Lens

_LAG_S = 0.15
"""How far depth may trail the colour image, in wall time."""

_KEPT_S = 1.0


class Depths:
    """Holds the last few depth images."""

    def __init__(self, node: BaseNode, infos: CameraInfos, tree: TransformTree) -> None:
        self._node, self._infos, self._tree = node, infos, tree
        self.images = ImageSubscriber.depth(node)
        self.images.keep_s = _KEPT_S

    def wait(self, stamp_s: float, arrived_s: float) -> None:
        """Give depth that trails a frame the time to come."""
        while time.monotonic() < arrived_s + _LAG_S and self._pending(stamp_s):
            time.sleep(0.002)

    def at(
        self, stamp_s: float, optical: str, lens: Lens, guessed: bool = False
    ) -> np.ndarray | None:
        """Return metres for each pixel of `lens.camera`, if there is usable depth.

        If that lens is only `guessed`, depth in the same frame is taken to show the same picture.
        """

        def depth_lens(frame: str, width: int, height: int) -> Lens:
            if (registered := frame.lstrip("/") == optical.lstrip("/")) and guessed:
                return Lens(lens.camera.resized(width, height))
            return self._infos.depth(frame, width, height, stamp_s, registered)

        try:
            return match_depth(stamp_s, self.images.recent, optical, lens, self._tree, depth_lens)
        except DataError as error:
            self._node.complain("Depth is ignored", error)
            return None

    def _pending(self, stamp_s: float) -> bool:
        recent, alive = self.images.recent, self.images.silence_s < 1
        return bool(recent) and alive and recent[-1].stamp_s < stamp_s - SYNC_S
