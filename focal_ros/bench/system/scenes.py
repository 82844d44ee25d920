"""The rooms of the `cluttered` search benchmark, as world files, and what happens in one."""

import dataclasses
import json
from pathlib import Path

import numpy as np

from focal_ros.bench.search.cluttered import furnish, started
from focal_ros.files import write_json
from focal_ros.geometry.poses import planar_part
from focal_ros.splats.formats import load_gaussians, ply
from focal_ros.splats.gaussians import concatenate

_MOST_ROLL_DEG, _CORRUPTION_PERIOD_S = 45.0, 6.0
_TARGET_NOISE_M = 0.015


@dataclasses.dataclass(frozen=True)
class Scene:
    """One object in one room, and all that is wrong with the camera there."""

    mesh: Path
    label: str
    seed: tuple[int, ...]
    root: Path = dataclasses.field(repr=False)

    @property
    def world_file(self) -> Path:
        """Where `write_scene` puts it."""
        return self.root / "_".join(map(str, self.seed)) / "world.yaml"

    def sim_parameters(self) -> dict[str, object]:
        """Return the `sim` node's."""
        random = np.random.default_rng([*self.seed, 1])
        return {
            "scene": str(self.world_file),
            "seed": int(random.integers(2**31)),
            "camera_roll_deg": random.uniform(-_MOST_ROLL_DEG, _MOST_ROLL_DEG),
            "corruption_period_s": _CORRUPTION_PERIOD_S,
            "severity": 3,
        }

    def middle(self) -> np.ndarray:
        """Return where the object is."""
        return np.array(json.loads(self.world_file.read_bytes())["target"])

    def target(self) -> np.ndarray:
        """Return the object's middle, as roughly as a person would click it."""
        noise = np.random.default_rng([*self.seed, 2]).normal(0, _TARGET_NOISE_M, 3)
        return np.asarray(self.middle() + noise)


@dataclasses.dataclass(frozen=True)
class Trial:
    """How one method did in one scene."""

    accuracy: bool
    """`unsure` counts as wrong."""
    guess_accuracy: bool
    seconds: float = 0.0
    """Simulated."""
    travel_m: float = 0.0
    moves: int = 0
    aborted: bool = False
    collided: bool = False
    found: bool = True
    position_error_m: float | None = None
    stops: tuple[tuple[int, float, bool], ...] = ()
    """Of the orbit: the moves and the travel up to each stop, and whether it was right there."""

    def cut_short(self, travel_m: float) -> "Trial":
        """Return the orbit as of its first stop with at least this much travel, or its last."""
        far_enough = (stop for stop in self.stops if stop[1] >= travel_m)
        moves, travel_m, right = next(far_enough, self.stops[-1])
        seconds = self.seconds * travel_m / (self.travel_m or 1)
        return Trial(right, right, seconds, travel_m, moves)


def write_scene(scene: Scene) -> None:
    """Write the world file, and the two splat files that it names."""
    random, folder = np.random.default_rng([*scene.seed, 3]), scene.world_file.parent
    world, centre, _ = furnish(load_gaussians(scene.mesh), random)
    (thing,) = (part for part in world.parts if part.instance == 1)
    folder.mkdir()
    ply.write(folder / "thing.ply", thing.gaussians)
    rest = [part.gaussians for part in world.parts if part is not thing]
    ply.write(folder / "room.ply", concatenate(rest))
    x, y, yaw = started(world, centre, random).start
    as_stored, T = {"up": "+z", "floor": 0, "scale": 1}, thing.T_world_file
    placed = {"position": T[:3, 3].tolist(), "rotation_deg": [0, 0, np.degrees(planar_part(T)[2])]}
    scenes = [{"path": "room.ply", **as_stored}, {"path": "thing.ply", **as_stored, **placed}]
    start = [x, y, np.degrees(yaw)]
    write_json(scene.world_file, {"scenes": scenes, "start": start, "target": centre.tolist()})
