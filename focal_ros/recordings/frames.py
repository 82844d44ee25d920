"""An even sample of the frames in a folder or a bag."""

import itertools
import logging
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image

from focal_ros.errors import DataError
from focal_ros.files import list_images, read_image
from focal_ros.progress import track
from focal_ros.recordings.bags import Bag, Entry, bag_files
from focal_ros.recordings.images import decode_rgb
from focal_ros.recordings.keyframes import Posed
from focal_ros.recordings.poses import CameraTrack

T = TypeVar("T")
R = TypeVar("R")
_LOG = logging.getLogger(__name__)


def sample_frames(path: Path, most: int, short_side: int, topic: str = "") -> list[np.ndarray]:
    """Return up to `most` RGB frames in order, each shrunk to `short_side` if it is larger."""
    if path.exists() and bag_files(path):
        with Bag(path) as bag:
            entries = _even(bag, bag.camera_topic(topic), most)
            return list(_usable(entries, lambda it: _shrunk(decode_rgb(it.message), short_side)))
    files = list_images([path])
    files = [files[i * len(files) // most] for i in range(most)] if len(files) > most else files
    frames = _usable(track(files, f"Reading {path.name}"), read_image)
    return [_shrunk(rgb, short_side) for rgb in frames]


def sample_posed(
    path: Path, most: int, short_side: int, topic: str = ""
) -> tuple[list[np.ndarray], np.ndarray]:
    """As `sample_frames`, with `T_world_optical` for each. Raise if there are no poses."""
    if not (path.exists() and bag_files(path)):
        raise DataError(f"{path} is no bag, so it has no poses.")
    with Bag(path) as bag:
        topic = bag.camera_topic(topic)
        frames = posed_frames(bag, topic, CameraTrack(bag, topic), most)
        pairs = [(_shrunk(frame.rgb, short_side), frame.T_world_optical) for frame in frames]
    return [rgb for rgb, _ in pairs], np.array([pose for _, pose in pairs])


def posed_frames(bag: Bag, topic: str, poses: CameraTrack, most: int) -> Iterator[Posed]:
    """Yield an even sample of a camera's frames, less those without a pose. Raise if none has."""

    def read(entry: Entry) -> Posed:
        pose = poses.at(entry.stamp_s)
        return Posed(entry.stamp_s, decode_rgb(entry.message), pose)

    return _usable(_even(bag, topic, most), read, f"No frame on {topic} is usable.")


def _even(bag: Bag, topic: str, most: int) -> Iterable[Entry]:
    count = bag.topics[topic].count
    entries = bag.entries([topic], max(count / most, 1))
    return track(itertools.islice(entries, most), f"Reading {topic}", min(count, most))


def _usable(items: Iterable[T], read: Callable[[T], R], if_none: str = "") -> Iterator[R]:
    good, problems = 0, []
    for item in items:
        try:
            yield read(item)
            good += 1
        except DataError as error:
            problems.append(str(error))
    if if_none and not good:
        raise DataError(" ".join([if_none, *problems[:1]]))
    if problems:
        skipped = f"{len(problems)} of {good + len(problems)}"
        _LOG.warning("Skipped %s frames. The first: %s", skipped, problems[0])


def _shrunk(rgb: np.ndarray, short_side: int) -> np.ndarray:
    if (shrink := short_side / min(rgb.shape[:2])) >= 1:
        return rgb
    size = (round(rgb.shape[1] * shrink), round(rgb.shape[0] * shrink))
    return np.asarray(Image.fromarray(rgb).resize(size, Image.Resampling.BICUBIC))
