"""The examples folder: a user's photos as `DIR/<label>/*.png`, and the crops that a robot saved."""

import dataclasses
import time
import uuid
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
from PIL import Image

from focal_ros.errors import DataError, SettingError
from focal_ros.files import (
    HIDDEN,
    IMAGE_SUFFIXES,
    UNREAD_SUFFIXES,
    atomic,
    natural_order,
    read_image,
    report_skipped,
    write_image,
    write_json,
)

FORMAT_VERSION = 1
MOST_PICTURES, MOST_PHOTOS = 3000, 200
"""In all, and of one label."""

_SIDES = "sides.json"
_LAYOUT = "Put each thing's photos in a folder of its name, as DIR/<label>/*.png."
_LONGEST_PX, _LONGEST_LABEL = 1280, 200
_DECODED_PIXELS = 16_000_000


class _Sides(msgspec.Struct):
    """`sides.json`."""

    format_version: int
    azimuth_deg: dict[str, float] = {}


@dataclasses.dataclass(frozen=True)
class Album:
    """Pictures of one thing."""

    label: str
    files: tuple[Path, ...]
    azimuths: tuple[float, ...] | None = None
    """For a robot's crops: the bearing of the camera from the thing, in radians."""


def check_label(label: str) -> None:
    """Refuse a label that would not come back the same from a folder's name."""
    unsafe = label.startswith(HIDDEN) or "/" in label or "\\" in label or not label.isprintable()
    if not label or unsafe or len(label.encode()) > _LONGEST_LABEL:
        raise SettingError(
            f"Cannot teach {label!r:.60}: a label names a folder, so give 1 to {_LONGEST_LABEL} "
            "bytes of printable text, with no slash and no leading dot."
        )


def list_albums(folder: Path, may_be_empty: bool = False) -> list[Album]:
    """Return each label's photos as one album, and each of its saved lessons as another."""
    if may_be_empty and not folder.exists():
        return []
    if not folder.is_dir():
        raise DataError(f"The examples folder {folder} is missing, or not a folder. {_LAYOUT}")
    entries = [each for each in _sorted(folder) if each.is_dir() or _is_photo(each)]
    if loose := [each for each in entries if not each.is_dir()]:
        raise DataError(f"{loose[0]} has no label. {_LAYOUT}")
    if not entries and not may_be_empty:
        raise DataError(f"The examples folder {folder} is empty. {_LAYOUT}")
    albums = [album for each in entries for album in _albums_of(each)]
    if (count := sum(len(album.files) for album in albums)) > MOST_PICTURES:
        raise DataError(f"{folder} has {count} pictures, over the limit of {MOST_PICTURES}.")
    return albums


def read_photo(path: Path) -> np.ndarray:
    """Read a picture as a viewer shows it: upright, and white where it is transparent."""
    picture = Image.fromarray(read_image(path, _DECODED_PIXELS))
    picture.thumbnail((_LONGEST_PX, _LONGEST_PX))
    return np.asarray(picture)


def save_crops(
    folder: Path, label: str, crops: Sequence[np.ndarray], azimuths: Sequence[float]
) -> Path:
    """Add a robot's crops as a new folder under the label's, all at once; return that folder."""
    check_label(label)
    name = f"taught-{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
    sides = {f"{at:02}.png": round(float(np.degrees(each)), 1) for at, each in enumerate(azimuths)}
    # A new label's folder appears with its pictures, since an empty one would be an error.
    lesson = folder / label / name
    made = lesson if lesson.parent.exists() else lesson.parent
    try:
        with atomic(made) as draft:
            inside = draft / lesson.relative_to(made)
            for file, crop in zip(sides, crops, strict=True):
                write_image(inside / file, crop)
            write_json(inside / _SIDES, msgspec.to_builtins(_Sides(FORMAT_VERSION, sides)))
    except OSError as error:
        raise DataError(f"Cannot save '{label}' in {folder}: {error}") from None
    return lesson


def _albums_of(folder: Path) -> list[Album]:
    photos, albums, pending, seen = list[Path](), list[Album](), [folder], {folder.resolve()}
    while pending:
        entries = _sorted(inside := pending.pop(0))
        pending += [each for each in entries if each.is_dir() and each.resolve() not in seen]
        seen.update(each.resolve() for each in pending)
        sides = _read_sides(inside / _SIDES) if inside / _SIDES in entries else {}
        files = [each for each in entries if _is_photo(each)]
        others = {each for each in entries if not each.is_dir()} - {*files, inside / _SIDES}
        report_skipped(inside, sorted(others))
        photos += [each for each in files if each.name not in sides]
        if crops := tuple(each for each in files if each.name in sides):
            azimuths = np.radians([sides[each.name] for each in crops])
            albums.append(Album(folder.name, crops, tuple(azimuths.tolist())))
    if not photos and not albums:
        raise DataError(f"{folder} holds no photos. Add some, or remove the folder.")
    if len(photos) > MOST_PHOTOS:
        raise DataError(f"{folder} has {len(photos)} photos, over the limit of {MOST_PHOTOS}.")
    return [Album(folder.name, tuple(photos))] * bool(photos) + albums


def _read_sides(path: Path) -> dict[str, float]:
    try:
        sides = msgspec.json.decode(path.read_bytes(), type=_Sides)
    except (OSError, msgspec.DecodeError) as error:
        raise DataError(f"{path} is damaged: {error}. Remove it, or teach again.") from None
    if sides.format_version != FORMAT_VERSION:
        raise DataError(f"{path} has the format {sides.format_version}. Upgrade focal_ros.")
    return sides.azimuth_deg


def _sorted(folder: Path) -> list[Path]:
    try:
        shown = [each for each in folder.iterdir() if not each.name.startswith(HIDDEN)]
    except OSError as error:
        raise DataError(f"Cannot read {folder}: {error.strerror}.") from None
    return sorted(shown, key=natural_order)


def _is_photo(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES | UNREAD_SUFFIXES and not path.is_dir()
