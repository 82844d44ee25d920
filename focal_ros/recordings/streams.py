"""A bag's camera and its depth, each with its own calibration."""

from collections.abc import Iterable

import numpy as np

from focal_ros.errors import DataError
from focal_ros.geometry.transforms import TransformTree
from focal_ros.recordings.bags import INFO_TYPE, Bag
from focal_ros.recordings.calibration import Calibration, Calibrations
from focal_ros.recordings.depth import Stamped, match_depth
from focal_ros.recordings.lens import Lens
from focal_ros.recordings.topics import closest, info_topics, is_rectified
from focal_ros.recordings.transports import IMAGE_TYPES


class Stream:
    """An image topic. Raises `DataError` if it has no calibration."""

    def __init__(self, bag: Bag, topic: str, info_topic: str, rectified: bool) -> None:
        self.topic, self.info_topic, self.rectified = topic, info_topic, rectified
        self.frame, self._calibrations = _frame_of(bag, topic), Calibrations()
        for entry in bag.entries([info_topic]):
            self._calibrations.add(entry.stamp_s, entry.message)
        if not self._calibrations.at():
            raise DataError(f"The camera info on {info_topic} is uncalibrated.")

    @classmethod
    def colour(cls, bag: Bag, topic: str, info_topic: str = "") -> "Stream":
        """Follow a camera, with the info that is asked for or else its own."""
        return cls(bag, topic, colour_info(bag, topic, info_topic), is_rectified(topic))

    def depth(self, bag: Bag, topic: str) -> "Stream":
        """Follow this camera's depth."""
        if not (info := depth_info(bag, topic, self.topic, self.info_topic)):
            raise DataError(f"The depth on {topic} has no camera info beside it.")
        rectified = is_rectified(topic) or (info == self.info_topic and self.rectified)
        return Stream(bag, topic, info, rectified)

    def lens(self, stamp_s: float, width: int, height: int) -> Lens:
        """Return the lens of one image."""
        calibration = self._calibrations.at(stamp_s)
        assert calibration
        return calibration.lens(width, height, self.rectified)

    def registered(
        self, stamp_s: float, depths: Iterable[Stamped], frame: str, lens: Lens, tree: TransformTree
    ) -> np.ndarray | None:
        """As `match_depth`, for depth images of this stream."""
        return match_depth(
            stamp_s, depths, frame, lens, tree, lambda _, *size: self.lens(stamp_s, *size)
        )


def colour_info(bag: Bag, topic: str, wanted: str = "") -> str:
    """Choose a camera's info: by its name, or else one that is no other stream's."""
    choices = bag.of_type(INFO_TYPE)
    if not wanted:
        if named := [name for name in info_topics(topic) if name in choices]:
            return named[0]
        own, frame = bag.of_type(INFO_TYPE, near=topic), _frame_of(bag, topic)
        claimed = {name for image in bag.of_type(*IMAGE_TYPES) for name in info_topics(image)}
        framed = [name for name in own if _frame_of(bag, name) == frame]
        free = [name for name in own if name not in claimed]
        choices = closest(topic, [name for name in framed if name in free] or framed or free)
    return bag.choose(wanted, choices, "camera info", "--info-topic")


def depth_info(bag: Bag, topic: str, camera: str, camera_info: str) -> str:
    """Choose the depth's own info or, if it is in the camera's frame, the camera's; else empty."""
    choices, frame = bag.of_type(INFO_TYPE), _frame_of(bag, topic)
    for name in info_topics(topic):
        if name in choices and name != camera_info and _is_calibrated(bag, name):
            return name
    if frame == _frame_of(bag, camera):
        return camera_info
    others = (name for name in bag.of_type(INFO_TYPE, near=camera) if name != camera_info)
    return next(iter(closest(topic, (n for n in others if _frame_of(bag, n) == frame))), "")


def _is_calibrated(bag: Bag, topic: str) -> bool:
    return any(Calibration.of(info) for _, info in bag.messages([topic]))


def _frame_of(bag: Bag, topic: str) -> str:
    first = next(bag.messages([topic]), None)
    return str(first[1].header.frame_id.lstrip("/")) if first else ""
