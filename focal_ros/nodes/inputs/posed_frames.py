"""Joins each colour frame with its pose, its intrinsics and its depth."""

import math
import time

from focal_ros.errors import DataError
from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.robot import Frame, Stance
from focal_ros.geometry.transforms import TransformError, TransformTree
from focal_ros.nodes.base import BaseNode
from focal_ros.nodes.inputs.camera_infos import CameraInfos
from focal_ros.nodes.inputs.depths import Depths
from focal_ros.nodes.inputs.freshness import InputFreshness, describe_lag
from focal_ros.nodes.inputs.images import Arrival, ImageSubscriber
from focal_ros.nodes.ros import stance_at
from focal_ros.nodes.settings import FocalNodeConfig, FramesConfig, NodeConfig
from focal_ros.recordings.lens import Lens

_MOST_LAG_S = 1.0
"""How far the stamps of the camera and of TF may be off."""

_POLL_S = 0.02


class PosedFrames:
    """Frames arrive on the executor's thread, and are posed on the search's."""

    def __init__(
        self, node: BaseNode, images: ImageSubscriber, infos: CameraInfos, tree: TransformTree
    ) -> None:
        self._node, self.images, self._infos, self.tree = node, images, infos, tree
        self._frames = node.config(FramesConfig)
        self._most_lag_s = max(_MOST_LAG_S, 1.5 * node.config(NodeConfig).stale_s)
        self._depths = Depths(node, infos, tree)
        self.freshness = InputFreshness(node, f"The camera on {images.topic}", _MOST_LAG_S)
        images.on_arrival, images.keep_s = self._admit, _MOST_LAG_S

    def incomplete(self, frame: Frame) -> bool:
        """Tell whether depth or camera info is published, but has not made it into a frame."""
        return (frame.depth_m is None and self._depths.images.published) or self._infos.awaited

    def newest(self, used: Arrival | None, patience_s: float = _POLL_S) -> Arrival | None:
        """Return the newest frame after `used` that TF covers; None if none comes in a moment."""
        until_s = time.monotonic() + patience_s
        while self.images.after(used, until_s - time.monotonic()):
            unused = [each for each in self.images.recent if not used or each.wall_s > used.wall_s]
            world, optical = self._frames.world_frame, unused[-1].message.header.frame_id
            try:
                known_s = self.tree.newest(world, optical)
            except TransformError as error:
                raise DataError(f"{error} If the image's is wrong, set camera_frame.") from None
            lag_s = self._node.now_s - known_s
            if math.isfinite(lag_s) and abs(lag_s) > self._most_lag_s:
                raise DataError(f"TF from {world} to {optical} is {describe_lag(lag_s)}")
            if covered := [each for each in unused if each.stamp_s <= known_s + 1e-6]:
                return covered[-1]
            if time.monotonic() > until_s:
                behind = describe_lag(unused[-1].stamp_s - known_s)
                raise DataError(f"Against the camera, TF from {world} to {optical} is {behind}")
            time.sleep(0.002)
        return None

    def pose(self, arrival: Arrival) -> Frame:
        """Return the frame, posed by TF at its own stamp, and with its lens's distortion undone."""
        rgb, stamp_s = self.images.rgb(arrival), arrival.stamp_s
        optical, (height, width) = arrival.message.header.frame_id, rgb.shape[:2]
        self._depths.wait(stamp_s, arrival.wall_s)
        stance = stance_at(self.tree, self._frames, optical, stamp_s)
        lens = known = self._infos.colour(width, height, stamp_s)
        if lens is None:
            fov_deg = self._node.config(FocalNodeConfig).assumed_fov_deg
            lens = Lens(Pinhole.with_fov(width, height, fov_deg))
            topic = self._node.resolve_topic_name(self._infos.colour_topic)
            self._node.complain(f"No calibration on {topic}", f"assuming {fov_deg:g} degrees.")
        depth_m = self._depths.at(stamp_s, optical, lens, guessed=not known)
        stance = Stance(stance.T_world_base, stance.T_world_optical @ lens.T_frame_optical)
        return Frame(stamp_s, lens.straighten(rgb), depth_m, lens.camera, stance)

    def _admit(self, arrival: Arrival) -> None:
        if not self.freshness.is_doubled(arrival.sender):
            self.freshness.accept(arrival.stamp_s)
