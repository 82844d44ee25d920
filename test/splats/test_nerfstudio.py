"""Bag to data set to scene. Set NERFSTUDIO_ENV to check against nerfstudio itself."""

import dataclasses
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation
from support.splats import stored_fields, write_ply

from focal_ros.files import read_image
from focal_ros.geometry.poses import pose, transform
from focal_ros.geometry.robot import RobotConfig
from focal_ros.recordings.keyframes import Posed, keyframes
from focal_ros.recordings.recorder import Recorder
from focal_ros.sim.corruptions import corrupt
from focal_ros.sim.settings import SensorConfig, WorldConfig
from focal_ros.sim.simulator import BACKGROUND, Simulator
from focal_ros.sim.topics import Topics
from focal_ros.sim.world import load_parts
from focal_ros.splats.gaussians import concatenate
from focal_ros.splats.nerfstudio import commands
from focal_ros.splats.reference import psnr
from focal_ros.splats.render import make_renderer

OPENGL = np.diag([1.0, -1, -1, 1])


@pytest.fixture(scope="module")
def recording(room, tmp_path_factory):
    path = tmp_path_factory.mktemp("bag") / "run.mcap"
    simulator, recorder = (
        Simulator(room, RobotConfig(), SensorConfig(width=160, height=120)),
        Recorder(path),
    )
    topics, truth = Topics(simulator), {}
    list(topics.record(recorder, "/sim", topics.once()))
    for _ in range(50):
        simulator.body.command_velocity(0.3, 0, 0.6)
        simulator.step()
        capture = simulator.capture()
        truth[round(capture.stamp_s, 3)] = capture.stance.T_world_optical
        list(topics.record(recorder, "/sim", [*topics.motion(), *topics.images(capture)]))
    recorder.close()
    return path, truth, simulator.camera


@pytest.fixture
def dataset(focal, recording, tmp_path):
    status, _, err = focal("scene", "export", recording[0], "-o", tmp_path / "set")
    assert status == 0, err
    return tmp_path / "set"


def nerfstudio(code, *arguments):
    if not os.environ.get("NERFSTUDIO_ENV"):
        pytest.skip("set NERFSTUDIO_ENV to an environment with nerfstudio")
    python = Path(os.environ["NERFSTUDIO_ENV"], "bin/python")
    return subprocess.check_output(
        [python, "-W", "ignore", "-c", code, *map(str, arguments)], text=True
    )


def test_keyframes_are_sharp_spaced_and_not_repeated(things):
    sharp, blurred = things["teapot"], corrupt(things["teapot"], "defocus_blur", 3, 0)
    places = [*range(60), *range(60, 0, -1)]
    stream = [
        Posed(i, blurred if x % 3 else sharp, pose(position=(x / 100, 0, 0)))
        for i, x in enumerate(places)
    ]
    chosen = list(keyframes(stream, 0.1, 10))
    assert len(chosen) >= 4 and all(frame.rgb is sharp for frame in chosen)
    assert np.diff([frame.T_world_optical[0, 3] for frame in chosen]).min() >= 0.099


def test_the_data_set_has_true_poses_and_seeds(dataset, recording, room):
    content = json.loads((dataset / "transforms.json").read_text())
    assert len(content["frames"]) > 4 and content["world_frame"] == "sim/map"
    for frame in content["frames"]:
        np.testing.assert_allclose(
            frame["transform_matrix"] @ OPENGL, recording[1][round(frame["stamp"], 3)], atol=1e-6
        )
    from scipy.spatial import KDTree

    surface = KDTree(np.concatenate([part.gaussians.means for part in room.parts]))
    assert np.quantile(surface.query(trimesh.load(dataset / "seeds.ply").vertices)[0], 0.95) < 0.04


def test_poses_from_odometry_equal_those_from_tf(focal, dataset, recording, tmp_path):
    assert (
        focal(
            "scene", "export", recording[0], "-o", tmp_path / "odom", "--pose-topic", "/sim/odom"
        )[0]
        == 0
    )
    tf, odom = (
        json.loads((folder / "transforms.json").read_text())["frames"]
        for folder in (dataset, tmp_path / "odom")
    )
    np.testing.assert_allclose(
        *([frame["transform_matrix"] for frame in frames] for frames in (tf, odom)), atol=1e-6
    )


def test_a_pose_topic_of_unknown_meaning_is_not_guessed(focal, data, tmp_path):
    words = (
        "scene",
        "export",
        data / "bags/svo_posed.bag",
        "-o",
        tmp_path / "set",
        "--spacing-m",
        0.0002,
    )
    status, _, err = focal(*words)
    assert status and "--pose-of optical" in err and not list(tmp_path.iterdir())
    assert focal(*words, "--pose-of", "optical")[0] == 0
    assert "already exists" in focal(*words, "--pose-of", "optical")[2]


def test_an_export_comes_back_in_the_map_frame(dataset, recording, room, tmp_path):
    """The true scene, moved as the dataparser moves the poses, stands in for training."""
    code = """
import json, sys
from pathlib import Path
from nerfstudio.data.dataparsers.nerfstudio_dataparser import NerfstudioDataParserConfig as Config
config = Config(data=Path(sys.argv[1]), load_3D_points=True, eval_mode='all')
outputs = config.setup().get_dataparser_outputs()
outputs.save_dataparser_transform(Path(sys.argv[2], 'dataparser_transforms.json'))
cameras, seeds = outputs.cameras, len(outputs.metadata['points3D_xyz'])
print(json.dumps([cameras.camera_to_worlds.tolist(), cameras.cx[0].item(), seeds]))
"""
    poses, cx, seeds = json.loads(nerfstudio(code, dataset, tmp_path).splitlines()[-1])
    saved, true = (
        json.loads((tmp_path / "dataparser_transforms.json").read_text()),
        concatenate([p.gaussians for p in room.parts]),
    )
    T, scale = np.array(saved["transform"]), saved["scale"]
    quats = (
        Rotation.from_matrix(T[:, :3]) * Rotation.from_quat(np.roll(true.quats_wxyz, -1, 1))
    ).as_quat()
    trained = dataclasses.replace(
        true,
        means=scale * transform(T, true.means),
        scales=scale * true.scales,
        quats_wxyz=np.roll(quats, 1, 1),
    )
    (part,) = load_parts(
        WorldConfig(scene=write_ply(tmp_path / "splat.ply", stored_fields(trained)))
    ).parts

    frames = json.loads((dataset / "transforms.json").read_text())["frames"]
    eyes = [recording[1][round(frame["stamp"], 3)][:3, 3] for frame in frames]
    np.testing.assert_allclose(
        transform(part.T_world_file, np.array(poses)[:, :, 3]), eyes, atol=1e-4
    )
    assert cx == 80 and seeds > 1000
    seen = make_renderer([part]).render(
        (frames[2]["transform_matrix"] @ OPENGL)[None], recording[2], BACKGROUND
    )
    assert psnr(seen.rgb[0], read_image(dataset / frames[2]["file_path"])) > 35


def test_our_command_lines_pass_nerfstudios_own_parser(dataset, tmp_path):
    code = """
import json, sys
from nerfstudio.scripts import exporter, train
training, export = json.loads(sys.argv[1])
def trained(config):
    seeded = config.pipeline.datamanager.dataparser.load_3D_points
    print(config.get_base_dir(), config.max_num_iterations, seeded)
train.main, sys.argv = trained, training
train.entrypoint()
def exported(self):
    print(self.load_config, self.output_dir / self.output_filename)
exporter.ExportGaussianSplat.main = exported
sys.argv = export
exporter.entrypoint()
"""
    *lines, run = commands(dataset, tmp_path, 700)
    training, export = nerfstudio(code, json.dumps(lines)).splitlines()[-2:]
    assert (
        training == f"{run} 700 True" and export == f"{run}/config.yml {tmp_path}/export/splat.ply"
    )


def test_training_collects_its_results_or_names_what_is_missing(focal, dataset, tmp_path):
    status, _, err = focal("scene", "train", dataset, "-o", tmp_path / "scene", "--env", tmp_path)
    assert status and "ns-train is not in" in err
    # Training needs a GPU, so two scripts leave the files that nerfstudio would.
    scripts = {
        "ns-train": 'd="$5/scene/splatfacto/run"; mkdir -p "$d"\n'
        'echo T >"$d/dataparser_transforms.json"',
        "ns-export": 'mkdir "$5"; echo P >"$5/splat.ply"',
    }
    (tmp_path / "bin").mkdir()
    for name, script in scripts.items():
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    assert focal("scene", "train", dataset, "-o", tmp_path / "scene", "--env", tmp_path)[0] == 0
    assert [file.read_text() for file in sorted((tmp_path / "scene").glob("*.*"))] == ["T\n", "P\n"]
