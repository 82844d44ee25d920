"""The things that a user has taught, by photos or by showing them to the robot."""

import dataclasses
import functools
import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from focal_ros.errors import DataError
from focal_ros.files import atomic
from focal_ros.progress import say
from focal_ros.recognition.examples import Album, list_albums, read_photo, save_crops
from focal_ros.recognition.instances import Gallery, Lesson
from focal_ros.recognition.looks import Look, Looker
from focal_ros.runtime.cache import cache_dir, digest, file_stamps
from focal_ros.runtime.device import RuntimeConfig


@dataclasses.dataclass(frozen=True, eq=False)
class _Shown:
    """A lesson that a robot took, with the folders that hold it."""

    label: str
    crops: Sequence[np.ndarray]
    azimuths: Sequence[float]
    saved_in: set[Path] = dataclasses.field(default_factory=set)

    def save(self, folder: Path) -> None:
        if folder.resolve() not in self.saved_in:
            save_crops(folder, self.label, self.crops, self.azimuths)
            self.saved_in.add(folder.resolve())


class Taught:
    """It only grows. Threads may share it, and a search keeps the `gallery` that it began with."""

    def __init__(
        self, folder: str = "", runtime: RuntimeConfig | None = None, may_be_empty: bool = False
    ) -> None:
        """Load an examples folder, which is also where further lessons are saved."""
        self.folder = Path(folder).expanduser().absolute() if folder else None
        self._runtime, self._lock = runtime or RuntimeConfig(), threading.Lock()
        self._shown: list[_Shown] = []
        albums = list_albums(self.folder, may_be_empty) if self.folder else []
        self.gallery = Gallery(tuple(map(self._lesson, albums)))

    @functools.cached_property
    def looker(self) -> Looker:
        """DINOv2, which is loaded only once something is taught."""
        return Looker(self._runtime)

    def with_photo(self, label: str, photo: np.ndarray) -> "Taught":
        """Return one for a single search, that knows only the thing in a photo."""
        shown = Taught(runtime=self._runtime)
        shown.looker = self.looker
        shown.gallery = Gallery((Lesson(label, self.looker.at_photos([photo])),))
        return shown

    def learn(
        self,
        label: str,
        crops: Sequence[np.ndarray],
        looks: Sequence[Look],
        azimuths: Sequence[float],
    ) -> None:
        """Add a robot's views of a thing, beside any that the label has already."""
        shown, lesson = _Shown(label, crops, azimuths), Lesson(label, looks, np.array(azimuths))
        with self._lock:
            self._shown.append(shown)
            self.gallery = Gallery((*self.gallery.lessons, lesson))
            if self.folder:
                try:
                    shown.save(self.folder)
                except DataError as error:
                    raise DataError(f"{error}. It is known only until this process ends.") from None

    def save(self, folder: Path) -> int:
        """Add the lessons since the start to an examples folder, once each; return their number."""
        with self._lock:
            if not self._shown:
                raise DataError("Nothing has been taught since the start, so nothing was saved.")
            for shown in self._shown:
                shown.save(folder)
            return len(self._shown)

    def _lesson(self, album: Album) -> Lesson:
        azimuths = None if album.azimuths is None else np.array(album.azimuths)
        stamps = [file_stamps(str(file)) or file for file in album.files]
        key = digest(self.looker.fingerprint, stamps, azimuths is None)
        cached = cache_dir("examples") / f"{key}.safetensors"
        try:
            stored, names = load_file(cached), [each.name for each in dataclasses.fields(Look)]
            looks = [Look(*(stored[f"{name}{at}"] for name in names)) for at in range(len(stamps))]
        except (OSError, SafetensorError):
            say(f"Reading the pictures of '{album.label}'; this happens once.")
            look_at = self.looker.at_photos if azimuths is None else self.looker.at_crops
            looks = look_at([read_photo(file) for file in album.files])
            with atomic(cached) as draft:
                parts = (
                    (at, *part) for at, look in enumerate(looks) for part in vars(look).items()
                )
                save_file({f"{name}{at}": part for at, name, part in parts}, draft)
        return Lesson(album.label, looks, azimuths)
