"""gsplat's set-up, and who gets the GPU, with only the compilers and the kernels replaced."""

import os
import shutil

import filelock
import numpy as np
import pytest
import torch

from focal_ros.canonical.viewpoint import Viewpoint
from focal_ros.errors import ModelError
from focal_ros.geometry.camera import Pinhole
from focal_ros.runtime.device import cuda_problem
from focal_ros.slots.examples import training_scene
from focal_ros.splats.cuda import GsplatRenderer, load_gsplat
from focal_ros.splats.render import compile_renderer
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
