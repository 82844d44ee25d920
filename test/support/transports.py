"""Packs images as image_transport's plug-ins and video encoders do."""

import fractions
import gzip
import struct

import av
import numpy as np
import rvl


def video(frames, encoder="libx264", **options):
    """Return each packet with the number of its frame, in the order in which they are sent."""
    context = av.CodecContext.create(encoder, "w")
    context.height, context.width = frames[0].shape[:2]
    context.pix_fmt, context.time_base = "yuv420p", fractions.Fraction(1, 10)
    context.options, packets = options, []
    for number, rgb in enumerate(frames):
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb), "rgb24")
        frame.pts = number
        packets += context.encode(frame)
    packets += context.encode(None)
    return [(each.pts, np.frombuffer(bytes(each), np.uint8)) for each in packets]


def as_zstd(image, compress=gzip.compress):
    name = image["encoding"].encode()
    head = struct.pack("<IIBII", image["height"], image["width"], 0, image["step"], len(name))
    data = head + name + compress(bytes(image["data"]))
    return {"header": image["header"], "format": "zstd", "data": np.frombuffer(data, np.uint8)}


def as_rvl(values, encoding="16UC1", scale=0.0, offset=0.0):
    head = struct.pack("<iffII", 0, scale, offset, *values.shape[::-1])
    data = head + rvl.compress(values.astype("<u2").tobytes())[4:]
    return {"format": f"{encoding}; compressedDepth rvl", "data": np.frombuffer(data, np.uint8)}
