"""Reads a `PointCloud2`."""

import numpy as np

from focal_ros.errors import DataError
from focal_ros.recordings.ros_types import PointCloud2

_FLOATS = {7: "f4", 8: "f8"}


def read_cloud(message: PointCloud2) -> np.ndarray:
    """Return x, y and z as (height, width, 3). A point at the origin is no reading, and is NaN."""
    fields = {each.name: each for each in message.fields if each.datatype in _FLOATS}
    if not fields.keys() >= set("xyz"):
        raise DataError(f"A cloud needs the float fields x, y and z, but has {sorted(fields)}.")
    shape, order = (message.height, message.width), "<>"[bool(message.is_bigendian)]
    data, strides = message.data, (message.row_step, message.point_step)
    try:
        if message.point_step < 12 or len(data) < shape[0] * shape[1] * message.point_step:
            raise ValueError
        columns = [
            np.ndarray(shape, order + _FLOATS[f.datatype], data, f.offset * all(shape), strides)
            for f in (fields[name] for name in "xyz")
        ]
    except (TypeError, ValueError):
        raise DataError(
            f"A {shape[1]}x{shape[0]} cloud with steps {strides} has {len(data)} bytes."
        ) from None
    points = np.stack(columns, -1, dtype=np.float32, casting="unsafe")
    points[~points.any(-1)] = np.nan
    return points
