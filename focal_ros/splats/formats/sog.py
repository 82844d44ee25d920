"""PlayCanvas's SOG through gsply: a bundle, a folder, or a folder of chunks."""

import json
import zipfile
from pathlib import Path

from gsply.sog_reader import sogread

from focal_ros.errors import SceneError
from focal_ros.splats.formats.stored import activate, check_count
from focal_ros.splats.gaussians import Gaussians, concatenate


def read(path: Path) -> Gaussians:
    """Read every chunk; they share one frame."""
    chunks = _chunks(path)
    check_count(sum(map(_count, chunks)), path)
    return concatenate([activate(sogread(chunk)) for chunk in chunks])


def _chunks(path: Path) -> list[Path]:
    if path.name == "lod-meta.json":
        path = path.parent
    if path.is_file():
        return [path]
    if (path / "meta.json").is_file():
        return [path / "meta.json"]
    chunks = sorted(path.glob("*/meta.json"))
    if not chunks:
        raise SceneError(f"{path} holds no meta.json, so it is not a SOG scene. Pass a scene file.")
    # Folders named <level>_<chunk> repeat the scene at each level of detail; 0 is the finest.
    levels = [chunk.parent.name.partition("_")[0] for chunk in chunks]
    if all(
        level.isdigit() and "_" in c.parent.name for level, c in zip(levels, chunks, strict=True)
    ):
        finest = min(levels, key=int)
        return [chunk for level, chunk in zip(levels, chunks, strict=True) if level == finest]
    return chunks


def _count(chunk: Path) -> int:
    source = chunk if chunk.suffix == ".json" else zipfile.Path(chunk, "meta.json")
    meta = json.loads(source.read_bytes())
    for part in ("scales", "sh0", "shN"):  # gsply's kernels index codebooks without checking.
        if len(meta.get(part, {}).get("codebook", range(256))) < 256:
            raise ValueError(f"the {part} codebook has fewer than 256 entries")
    return int(meta["count"] if "count" in meta else meta["means"]["shape"][0])
