"""The pictures that a fit learns from, and their features."""

import dataclasses
import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

import joblib
import numpy as np

from focal_ros.corruption_names import CAMERA_EFFECTS, CLEAN
from focal_ros.frost.damage import CAMERA
from focal_ros.frost.imitation import ImitatedCorruption
from focal_ros.frost.samples import Sample, Size, draw_views, held_out_frames, rendered_frames
from focal_ros.frost.spectrum import features
from focal_ros.progress import track
from focal_ros.runtime.cache import cached, digest
from focal_ros.runtime.device import cores

FrameBuffer = Sequence[np.ndarray]

_PER_VIEW = {CLEAN: 3.0, CAMERA: 4.0}
_OTHERS_PER_VIEW, _IMITATED_PER_VIEW, _RENDERS_PER_VIEW = 0.25, 0.5, 0.1
_MOST_RECORDED = 512


@dataclasses.dataclass(frozen=True)
class Lesson:
    """Pictures of one kind. Row `i` shows view `i % len(views)`."""

    names: tuple[str, ...]
    features: np.ndarray
    shares: np.ndarray
    """Each of `names`' share in each picture."""

    held_out: np.ndarray
    pixels: Callable[[int], np.ndarray] | None = None
    """Makes a row's picture. It is None where only the selector is taught."""


def stage(path: Path, compute: Callable[[], np.ndarray]) -> np.ndarray:
    """Return what `compute` gives, or what it gave an interrupted fit."""
    return np.asarray(cached(path, np.load, lambda draft: np.save(draft, compute())))


def content(frames: FrameBuffer) -> str:
    """Identify some frames."""
    return digest([hashlib.sha256(frame.tobytes()).hexdigest() for frame in frames])


class Lessons:
    """Damages views of some clean frames, and keeps their features under `root`."""

    def __init__(self, frames: FrameBuffer, size: Size, count: int, root: Path) -> None:
        self._frames, self._size = frames, size
        self.views = draw_views(frames, size, count, seed=0)
        self._held = held_out_frames(len(frames))[[view.frame for view in self.views]]
        self.folder = root / digest(content(frames), size, count, _PER_VIEW)

    def clean_pixels(self, rows: Sequence[int]) -> np.ndarray:
        """Return the clean views behind some rows."""
        views = (self.views[row % len(self.views)] for row in rows)
        return np.stack([view.pixels(self._frames[view.frame], self._size) for view in views])

    def generated(self, kind: str) -> Lesson:
        """Return the views under `CLEAN`, `CAMERA` or a corruption."""
        names = {CLEAN: (), CAMERA: CAMERA_EFFECTS}.get(kind, (kind,))
        count = int(len(self.views) * _PER_VIEW.get(kind, _OTHERS_PER_VIEW))

        def job(row: int) -> tuple[Sample, np.ndarray, Size]:
            view = self.views[row % len(self.views)]
            return Sample(kind, view, row), self._frames[view.frame], self._size

        def measure() -> np.ndarray:
            jobs = (joblib.delayed(_measured)(*job(row), names) for row in range(count))
            rows = joblib.Parallel(cores(), return_as="generator", max_nbytes=None)(jobs)
            return np.stack(list(track(rows, f"Making {kind}", count)))

        table = stage(self.folder / f"{kind}.npy", measure)
        shares, spectra = np.split(table, [len(names)], 1)
        held = np.resize(self._held, count)
        return Lesson(names, spectra, shares, held, lambda row: Sample.draw(*job(row))[0])

    def rendered(self) -> list[Lesson]:
        """Return the simulator's pictures, clean and through a camera, for the selector alone."""
        frames = rendered_frames(count := int(len(self.views) * _RENDERS_PER_VIEW))
        drawn = Lessons(frames, self._size, 2 * count, self.folder)
        plain = np.stack(list(map(features, drawn.clean_pixels(range(2 * count)))))
        return [
            Lesson((), plain.repeat(2, 0), np.zeros((4 * count, 0)), drawn._held.repeat(2)),
            *(dataclasses.replace(drawn.generated(each), pixels=None) for each in (CLEAN, CAMERA)),
        ]

    def recorded(self, frames: FrameBuffer) -> np.ndarray:
        """Return views of a recorded condition, in the order of recording."""
        views = draw_views(frames, self._size, min(_MOST_RECORDED, len(self.views)), seed=1)
        return np.stack(
            [
                dataclasses.replace(view, mono=False).pixels(frames[view.frame], self._size)
                for view in sorted(views, key=lambda view: view.frame)
            ]
        )

    def imitated(self, name: str, recorded: np.ndarray) -> Lesson:
        """Return the views under an imitation of some recorded ones."""
        coloured = [row for row, view in enumerate(self.views) if not view.mono][:_MOST_RECORDED]
        seen = recorded[~held_out_frames(len(recorded))]
        imitation = ImitatedCorruption.fit(self.clean_pixels(coloured), seen)

        def pixels(row: int) -> np.ndarray:
            return imitation.apply(self.clean_pixels([row])[0], np.random.default_rng(row))

        count = int(len(self.views) * _IMITATED_PER_VIEW)
        spectra = np.stack([features(pixels(row)) for row in track(range(count), f"Making {name}")])
        return Lesson((name,), spectra, np.ones((count, 1)), self._held[:count], pixels)


def _measured(sample: Sample, frame: np.ndarray, size: Size, names: Sequence[str]) -> np.ndarray:
    pixels, shares = sample.draw(frame, size)
    return np.array([*(shares.get(name, 0) for name in names), *features(pixels)], np.float32)
