"""The `frost` node: names the corruption, swaps the normalisation set, and classifies."""

import numpy as np
from std_msgs.msg import Header

from focal_ros.frost.classifier import Frost, recognise
from focal_ros.frost.health import CameraHealth
from focal_ros.frost.hysteresis import Hysteresis
from focal_ros.frost.settings import FrostConfig
from focal_ros.geometry.transforms import TransformError
from focal_ros.msg import Corruption, Recognition
from focal_ros.nodes.base import BaseNode, Status
from focal_ros.nodes.classifications import Classifications
from focal_ros.nodes.inputs.images import ImageSubscriber
from focal_ros.nodes.ros import FRAMES, listen_to_tf, send, subscribed
from focal_ros.nodes.settings import FramesConfig, FrostNodeConfig


class FrostNode(BaseNode):
    """The classifier runs only while something subscribes to its answers."""

    def prepare(self) -> None:
        """Load the classifier and its codebook."""
        self._frost = Frost(self.config(FrostConfig))
        self._frost.classify(np.zeros((1, 64, 64, 3), np.uint8))

    def start(self) -> None:
        """Follow the camera."""
        self._reset()
        self._corruption = self.advertise(Corruption, "frost/corruption", FRAMES)
        self._recognition = self.advertise(Recognition, "frost/recognition", FRAMES)
        self._standard = Classifications(self, "frost/classification")
        self._tree = listen_to_tf(self)
        self._images = ImageSubscriber.colour(self)
        self._images.process(self._on_frame, self._reset)

    def status(self) -> Status:
        """Report the camera and the set in use."""
        return self._images.status(backend=self._frost.network.backend, norm_set=self._norm_set)

    def _reset(self) -> None:
        self._hysteresis, self._norm_set = Hysteresis(self.config(FrostNodeConfig).hold_frames), ""
        self._health = CameraHealth()

    def _on_frame(self, header: Header, rgb: np.ndarray) -> None:
        network, codebook = self._frost.network, self._frost.codebook
        pixels = network.pixels([rgb])
        steady = self._hysteresis.update(codebook.diagnose(pixels[0]))
        fault = self._health.check(rgb, T_world_optical := self._camera_pose(header))
        self._norm_set, named = steady.norm_set, steady.unless(fault)
        fields = {name: value for name, value in vars(named).items() if name != "blend"}
        send(self._corruption, {"header": header, **fields})
        a_still = fault == "frozen" and T_world_optical is None  # It may be one photo, repeated.
        if (a_still or not fault) and (subscribed(self._recognition) or self._standard.wanted):
            logits = network(pixels, codebook.norms(steady.blend))[0]
            (answer,) = recognise(logits, network.card.labels)
            send(self._recognition, {"header": header, **vars(answer)})
            self._standard.send(header, [answer.label], [answer.probability])

    def _camera_pose(self, header: Header) -> np.ndarray | None:
        try:
            return self._tree.lookup(self.config(FramesConfig).world_frame, header.frame_id, None)
        except TransformError:
            return None
