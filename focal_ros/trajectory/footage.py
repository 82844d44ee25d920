"""What training learns from: orbits in the simulator, image sequences and bags."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from focal_ros.errors import DataError
from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.poses import look_at, turn
from focal_ros.progress import say, track
from focal_ros.recordings.frames import sample_frames, sample_posed
from focal_ros.runtime.device import Device
from focal_ros.sim.random_things import TRAINING_PATTERNS, random_thing
from focal_ros.sim.tabletop import Tabletop, backdrop
from focal_ros.trajectory import triplets

SIDE_PX, MAX_FRAMES = 224, 6000
_ORBIT_VIEWS = 12


@dataclasses.dataclass(frozen=True)
class Footage:
    """Frames, and the triplets among them."""

    frames: Sequence[np.ndarray]
    triplets: np.ndarray
    pairs: np.ndarray = dataclasses.field(default_factory=lambda: np.empty((0, 3)))
    """Rows of two frames and the degrees between them, where poses are known."""

    @classmethod
    def of(cls, frames: Sequence[np.ndarray], poses: np.ndarray | None) -> "Footage":
        """Take one sequence, and keep only the frames that are in a triplet."""
        found = triplets.by_look(frames) if poses is None else triplets.by_pose(poses)
        used, renumbered = np.unique(found, return_inverse=True)
        footage = cls([frames[index] for index in used], renumbered.reshape(-1, 3))
        if poses is None:
            return footage
        a, ahead = np.mgrid[: len(used), 1:_ORBIT_VIEWS].reshape(2, -1)
        a, b = a[a + ahead < len(used)], (a + ahead)[a + ahead < len(used)]
        degrees = triplets.turn_deg(poses[used[a]], poses[used[b]])
        return dataclasses.replace(footage, pairs=np.column_stack([a, b, degrees]))

    @classmethod
    def joined(cls, parts: Iterable["Footage"]) -> "Footage":
        """Put sequences together."""
        frames, found, pairs = list[np.ndarray](), [], []
        for part in parts:
            found.append(part.triplets + len(frames))
            pairs.append(part.pairs + len(frames) * np.array([1, 1, 0]))
            frames += part.frames
            if len(frames) > MAX_FRAMES:
                raise DataError(f"The sources hold over {MAX_FRAMES} different views. Give fewer.")
        if sum(map(len, found)) < 16:
            raise DataError(
                f"There are {sum(map(len, found))} triplets of views, and training needs 16. "
                "Record while the camera moves steadily."
            )
        return cls(frames, np.concatenate(found), np.concatenate(pairs))


def recorded(path: Path, topic: str = "") -> Footage:
    """Read a bag, with its poses if it has any, or a folder of pictures in natural order."""
    try:
        frames, poses = sample_posed(path, MAX_FRAMES, SIDE_PX, topic)
    except DataError as error:
        frames, poses = sample_frames(path, MAX_FRAMES, SIDE_PX, topic), None
        say(f"Spacing the views by how they look. {error}")
    return Footage.of(frames, poses)


def orbits(count: int, device: Device) -> Iterator[Footage]:
    """Circle made-up things, from close up or from afar, while rising or sinking."""
    for seed in track(range(count), "Rendering orbits"):
        random = np.random.default_rng([2, seed])
        things = [random_thing(random) for _ in range(random.choice([1, 1, 1, 3, 6]))]
        scene = Tabletop(things, backdrop(TRAINING_PATTERNS, random), random, device)
        stride = np.radians(random.uniform(10, 22)) * random.choice([-1, 1])
        yaws = random.uniform(0, 2 * np.pi) + stride * np.arange(_ORBIT_VIEWS)
        (first, last), middle = random.uniform(5, 60, 2), scene.centres.mean(0)
        pitches = np.radians(np.linspace(first, last, len(yaws)))
        poses = np.array(
            [
                look_at(middle - 0.8 * turn(0, p, y)[:, 0], middle)
                for p, y in zip(pitches, yaws, strict=True)
            ]
        )
        field_m = random.uniform(0.2, 0.35) * np.sqrt(len(things))
        camera = Pinhole.centred(SIDE_PX, SIDE_PX, 0.8 * SIDE_PX / field_m)
        yield Footage.of(list(_grainy(scene.renderer.render(poses, camera).rgb, 5, random)), poses)


def augmented(rgb: np.ndarray, side_px: int, random: np.random.Generator) -> np.ndarray:
    """Crop, mirror, recolour and blur at random, as VICReg does, and add noise."""
    shares = np.sqrt(random.uniform(0.25, 1) * random.uniform(0.75, 1.33) ** np.array([1, -1]))
    height, width = np.ceil(shares.clip(max=1) * rgb.shape[:2]).astype(int)
    top, left = (random.integers(room + 1) for room in np.subtract(rgb.shape[:2], (height, width)))
    cut = rgb[top : top + height, left : left + width]
    cut = cv2.resize(
        cut,
        (side_px, side_px),
        interpolation=cv2.INTER_AREA if height > side_px else cv2.INTER_LINEAR,
    )
    brightness, contrast, saturation = random.uniform(0.6, 1.4, 3)
    saturation *= random.random() > 0.2
    mix = (saturation * np.eye(3) + (1 - saturation) / 3) * random.uniform(0.9, 1.1, (3, 1))
    colours = brightness * np.column_stack([contrast * mix, np.full(3, 120 * (1 - contrast))])
    cut = cv2.transform(cv2.flip(cut, 1) if random.random() < 0.5 else cut, colours)
    cut = cv2.GaussianBlur(cut, (0, 0), random.uniform(0.05, 1.2) * side_px / SIDE_PX)
    return _grainy(cut, 8, random)


def _grainy(rgb: np.ndarray, most: float, random: np.random.Generator) -> np.ndarray:
    """Add a sensor's noise, which would otherwise read as a turn."""
    grain = most * random.random() ** 2 * random.standard_normal(rgb.shape, np.float32)
    return np.asarray((rgb + grain).round().clip(0, 255), np.uint8)
