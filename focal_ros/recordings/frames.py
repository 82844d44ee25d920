"""An even sample of the frames in a folder or a bag."""

import itertools
import logging
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image

from focal_ros.errors import DataError
from focal_ros.files import list_images, read_image
from focal_ros.progress import track
from focal_ros.recordings.bags import Bag, Entry, bag_files
from focal_ros.recordings.images import decode_rgb
from focal_ros.recordings.poses import CameraTrack

T = TypeVar("T")


def sample_frames(path: Path, most: int, short_side: int, topic: str = "") -> list[np.ndarray]:
    """Return up to `most` RGB frames in order, each shrunk to `short_side` if it is larger."""
    if path.exists() and bag_files(path):
        with Bag(path) as bag:
            entries = _even(bag, bag.camera_topic(topic), most)
            return _read(entries, lambda entry: decode_rgb(entry.message), short_side)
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

        def decode(entry: Entry) -> np.ndarray:
            pose, rgb = camera.at(entry.stamp_s), decode_rgb(entry.message)
            poses.append(pose)
            return rgb

        if not (frames := _read(_even(bag, topic, most), decode, short_side)):
            raise DataError(f"No frame on {topic} has a pose.")
    return frames, np.array(poses)


def _even(bag: Bag, topic: str, most: int) -> Iterable[Entry]:
    count = bag.topics[topic].count
    entries = bag.entries([topic], max(count / most, 1))
    return track(itertools.islice(entries, most), f"Reading {topic}", min(count, most))


def _read(
    items: Iterable[T], decode: Callable[[T], np.ndarray], short_side: int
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
