"""`focal bench render`: the CPU renderer against gausscam, the fastest CPU peer found."""

import argparse
import dataclasses
import functools
import itertools
import math
import multiprocessing
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from focal_ros.bench.common import Table, add_common, data_path, positive, race, report
from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.poses import look_at, pose
from focal_ros.progress import say
from focal_ros.splats.formats import load_gaussians, ply
from focal_ros.splats.gaussians import SH_DC, Gaussians, Placed, concatenate
from focal_ros.splats.reference import psnr, render_flat
from focal_ros.splats.render import make_renderer

_VGA, _FULL_HD, _SMALL = (
    Pinhole.centred(*size) for size in ((640, 480, 500), (1920, 1080, 1500), (224, 224, 233))
)
_SPACING_M = 30.0
_VARIANT = "optcol"
"""The gausscam sort that works on lavapipe: `opt` hangs and `base` draws wrongly."""

EXAMPLES = ["focal bench render --data DATA"]


@dataclasses.dataclass(frozen=True)
class _Scene:
    file: str
    up: tuple[int, int, int]
    eye: tuple[float, float, float]
    target: tuple[float, float, float]
    orbit: bool

    def poses(self, count: int) -> np.ndarray:
        """Return the published view, then random ones that nothing was tuned on."""
        random, poses = np.random.default_rng(7), [look_at(self.eye, self.target, self.up)]
        for _ in range(count):
            side = np.cross(self.up, random.normal(size=3))
            direction = side / np.linalg.norm(side) + random.uniform(-0.1, 0.4) * np.array(self.up)
            eye = (
                random.uniform(0.8, 1.6) * direction
                if self.orbit
                else self.eye + random.uniform(-1, 1, 3) * (0.6, 0.6, 0.4)
            )
            poses.append(look_at(eye, eye - direction, self.up))
        return np.array(poses)


SCENES = {
    "plant": _Scene("splats/plant.splat", (0, -1, 0), (0, -0.3, -1.15), (0, 0, 0), orbit=True),
    "apartment": _Scene(
        "splats/apartment", (0, 0, 1), (-2.4, -3.4, 0.4), (2, -3.6, -0.1), orbit=False
    ),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    add_common(parser)
    parser.add_argument("--poses", type=positive, default=4, help="Random poses for each scene.")


def run(args: argparse.Namespace) -> None:
    """Scale up; then time colour and depth, and compare with the readable renderer."""
    table: Table = {}
    # These come first, while this process has loaded no Vulkan driver.
    for copies in (1, 10):
        say(f"Loading {copies} copies of the apartment from one file")
        table[f"apartment_x{copies}/ours"] = _copies(
            data_path(args, SCENES["apartment"].file), copies, args.poses
        )
    for name, scene in SCENES.items():
        say(f"Rendering {name}")
        gaussians, poses = load_gaussians(data_path(args, scene.file)), scene.poses(args.poses)
        renderer = make_renderer([Placed(gaussians)], "cpu")
        times = []
        for T in poses:
            ours = {"ours": functools.partial(renderer.render, T[None], _VGA, geometry=True)}
            times.append(race({**ours, **_gausscam(gaussians, T)}, rounds=2, repeats=2))
        for method in times[0]:
            table[f"{name}/{method}"] = {
                "ms": times[0][method],
                "ms_other_poses": np.mean([each[method] for each in times[1:]]),
            }
        row = table[f"{name}/ours"]
        if "gausscam" in times[0]:
            row.update(
                speedup=times[0]["gausscam"] / row["ms"],
                least_speedup=min(each["gausscam"] / each["ours"] for each in times),
            )
        batch = np.resize(poses, (16, 4, 4))
        more = {"ms_1080p": (poses[:1], _FULL_HD, True), "ms_224_batch_16": (batch, _SMALL, False)}
        for metric, (views, camera, geometry) in more.items():
            row[metric] = race(
                {"": functools.partial(renderer.render, views, camera, geometry=geometry)}, 3
            )[""] / len(views)
        row["psnr_db"] = min(
            psnr(renderer.render(T[None], _VGA).rgb[0], render_flat(gaussians, T, _VGA))
            for T in poses[:3]
        )
    report(table, args)


@functools.cache
def _leave_out(reason: str) -> None:
    say(f"Leaving out gausscam. {reason}")


def _gausscam(gaussians: Gaussians, T: np.ndarray) -> dict[str, Callable[[], object]]:
    """Set gausscam up for one pose, with the least capacity that holds it, which is its fastest."""
    try:
        from gausscam.backends.webgpu import Pipeline
    except ImportError:
        _leave_out("`pip install '.[bench]'` adds it.")
        return {}
    scene = {
        **{
            "xyz": gaussians.means,
            "rot": gaussians.quats_wxyz,
            "scale": gaussians.scales,
            "opacity": gaussians.opacities,
        },
        **{
            "sh": np.float32((gaussians.colours - 0.5) / SH_DC),
            "slots": np.empty(0, np.int32),
            "W": _VGA.width,
            "H": _VGA.height,
        },
        "fovy": math.degrees(2 * math.atan(_VGA.height / 2 / _VGA.fy)),
        "cam_pos": np.float32(T[None, :3, 3]),
        "cam_xmat": np.float32(T[None, :3, :3] * (1, -1, -1)),
    }
    try:
        Pipeline(scene, "llvmpipe", _VARIANT, cap=1024).render_frame()
        pairs = 0
    except Exception as error:
        if "isect overflow" not in str(error):
            _leave_out("It needs a recent Mesa lavapipe; see docs/benchmarks.md.")
            return {}
        pairs = int(str(error).split()[2].replace(",", ""))  # "isect overflow: 1,234 ... pairs"
    pipeline = Pipeline(scene, "llvmpipe", _VARIANT, cap=pairs + 1024)
    return {"gausscam": lambda: pipeline.unpack(*pipeline.render_frame())}


def _copies(path: Path, copies: int, poses: int) -> dict[str, float]:
    """Write one PLY with copies in rows of five, and load it in a fresh process."""
    one = load_gaussians(path)
    shifts = (
        np.array(list(itertools.product((0, 1), (0, 1, -1, 2, -2), (0,))))[:copies, [1, 0, 2]]
        * _SPACING_M
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        multiprocessing.get_context("spawn").Pool(1) as pool,
    ):
        moved = [dataclasses.replace(one, means=one.means + np.float32(shift)) for shift in shifts]
        ply.write(file := Path(folder, "copies.ply"), concatenate(moved))
        return pool.apply(_load_and_view, (file, poses))


def _load_and_view(file: Path, poses: int) -> dict[str, float]:
    views = SCENES["apartment"].poses(poses)
    make_renderer([], "cpu").render(pose()[None], _SMALL, geometry=True)
    started = time.perf_counter()
    renderer = make_renderer([Placed(load_gaussians(file))], "cpu")
    load_ms = 1000 * (time.perf_counter() - started)
    times = race(
        {
            str(i): functools.partial(renderer.render, T[None], _VGA, geometry=True)
            for i, T in enumerate(views)
        },
        3,
    )
    status = Path("/proc/self/status").read_text().split("VmHWM:")[1]
    return {
        "load_ms": load_ms,
        "memory_mb": int(status.split()[0]) / 1000,
        "ms": times.pop("0"),
        "ms_other_poses": float(np.mean(list(times.values()))),
    }
