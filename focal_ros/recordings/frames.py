"""An even sample of the frames in a folder or a bag."""

import itertools
import logging
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from focal_ros.errors import DataError
from focal_ros.files import list_images, read_image
from focal_ros.progress import track
from focal_ros.recordings.bags import Bag, bag_files
from focal_ros.recordings.images import decode_rgb
from focal_ros.recordings.messages import seconds
from focal_ros.recordings.poses import CameraTrack


def sample_frames(path: Path, most: int, short_side: int, topic: str = "") -> list[np.ndarray]:
    """Return up to `most` RGB frames in order, each shrunk to `short_side` if it is larger."""
    if path.exists() and bag_files(path):
        with Bag(path) as bag:
            return _read(_even(bag, bag.camera_topic(topic), most), decode_rgb, short_side)
    files = list_images([path])
    files = [files[i * len(files) // most] for i in range(most)] if len(files) > most else files
    return _read(track(files, f"Reading {path.name}"), read_image, short_side)


def sample_posed(
    path: Path, most: int, short_side: int, topic: str = ""
) -> tuple[list[np.ndarray], np.ndarray]:
    """As `sample_frames`, with `T_world_optical` for each. Raise if there are no poses."""
    if not (path.exists() and bag_files(path)):
        raise DataError(f"{path} is no bag, so it has no poses.")
    with Bag(path) as bag:
        topic, poses = bag.camera_topic(topic), []
        camera = CameraTrack(bag, bag.first(topic).header.frame_id)

        def decode(message: Any) -> np.ndarray:
            T, rgb = camera.at(seconds(message.header.stamp)), decode_rgb(message)
            poses.append(T)
            return rgb

        if not (frames := _read(_even(bag, topic, most), decode, short_side)):
            raise DataError(f"No frame on {topic} has a pose.")
    return frames, np.array(poses)


def _even(bag: Bag, topic: str, most: int) -> Iterable[Any]:
    count = bag.topics[topic].count
    messages = (message for _, message in bag.messages([topic], max(count / most, 1)))
    return track(itertools.islice(messages, most), f"Reading {topic}", min(count, most))


def _read(
    items: Iterable[Any], decode: Callable[[Any], np.ndarray], short_side: int
) -> list[np.ndarray]:
    frames, problems = [], []
    for item in items:
        try:
            rgb = decode(item)
        except DataError as error:
            problems.append(error)
            continue
        if (shrink := short_side / min(rgb.shape[:2])) < 1:
            size = (round(rgb.shape[1] * shrink), round(rgb.shape[0] * shrink))
            rgb = np.asarray(Image.fromarray(rgb).resize(size, Image.Resampling.BICUBIC))
        frames.append(rgb)
    if problems:
        logging.getLogger(__name__).warning(
            "Skipped %d frames. The first: %s", len(problems), problems[0]
        )
    return frames
