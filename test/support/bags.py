"""Bags of every kind, written by the rosbags library."""

import numpy as np
from rosbags import rosbag1, rosbag2

from focal_ros.recordings import messages
from focal_ros.recordings.bags import typestore
from focal_ros.recordings.recorder import build

IMAGE = "sensor_msgs/msg/Image"
KINDS = [
    *(f"bag {compression}" for compression in ("none", "bz2", "lz4")),
    *(f"{storage} {mode}" for storage in ("mcap", "db3") for mode in ("none", "file", "message")),
    "mcap storage",
]


def noise(count):
    """Frames that hardly compress, each with its number in the first pixel."""
    frames = np.random.default_rng(0).integers(0, 256, (count, 96, 128, 3), np.uint8)
    frames[:, 0, 0, 0] = np.arange(count)
    return frames


def write_bag(folder, kind, frames):
    """Return the bag's storage file."""
    storage, compression = kind.split()
    if storage == "bag":
        writer = rosbag1.Writer(folder.with_suffix(".bag"))
        if compression != "none":
            writer.set_compression(writer.CompressionFormat[compression.upper()])
    else:
        plugin = rosbag2.StoragePlugin["MCAP" if storage == "mcap" else "SQLITE3"]
        writer = rosbag2.Writer(folder, version=8, storage_plugin=plugin)
        if compression != "none":
            writer.set_compression(
                rosbag2.CompressionMode[compression.upper()], rosbag2.CompressionFormat.ZSTD
            )
    with writer:
        connection = writer.add_connection("/image", IMAGE, typestore=typestore(storage == "bag"))
        for index, rgb in enumerate(frames):
            fields = messages.image(messages.header(1 + index / 10, "eye"), rgb)
            raw = typestore().serialize_cdr(build(IMAGE, fields), IMAGE)
            raw = typestore().cdr_to_ros1(raw, IMAGE) if storage == "bag" else raw
            writer.write(connection, 10**9 + index * 10**8, raw)
    return folder.with_suffix(".bag") if storage == "bag" else next(folder.glob(f"*.{storage}*"))
