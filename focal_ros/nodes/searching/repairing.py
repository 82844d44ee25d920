"""The `focal` node's repair of each frame, for other models to subscribe to."""

import numpy as np
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from focal_ros.canonical.canonicalizer import Canonicalizer
from focal_ros.canonical.stream import Stream
from focal_ros.msg import Canonical
from focal_ros.nodes.base import BaseNode
from focal_ros.nodes.inputs.camera_infos import CameraInfos
from focal_ros.nodes.ros import FRAMES, send, subscribed
from focal_ros.recordings import messages


class RepairPublisher:
    """Publishes the repaired image, its camera info and the transform, with the frame's header."""

    def __init__(self, node: BaseNode, canonicalizer: Canonicalizer, infos: CameraInfos) -> None:
        self._canonicalizer, self._infos = canonicalizer, infos
        self._image = node.advertise(Image, "focal/repaired/image", FRAMES)
        self._info = node.advertise(CameraInfo, "focal/repaired/camera_info", FRAMES)
        self._transform = node.advertise(Canonical, "focal/repaired/transform", FRAMES)
        self.reset()

    @property
    def wanted(self) -> bool:
        """Whether anything subscribes."""
        return subscribed(self._image, self._info, self._transform)

    def reset(self) -> None:
        """Forget the last answer."""
        self._stream = Stream(self._canonicalizer)

    def __call__(self, header: Header, rgb: np.ndarray) -> np.ndarray:
        """Return the repaired frame."""
        repaired = self._stream(rgb)
        fields = {name: getattr(repaired, name) for name in ("changed", "energy", "evaluations")}
        fields.update(names=list(repaired.values), values=list(repaired.values.values()))
        send(
            self._transform,
            {"header": header, "to_original": repaired.to_original[:2].ravel(), **fields},
        )
        if subscribed(self._info) and (lens := self._infos.colour(*rgb.shape[1::-1])):
            camera, rotation = repaired.camera(lens.raw)
            info = {**messages.camera_info(header, camera), **lens.distortion_fields}
            send(self._info, {**info, "r": rotation.ravel()})
        if subscribed(self._image):
            send(self._image, messages.image(header, repaired.image))
        return repaired.image
