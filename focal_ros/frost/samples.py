"""Makes clean and damaged views of a user's unlabelled frames."""

import dataclasses
import zlib
from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image

from focal_ros.frost.damage import draw_damage
from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.poses import look_at
from focal_ros.sim import room
from focal_ros.sim.homes import generate_home
from focal_ros.sim.simulator import BACKGROUND
from focal_ros.sim.world import build_world
from focal_ros.splats.render import make_renderer

Size = tuple[int, int]
"""Width and height of the network's input."""

_MONO_SHARE = 0.1
_FIRST_HOME, _RENDERS_A_HOME = 1000, 60


@dataclasses.dataclass(frozen=True)
class View:
    """A crop of a frame, as a camera with `oversampling` pixels per network pixel would see it."""

    frame: int
    box: tuple[float, float, float, float]
    flipped: bool
    oversampling: float
    mono: bool

    def pixels(
        self, frame: np.ndarray, size: Size, damage: Callable[[np.ndarray], np.ndarray] = np.asarray
    ) -> np.ndarray:
        """Cut the view, damage it at the camera's resolution, and resize it for the network."""
        native = (round(size[0] * self.oversampling), round(size[1] * self.oversampling))
        crop = np.asarray(Image.fromarray(frame).resize(native, Image.Resampling.BICUBIC, self.box))
        picture = Image.fromarray(damage(np.ascontiguousarray(crop[:, :: 1 - 2 * self.flipped])))
        if self.mono:
            picture = picture.convert("L").convert("RGB")
        return np.asarray(picture.resize(size, Image.Resampling.BICUBIC))


@dataclasses.dataclass(frozen=True)
class Sample:
    """A view under one draw of a kind of damage. Its picture is made again when it is needed."""

    kind: str
    view: View
    seed: int

    def draw(self, frame: np.ndarray, size: Size) -> tuple[np.ndarray, dict[str, float]]:
        """Return the picture, and each name's share in its damage."""
        random = np.random.default_rng([zlib.crc32(self.kind.encode()), self.seed])
        damage, shares = draw_damage(self.kind, self.view.oversampling, random)
        return self.view.pixels(frame, size, damage), shares


def held_out_frames(count: int) -> np.ndarray:
    """Mark a sixth of the frames, in runs, since neighbours in a recording are near-duplicates."""
    return np.arange(count) // max(count // 30, 1) % 6 == 5


def draw_views(frames: Sequence[np.ndarray], size: Size, count: int, seed: int) -> list[View]:
    """Spread `count` random views evenly over `frames`."""
    random, views = np.random.default_rng(seed), []
    for index in np.resize(random.permutation(len(frames)), count).tolist():
        height, width = frames[index].shape[:2]
        scale = min(width / size[0], height / size[1]) * random.uniform(0.75, 0.999)
        left = random.uniform(0, width - scale * size[0])
        top = random.uniform(0, height - scale * size[1])
        box = (left, top, left + scale * size[0], top + scale * size[1])
        oversampling = (1.0, random.uniform(1, 1.4), random.uniform(1.4, 2.4))[
            random.choice(3, p=(0.45, 0.35, 0.2))
        ]
        flipped, mono = (random.random(2) < (0.5, _MONO_SHARE)).tolist()
        views.append(View(index, box, flipped, oversampling, mono))
    return views


def rendered_frames(count: int) -> list[np.ndarray]:
    """Return views of simulated rooms. They are clean, though paler and smoother than photos."""
    random, frames = np.random.default_rng(0), list[np.ndarray]()
    while len(frames) < count:
        home = generate_home(_FIRST_HOME + len(frames), 40) if frames else None
        parts, labels = (home.parts, home.labels) if home else room.built_in()
        grid = build_world(parts, labels, (*home.start_deg[:2], 0) if home else (-2, 0, 0)).map
        free = grid.origin + grid.resolution_m * np.argwhere(grid.clearance_m > 0.4)[:, ::-1]
        poses = []
        for x, y in random.choice(free, min(count - len(frames), _RENDERS_A_HOME)):
            eye = np.array([x, y, random.uniform(0.5, 1.3)])
            towards = np.array([*random.choice(free), random.uniform(-0.3, 0.9)])
            poses.append(look_at(eye, towards + 0.01))
        camera = Pinhole.with_fov(640, 480, 65)
        frames += list(make_renderer(parts, "cpu").render(np.array(poses), camera, BACKGROUND).rgb)
    return frames
