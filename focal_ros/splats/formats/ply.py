"""3DGS PLY, standard or compressed. gsply reads one fixed field order, so this parses headers."""

import dataclasses
import types
from collections.abc import Collection
from pathlib import Path
from typing import BinaryIO, Literal

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from focal_ros.errors import SceneError
from focal_ros.splats.formats.stored import activate, check_count
from focal_ros.splats.gaussians import SH_DC, Gaussians

_TYPES = {
    **{"char": "i1", "short": "i2", "int": "i4", "float": "f4", "double": "f8"},
    **{"uchar": "u1", "ushort": "u2", "uint": "u4"},
}
_BYTE_ORDERS: dict[str, Literal["<", ">"]] = {"binary_little_endian": "<", "binary_big_endian": ">"}
_FIELDS = {
    "means": ["x", "y", "z"],
    "scales": [f"scale_{i}" for i in range(3)],
    "quats": [f"rot_{i}" for i in range(4)],
    "opacities": ["opacity"],
    "sh0": [f"f_dc_{i}" for i in range(3)],
}
_PACKED = ["packed_position", "packed_rotation", "packed_scale", "packed_color"]
_BOUNDS = [
    f"{end}_{kind}{axis}"
    for kind, axes in (("", "xyz"), ("scale_", "xyz"), ("", "rgb"))
    for end in ("min", "max")
    for axis in axes
]
_RGB = ["red", "green", "blue"]
_UNDRAWABLE = {
    "f_anchor_feat_0": "Scaffold-GS anchors",
    "trbf_center": "moving Spacetime Gaussians",
    "scale_t": "moving 4D Gaussians",
    "f_rest_45": "harmonics above degree 3",
}
"""Fields that give away a variant."""

_FLATNESS = 1e-3
_MAX_HEADER_LINES = 1000


@dataclasses.dataclass
class _Element:
    count: int
    fields: list[tuple[str, str]]


def read(path: Path) -> Gaussians:
    """Read any field order, harmonic degree 0 to 3, ASCII or binary."""
    with path.open("rb") as file:
        encoding, elements = _header(file, path)
        names = [name for name, _ in elements["vertex"].fields]
        _check_fields(names, "chunk" in elements, path)
        wanted = {"chunk", "vertex", "sh"} & elements.keys()
        last = max(map(list(elements).index, wanted))
        tables = {
            name: _table(file, encoding, element, path)
            for name, element in list(elements.items())[: last + 1]
            if element.count or name == "vertex"
        }
    return _decompress(tables) if "chunk" in tables else _standard(tables["vertex"], path)


def _check_fields(names: list[str], packed: bool, path: Path) -> None:
    for field, kind in _UNDRAWABLE.items():
        if field in names:
            raise SceneError(
                f"{path} holds {kind}, which cannot be drawn. Export a plain 3DGS PLY."
            )
    needed = _PACKED if packed else [name for each in _field_names(names).values() for name in each]
    if missing := [name for name in needed if name not in names]:
        raise SceneError(
            f"{path} lacks {', '.join(missing)}, so it looks like a plain point cloud or mesh. "
            "Pass the PLY that training exported, or a mesh as OBJ or glTF."
        )


def _field_names(names: Collection[str]) -> dict[str, list[str]]:
    """Round Gaussians have one scale, and the flat ones of 2DGS two. Some keep plain colours."""
    fields = dict(_FIELDS)
    if "scale_0" in names and "scale_2" not in names:
        fields["scales"] = [name for name in ("scale_0", "scale_1") if name in names]
    if "f_dc_0" not in names and {"opacity", *_RGB} <= set(names):
        fields["sh0"] = _RGB
    return fields


def _header(file: BinaryIO, path: Path) -> tuple[str, dict[str, _Element]]:
    if file.readline(8).strip() != b"ply":
        raise SceneError(f"{path} does not start as a PLY file does. Export or copy it again.")
    encoding, elements, last = "", {}, _Element(0, [])
    for _ in range(_MAX_HEADER_LINES):
        match file.readline(4096).decode("latin-1").split():
            case ["format", encoding, _]:
                pass
            case ["element", name, count]:
                check_count(int(count), path)
                last = elements[name] = _Element(int(count), [])
            case ["property", kind, name]:
                last.fields.append((name, _TYPES.get(kind, kind)))
            case ["end_header"]:
                return encoding, elements
    raise ValueError("the header does not end")


def _table(file: BinaryIO, encoding: str, element: _Element, path: Path) -> np.ndarray:
    dtype = np.dtype(element.fields)
    if not element.count:
        return np.empty(0, dtype)
    left = path.stat().st_size - file.tell()
    row_bytes = len(element.fields) if encoding == "ascii" else dtype.itemsize
    if left < element.count * row_bytes:
        raise ValueError(f"{element.count:,} rows are announced, but only {left:,} bytes follow")
    if encoding == "ascii":
        table = np.loadtxt(file, dtype, max_rows=element.count, ndmin=1)
        if len(table) < element.count:
            raise ValueError(f"{element.count:,} rows are announced, but {len(table):,} follow")
        return table
    order = _BYTE_ORDERS[encoding]
    start = file.tell()
    table = np.memmap(path, dtype.newbyteorder(order), "r", start, (element.count,))
    file.seek(start + table.nbytes)
    return table


def _columns(table: np.ndarray, names: list[str], dtype: type = np.float32) -> np.ndarray:
    if not names:
        return np.empty((len(table), 0), dtype)
    return np.array(structured_to_unstructured(np.asarray(table)[names], dtype), order="C")


def _rest_names(table: np.ndarray) -> list[str]:
    count = sum(name.startswith("f_rest_") for name in table.dtype.names or ())
    if count not in (0, 9, 24, 45):
        raise ValueError(f"{count} f_rest fields fit no harmonic degree from 0 to 3")
    return [f"f_rest_{i}" for i in range(count)]


def _standard(table: np.ndarray, path: Path) -> Gaussians:
    present = table.dtype.names or ()
    fields = _field_names(present)
    stored = types.SimpleNamespace(**{key: _columns(table, names) for key, names in fields.items()})
    if stored.scales.shape[1] < 3:
        stored.scales = stored.scales[:, [0, -1, -1]]
    if fields["sh0"] == _RGB:
        stored.sh0 = (stored.sh0 / (255 if table.dtype["red"].kind == "u" else 1) - 0.5) / SH_DC
    stored.opacities = stored.opacities[:, 0]
    rest = _columns(table, _rest_names(table))  # All red, then all green, then all blue.
    stored.shN = rest.reshape(len(table), 3, rest.shape[1] // 3).swapaxes(1, 2)
    gaussians = activate(stored)
    _refuse_activated(gaussians, stored.scales, path)
    scales = gaussians.scales
    if "scale_1" in present and "scale_2" not in present:
        scales[:, 2] = _FLATNESS * scales.min(1)
    if "filter_3D" in present:  # Mip-Splatting widens each one as it draws, and keeps its mass.
        widened = np.hypot(scales, _columns(table, ["filter_3D"]))
        gaussians.opacities[:] *= (scales / widened).prod(1)
        scales[:] = widened
    return gaussians


def _refuse_activated(gaussians: Gaussians, log_scales: np.ndarray, path: Path) -> None:
    """Scales saved without their logarithm make every Gaussian about a unit wide."""
    if len(gaussians) < 100 or (log_scales < 0).any():
        return
    low, high = np.nanquantile(gaussians.means[:: len(gaussians) // 10_000 + 1], [0.05, 0.95], 0)
    if np.nanmedian(gaussians.scales[:10_000]) > np.linalg.norm(high - low) / 100:
        raise SceneError(
            f"{path} has Gaussians far too large for its extent: its scales seem to be saved "
            "already activated. Export it with log scales and logit opacities, as training does."
        )


def _decompress(tables: dict[str, np.ndarray]) -> Gaussians:
    """Hand gsply the one layout that it knows; early files have no colour bounds."""
    import gsply

    chunks, count = tables["chunk"], len(tables["vertex"])
    if len(chunks) * 256 < count or len(tables.get("sh", tables["vertex"])) != count:
        raise ValueError("its chunks or harmonics do not cover its Gaussians")
    present = [name for name in _BOUNDS if name in (chunks.dtype.names or ())]
    bounds = np.tile(np.repeat(np.array([0, 1], np.float32), 3), (len(chunks), 3))
    bounds[:, : max(len(present), 12)] = _columns(chunks, _BOUNDS[: max(len(present), 12)])
    sections = [
        ("chunk", "float", _BOUNDS, bounds),
        ("vertex", "uint", _PACKED, _columns(tables["vertex"], _PACKED, np.uint32)),
    ]
    if "sh" in tables:
        rest = _rest_names(tables["sh"])
        sections.append(("sh", "uchar", rest, _columns(tables["sh"], rest, np.uint8)))
    lines = ["ply", "format binary_little_endian 1.0"]
    for element, kind, names, rows in sections:
        lines += [f"element {element} {len(rows)}", *(f"property {kind} {name}" for name in names)]
    header = "\n".join([*lines, "end_header", ""]).encode()
    return activate(gsply.decompress_from_bytes(b"".join([header, *(s[3].data for s in sections)])))


def write(path: Path, gaussians: Gaussians) -> None:
    """Write a standard PLY, with no harmonics beyond the plain colour."""
    logits = np.log((gaussians.opacities + 1e-6) / (1 - gaussians.opacities + 1e-6))
    stored = (
        np.log(gaussians.scales),
        gaussians.quats_wxyz,
        logits,
        (gaussians.colours - 0.5) / SH_DC,
    )
    properties = "".join(f"property float {name}\n" for names in _FIELDS.values() for name in names)
    with path.open("wb") as file:  # gsply's writer takes seconds to import torch.
        count = f"element vertex {len(gaussians)}"
        file.write(
            f"ply\nformat binary_little_endian 1.0\n{count}\n{properties}end_header\n".encode()
        )
        np.column_stack([gaussians.means, *stored]).astype("<f4", copy=False).tofile(file)
