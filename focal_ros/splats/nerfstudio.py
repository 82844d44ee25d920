"""nerfstudio's side of the round trip: its coordinates and its command lines."""

import filecmp
import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np

from focal_ros.errors import SceneError
from focal_ros.files import atomic

DATAPARSER_FILE = "dataparser_transforms.json"


def read_dataparser(path: Path) -> np.ndarray:
    """Return `T_map_file` for an export. Training applies a 3x4 transform, then a scale."""
    try:
        content = json.loads(path.read_bytes())
        T_file_map = np.eye(4)
        T_file_map[:3] = float(content["scale"]) * np.array(content["transform"], float)[:3]
        gram = T_file_map[:3, :3] @ T_file_map[:3, :3].T
        if not (
            np.linalg.det(T_file_map) > 0 and np.allclose(gram / gram[0, 0], np.eye(3), atol=1e-3)
        ):
            raise ValueError("the transform is not a rotation and a positive scale")
        return np.linalg.inv(T_file_map)
    except (OSError, LookupError, TypeError, ValueError) as error:
        raise SceneError(
            f"{path} is not a readable {DATAPARSER_FILE} ({error}). Copy it from the training run."
        ) from None


def commands(dataset: Path, work: Path, iterations: int) -> tuple[list[str], list[str], Path]:
    """Return the training and export command lines, and the folder that training writes."""
    run = work / "scene/splatfacto/run"
    train = [
        *("ns-train", "splatfacto", "--data", str(dataset), "--output-dir", str(work)),
        *(
            "--experiment-name",
            "scene",
            "--timestamp",
            "run",
            "--max-num-iterations",
            str(iterations),
        ),
        # Its web viewer would listen on every interface, and wait there after training.
        *("--vis", "tensorboard"),
        *("nerfstudio-data", "--eval-mode", "all"),
    ]
    export = [
        "ns-export",
        "gaussian-splat",
        "--load-config",
        str(run / "config.yml"),
        "--output-dir",
        str(work / "export"),
    ]
    return train, export, run


def train(dataset: Path, folder: Path, environment: Path | None, iterations: int) -> Path:
    """Train splatfacto in nerfstudio's own environment, and return the PLY.

    The work stays in `folder`, so a failed export loses no training and a second call finishes it.
    """
    scene, work = folder / "splat.ply", (folder / "training").absolute()
    if scene.exists():
        raise SceneError(f"{scene} already exists. Give a new folder.")
    training, export, run = commands(dataset.absolute(), work, iterations)
    if not run.exists() and any(work.glob("*")):
        raise SceneError(f"{work} holds other files, so it is kept. Give a new folder.")
    copy, original = folder / DATAPARSER_FILE, run / DATAPARSER_FILE
    if copy.exists() and not (original.exists() and filecmp.cmp(copy, original, shallow=False)):
        raise SceneError(f"{copy} is from another training, so it is kept. Give a new folder.")
    search_path = str(environment / "bin") if environment else os.environ["PATH"]
    if not shutil.which("ns-train", path=search_path):
        raise SceneError(
            f"ns-train is not in {search_path if environment else 'PATH'}. "
            "Install nerfstudio in an "
            "environment of its own, and give that with --env."
        )
    # Ours must not leak into it: nerfstudio pins other versions of the same libraries.
    variables = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "VIRTUAL_ENV")}
    variables = {
        "MAX_JOBS": "2",
        **variables,
        "PATH": os.pathsep.join([search_path, os.environ["PATH"]]),
    }
    if not (run / f"nerfstudio_models/step-{iterations - 1:09}.ckpt").exists():
        _run(training, variables)
    # The checkpoint is the one just trained; torch 2.6 and later would refuse its NumPy scalars.
    _run(export, {**variables, "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"})
    with atomic(copy) as draft:
        shutil.copy(original, draft)
    return (work / "export/splat.ply").replace(scene)


def _run(command: list[str], variables: dict[str, str]) -> None:
    if status := subprocess.run(command, env=variables, check=False).returncode:
        raise SceneError(
            f"{command[0]} failed with status {status}; its output is above. Training needs CUDA."
        )
