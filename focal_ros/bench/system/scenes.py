"""The rooms of the `cluttered` search benchmark, as world files for the `sim` node."""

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

    def target(self) -> np.ndarray:
        """Return the object's middle, as roughly as a person would click it."""
        noise = np.random.default_rng([*self.seed, 2]).normal(0, _TARGET_NOISE_M, 3)
        return np.asarray(json.loads(self.world_file.read_bytes())["target"] + noise)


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
