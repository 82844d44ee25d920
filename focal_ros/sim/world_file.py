"""Stands scene files upright in the world, alone or as a world file composes them."""

import dataclasses
import functools
import unicodedata
from pathlib import Path

import numpy as np

from focal_ros.errors import FocalError, SceneError, SettingError
from focal_ros.geometry.poses import Axis, axis_vector, pose, turn
from focal_ros.settings import (
    S,
    Settings,
    Triple,
    at_key,
    check_keys,
    pick,
    read_yaml,
    refuse_unknown,
)
from focal_ros.sim.settings import LayoutConfig
from focal_ros.sim.typed import Typed, floor_under
from focal_ros.splats.formats import MESH_SUFFIXES, load_gaussians
from focal_ros.splats.gaussians import Gaussians, Placed
from focal_ros.splats.layout import estimate_layout
from focal_ros.splats.nerfstudio import DATAPARSER_FILE, read_dataparser
from focal_ros.splats.surfaces import bounds

FORMAT_VERSION = 2
_MAX_ENTRIES = 10_000
_USUAL_UP: dict[str, Axis] = {".obj": "+z", ".glb": "+y", ".gltf": "+y"}
_KINDS = ("scenes", "objects", "boxes", "tables")
_MOST_TYPED = 20_000_000
"""Gaussians, of all boxes and tables."""


@dataclasses.dataclass(frozen=True)
class Entry(LayoutConfig):
    """One item under `scenes` or `objects`."""

    path: str = ""
    """A scene file, relative to the world file."""

    position: Triple = (0.0, 0.0, 0.0)
    """Where a scene's origin goes, or the middle of an object's base."""

    rotation_deg: Triple = (0.0, 0.0, 0.0)
    """Roll, pitch and yaw, applied after the file is stood upright."""

    label: str = ""
    """Its name in instance masks; for an object, the file's name by default."""


@dataclasses.dataclass(frozen=True)
class Composition(Settings):
    """The top level of a world file, besides its lists of items."""

    format_version: int = FORMAT_VERSION
    """The version of this format."""

    start: Triple | None = None
    """The robot's x and y in metres and its heading in degrees."""

    target: str | Triple | None = None
    """What the camera faces at the start: a label or a point."""


def stand(
    path: Path, gaussians: Gaussians, config: LayoutConfig, is_object: bool = False
) -> tuple[np.ndarray, str]:
    """Return `T_world_file`, and a few words on how the up axis was found."""
    beside = path.parent / DATAPARSER_FILE
    overridden = config.up or config.scale or path.suffix.lower() != ".ply"
    if config.transforms or (beside.is_file() and not overridden):
        T_map_file = read_dataparser(Path(config.transforms or beside).expanduser())
        if config.up or config.scale:
            raise SettingError("transforms already fixes the up axis and scale. Leave those out.")
        return pose(position=(0, 0, -(config.floor or 0))) @ T_map_file, f"from {DATAPARSER_FILE}"
    usual = _USUAL_UP.get(path.suffix.lower(), "-y")
    if path.suffix.lower() in MESH_SUFFIXES:
        is_object |= np.ptp(gaussians.means, axis=0).max() < 3
    up = config.up and axis_vector(config.up)
    layout = estimate_layout(
        gaussians, axis_vector(usual), up, config.floor, config.scale, is_object
    )
    found = "from the floor" if layout.has_floor else "assumed from the format, as no floor is seen"
    return layout.T_world_file, "as given" if config.up else found


def read_world_file(path: Path) -> tuple[list[Placed], list[str], Composition]:
    """Return the parts, the label of each instance from 1 on, and the rest of the file."""
    try:
        return _composed(path, read_yaml(path))
    except FocalError as error:
        raise SceneError(str(error)) from None


def _composed(path: Path, content: object) -> tuple[list[Placed], list[str], Composition]:
    if not isinstance(content, dict):
        raise SettingError(f"{path}: A world file is a mapping with any of {', '.join(_KINDS)}.")
    rest = _checked(Composition, content, _KINDS, path)
    if rest.format_version > FORMAT_VERSION:
        raise SettingError(
            f"{path}: Format version {rest.format_version} is too new. Upgrade focal_ros."
        )
    parts, labels, load = [], [], functools.cache(load_gaussians)
    upright = functools.cache(_upright)
    for kind in _KINDS[:2]:
        for index, entry in enumerate(_entries(Entry, path, kind, content.get(kind) or [])):
            with at_key(path, kind, index):
                if not entry.path:
                    raise SettingError("The item needs a 'path'.")
                file = _beside(path, entry.path)
                transforms = entry.transforms and str(_beside(path, entry.transforms))
            label = _spaced(entry.label or (file.stem if kind == "objects" else ""))
            labels += [label] if label else []
            layout = LayoutConfig(entry.up, entry.floor, entry.scale, transforms)
            T_world_entry = pose(turn(*np.radians(entry.rotation_deg)), entry.position)
            with at_key(path, kind, index):
                # Only a mesh is read anew for each scale. Copies of any other file share memory.
                is_mesh = file.suffix.lower() in MESH_SUFFIXES
                gaussians = load(file, entry.scale, kind == "objects") if is_mesh else load(file)
                T_world_file = T_world_entry @ upright(file, gaussians, layout, kind == "objects")
            parts.append(Placed(gaussians, T_world_file, len(labels) if label else 0))
    made: set[Gaussians] = set()
    for kind in _KINDS[2:]:
        for index, item in enumerate(_entries(Typed, path, kind, content.get(kind) or [])):
            with at_key(path, kind, index):
                made.add(gaussians := item.made(kind))
                if sum(map(len, made)) > _MOST_TYPED:
                    raise SettingError(
                        f"The items need over {_MOST_TYPED:,} Gaussians. List fewer."
                    )
            labels += [label] if (label := _spaced(item.label)) else []
            T_world_item = pose(turn(*np.radians(item.rotation_deg)), item.position)
            parts.append(Placed(gaussians, T_world_item, len(labels) if label else 0))
    if not parts:
        raise SettingError(f"{path} lists nothing under any of {', '.join(_KINDS)}.")
    if made and not content.get("scenes"):
        with at_key(path):
            parts.append(Placed(floor_under(bounds(parts))))
    if isinstance(rest.target, str):
        # Two spellings that look alike, as of an accent, are one label.
        spellings = {unicodedata.normalize("NFKC", label): label for label in labels}
        with at_key(path, "target"):
            target = unicodedata.normalize("NFKC", _spaced(rest.target))
            refuse_unknown([target], spellings, "target")
        rest = dataclasses.replace(rest, target=spellings[target])
    return parts, labels, rest


def _beside(path: Path, name: str) -> Path:
    try:
        return (path.parent / Path(name).expanduser()).resolve()
    except (RuntimeError, ValueError):  # An unknown user's home, or a null character.
        raise SettingError(f"{name!r:.200} does not exist. Check the path.") from None


def _spaced(label: str) -> str:
    """A pasted no-break space becomes a plain one, as in a prompt file."""
    return " ".join(label.split())


def _upright(file: Path, gaussians: Gaussians, layout: LayoutConfig, is_object: bool) -> np.ndarray:
    """Stand a file up; an object is also centred over the origin."""
    T, _ = stand(file, gaussians, layout, is_object)
    x, y, _ = bounds([Placed(gaussians, T)]).mean(0) * is_object
    return pose(position=(-x, -y, 0)) @ T


def _entries(cls: type[S], path: Path, kind: str, items: object) -> list[S]:
    first = "path" if cls is Entry else "size"
    with at_key(path, kind):
        if not isinstance(items, list) or len(items) > _MAX_ENTRIES:
            raise SettingError(
                f"'{kind}' must list up to {_MAX_ENTRIES} items, each starting '- {first}:'."
            )
    mappings = (item if isinstance(item, dict) else {first: item} for item in items)
    return [_checked(cls, each, (), path, kind, index) for index, each in enumerate(mappings)]


def _checked(
    cls: type[S], values: dict[str, object], others: tuple[str, ...], path: Path, *keys: str | int
) -> S:
    given = {key: value for key, value in values.items() if value is not None}
    check_keys([], values, [*cls.__dataclass_fields__, *others], "key", path, *keys)
    check_keys([cls], given, others, "key", path, *keys)
    if "colour" in values.keys() - given:
        with at_key(path, *keys, "colour"):
            raise SettingError("The colour is empty. # starts a comment, so write '#8899aa'.")
    return pick(cls, given)
