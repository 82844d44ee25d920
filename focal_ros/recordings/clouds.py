"""Reads a `PointCloud2`."""

from typing import Any

import numpy as np

from focal_ros.errors import DataError

_FLOATS = {7: "f4", 8: "f8"}


def read_cloud(message: Any) -> np.ndarray:
    """Return x, y and z as (height, width, 3). A point at the origin is no reading, and is NaN."""
    fields = {each.name: each for each in message.fields if each.datatype in _FLOATS}
    if not fields.keys() >= set("xyz"):
        raise DataError(f"A cloud needs the float fields x, y and z, but has {sorted(fields)}.")
    shape, order = (message.height, message.width), "<>"[bool(message.is_bigendian)]
    strides = (message.row_step, message.point_step)
    try:
        if message.point_step < 12 or len(message.data) < shape[0] * shape[1] * message.point_step:
            raise ValueError
        columns = [
            np.ndarray(
                shape,
                order + _FLOATS[field.datatype],
                message.data,
                field.offset * all(shape),
                strides,
            )
            for field in map(fields.__getitem__, "xyz")
        ]
    except (TypeError, ValueError):
        raise DataError(
            f"A {shape[1]}x{shape[0]} cloud with steps {strides} has {len(message.data)} bytes."
        ) from None
    points = np.stack(columns, -1, dtype=np.float32, casting="unsafe")
    points[~points.any(-1)] = np.nan
    return points
