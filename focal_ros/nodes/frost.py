"""The `frost` node: names the corruption, swaps the normalisation set, and classifies."""

import numpy as np
from std_msgs.msg import Header

from focal_ros.frost.classifier import Frost, recognise
from focal_ros.frost.hysteresis import Hysteresis
from focal_ros.frost.settings import FrostConfig
from focal_ros.msg import Corruption, Recognition
from focal_ros.nodes.base import BaseNode, Status
from focal_ros.nodes.classifications import Classifications
from focal_ros.nodes.inputs.images import ImageSubscriber
from focal_ros.nodes.ros import FRAMES, send, subscribed
from focal_ros.nodes.settings import FrostNodeConfig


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
        self._images = ImageSubscriber.colour(self)
        self._images.process(self._on_frame, self._reset)

    def status(self) -> Status:
        """Report the camera and the set in use."""
        return self._images.status(backend=self._frost.network.backend, norm_set=self._norm_set)

    def _reset(self) -> None:
        self._hysteresis, self._norm_set = Hysteresis(self.config(FrostNodeConfig).hold_frames), ""

    def _on_frame(self, header: Header, rgb: np.ndarray) -> None:
        network, codebook = self._frost.network, self._frost.codebook
        pixels = network.pixels([rgb])
        steady = self._hysteresis.update(codebook.diagnose(pixels[0]))
        self._norm_set = steady.norm_set
        send(self._corruption, {"header": header, **vars(steady)})
        if subscribed(self._recognition) or self._standard.wanted:
            (answer,) = recognise(
                network(pixels, codebook.sets[steady.norm_set])[0], network.card.labels
            )
            send(self._recognition, {"header": header, **vars(answer)})
            self._standard.send(header, [answer.label], [answer.probability])
