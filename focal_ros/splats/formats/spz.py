"""Niantic's SPZ, versions 2 to 4, through gsply."""

import gzip
import struct
import tempfile
from pathlib import Path

import gsply

from focal_ros.splats.formats.stored import activate, check_count
from focal_ros.splats.gaussians import Gaussians

_HEADER = struct.Struct("<4sIIB3x")


def read(path: Path) -> Gaussians:
    """Read an SPZ file, also one that a browser has already gunzipped."""
    with path.open("rb") as file:
        zipped = file.peek(2)[:2] == b"\x1f\x8b"
        stream = gzip.open(file) if zipped else file  # noqa: SIM115
        header = stream.read(_HEADER.size)
        magic, version, count, degree = _HEADER.unpack(header.ljust(_HEADER.size))
        if magic != b"NGSP" or not 2 <= version <= 4:
            raise ValueError("it is not SPZ version 2, 3 or 4")
        check_count(count, path)
        if version == 4:
            return activate(gsply.read_spz(path))
        # gsply wants gzip and would unpack any amount of it, so it gets only what is announced.
        body = stream.read(count * (17 + 3 * (degree + 1) ** 2))
    with tempfile.NamedTemporaryFile(suffix=".spz") as copy:
        copy.write(gzip.compress(header + body, compresslevel=0))
        copy.flush()
        return activate(gsply.read_spz(copy.name))
