"""gsplat's set-up, and who gets the GPU, with only the compilers and the kernels replaced."""

import os
import shutil

import filelock
import numpy as np
import pytest
import torch
from support.splats import random_gaussians

from focal_ros.canonical.viewpoint import Viewpoint
from focal_ros.errors import ModelError
from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.poses import look_at, pose, turn
from focal_ros.runtime.device import cuda_problem
from focal_ros.slots.examples import training_scene
from focal_ros.splats.cuda import GsplatRenderer, load_gsplat
from focal_ros.splats.gaussians import Placed
from focal_ros.splats.reference import psnr
from focal_ros.splats.render import compile_renderer, make_renderer
from focal_ros.trajectory.footage import orbits

gsplat = pytest.importorskip("gsplat")


@pytest.fixture
def compilers(monkeypatch, tmp_path):
    """The path of an environment that is not activated."""
    (tmp_path / "bin").mkdir()
    for name in ("nvcc", "c++"):
        (tmp_path / "bin" / name).touch(0o755)
    monkeypatch.delenv("CXX", raising=False)
    for name in ("CUDA_HOME", "TORCH_EXTENSIONS_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    return tmp_path / "bin"


def test_a_missing_compiler_is_named(compilers):
    (compilers / "nvcc").unlink()
    with pytest.raises(ModelError, match="nvcc is missing"):
        load_gsplat()


def test_ninja_is_found_outside_an_activated_environment(compilers):
    assert not shutil.which("ninja")
    load_gsplat()
    assert torch.utils.cpp_extension.is_ninja_available()
    assert os.get_exec_path()[0] == str(compilers)


def test_the_first_render_holds_a_lock_and_prints_nothing(compilers, monkeypatch, capsys):
    def rasterization(*args, **_):
        print("gsplat: Setting up CUDA")
        with pytest.raises(filelock.Timeout):
            filelock.FileLock(compilers.parent / "gsplat.lock").acquire(timeout=0)
        return torch.zeros(1, 32, 32, 3), torch.zeros(1, 32, 32, 1), {}

    monkeypatch.setattr(gsplat, "rasterization", rasterization)
    GsplatRenderer([], "cpu")
    assert capsys.readouterr() == ("", "gsplat: Setting up CUDA\n")


def test_colour_depth_and_instances_are_the_cpu_renderers(compilers, monkeypatch):
    from support.gsplat_kernels import replace_kernels

    replace_kernels(monkeypatch)
    parts = [
        Placed(random_gaussians(0, 150), instance=3),
        Placed(random_gaussians(1, 150, degree=3), pose(0.5 * turn(1, 2, 3), (1, 0, 0.2)), 700),
    ]
    poses = np.array([look_at((2.5, 0.4, 0.6), (0, 0, 0)), look_at((90, 0, 0), (99, 0, 0))])
    view = poses, Pinhole(101, 75, 90, 80, 47.2, 40.1), (0.2, 0.4, 1)
    found = GsplatRenderer(parts, "cpu").render(*view, geometry=True)
    expected = make_renderer(parts, "cpu").render(*view, geometry=True)
    assert psnr(found.rgb, expected.rgb) > 48 and set(np.unique(found.instance)) == {0, 3, 700}
    same = np.isclose(found.depth_m, expected.depth_m, 0, 1e-3, equal_nan=True)
    assert np.mean(same & (found.instance == expected.instance)) > 0.999


@pytest.mark.skipif(not cuda_problem(), reason="needs a machine without a GPU")
@pytest.mark.parametrize(
    "render",
    [
        compile_renderer,
        lambda device: training_scene([0], device=device),
        lambda device: next(orbits(1, device)),
        lambda device: Viewpoint.of_depth(
            np.zeros((8, 8, 3), np.uint8), np.ones((8, 8)), Pinhole.centred(8, 8, 8), device
        ),
    ],
)
def test_no_renderer_falls_back_from_cuda(render):
    with pytest.raises(ModelError, match="CUDA was requested"):
        render("cuda")
