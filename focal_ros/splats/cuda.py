"""Renders with gsplat on CUDA."""

import contextlib
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import filelock
import numpy as np
import torch
from numpy.typing import ArrayLike
from torch.utils import cpp_extension

from focal_ros.errors import ModelError
from focal_ros.geometry.camera import Pinhole
from focal_ros.runtime.cuda_graphs import use_gpu
from focal_ros.runtime.device import KEEP_TORCH
from focal_ros.splats.cuda_depth import densest_depth, surface_gaussians
from focal_ros.splats.gaussians import Placed, discs
from focal_ros.splats.surfaces import world_covariances
from focal_ros.splats.views import NEAR, Colour, Views


def load_gsplat() -> ModuleType:
    """Import gsplat, or name what is missing. Without a compiler it would only warn, then crash."""
    os.environ.setdefault("MAX_JOBS", "2")  # Each compiler job takes several GB.
    try:
        import gsplat
        import ninja
    except ImportError as error:
        raise ModelError(
            f"{error.name} is not installed. Install the extra focal_ros[cuda], "
            f"or set device to 'cpu'. {KEEP_TORCH}"
        ) from None
    if not any(Path(gsplat.__file__).parent.glob("csrc*.so")):
        if not shutil.which("ninja"):  # pip's is on the path only in an activated environment.
            os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), ninja.BIN_DIR])
        toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
        for tool, remedy in (
            ("nvcc", "the CUDA toolkit"),
            (os.environ.get("CXX", "c++"), "g++"),
            ("ninja", "ninja-build"),
        ):
            if not shutil.which(tool) and not (toolkit / tool).exists():
                raise ModelError(
                    f"gsplat must compile its kernels, but {tool} is missing. "
                    f"Install {remedy}, or set device to 'cpu'."
                )
    return gsplat


def _build_lock() -> filelock.BaseFileLock:
    """gsplat deletes any unfinished build as it starts, even one that another process is making."""
    root = os.environ.get("TORCH_EXTENSIONS_DIR") or cpp_extension.get_default_build_root()
    return filelock.FileLock(Path(root, "gsplat.lock"))


class GsplatRenderer:
    """It gives the same colour, depth and instances as the CPU renderer. Threads may share it."""

    name = "gsplat"

    def __init__(self, parts: Sequence[Placed], device: str = "cuda") -> None:
        self._gsplat, self._device = load_gsplat(), device
        self._parts = [part for part in parts if len(part.gaussians)] or [
            Placed(discs(np.full((1, 3), 1e9), np.eye(1, 3), 1e-9, 0))
        ]
        columns = [
            (
                *world_covariances(part),
                part.gaussians.opacities,
                np.full(len(part.gaussians), part.instance),
            )
            for part in self._parts
        ]
        self._means, self._covariances, self._opacities, self._instances = (
            self._tensor(np.concatenate(each)) for each in zip(*columns, strict=True)
        )
        self._stored = {
            part.gaussians: tuple(
                map(
                    self._tensor,
                    (
                        part.gaussians.means,
                        part.gaussians.colours,
                        np.pad(part.gaussians.harmonics, ((0, 0), (1, 0), (0, 0))),
                    ),
                )
            )
            for part in self._parts
        }
        try:  # The kernels compile on first use, and gsplat tells of it on standard output.
            with _build_lock(), contextlib.redirect_stdout(sys.stderr):
                self.render(np.eye(4)[None], Pinhole.centred(32, 32, 32))
        except Exception as error:
            raise ModelError(
                f"gsplat cannot render: {error!s:.300}. Set device to 'cpu'."
            ) from error

    @torch.no_grad()
    def render(
        self,
        T_world_optical: np.ndarray,
        camera: Pinhole,
        background: Colour = (0, 0, 0),
        geometry: bool = False,
    ) -> Views:
        """See `Renderer.render`."""
        shape = (len(T_world_optical), camera.height, camera.width)
        rgb = np.empty((*shape, 3), np.uint8)
        depth = np.empty(shape, np.float32)
        instance = np.empty(shape, np.uint16)
        for index, T in enumerate(T_world_optical):
            image, alpha, drawn = self._draw(T, camera)
            rgb[index] = self._over(image, alpha, background).cpu().numpy()
            if geometry:
                solid, found = alpha[..., 0] >= 0.5, surface_gaussians(self._gsplat, drawn)
                view = self._tensor(T), self._tensor(camera.matrix)
                along = densest_depth(self._means[found], self._covariances[found], *view)
                depth[index] = along.where(solid, torch.nan).cpu().numpy()
                instance[index] = (self._instances[found] * solid).cpu().numpy()
        return Views(rgb, depth, instance) if geometry else Views(rgb)

    @torch.no_grad()
    def picture(
        self, T_world_optical: np.ndarray, camera: Pinhole, background: Colour
    ) -> torch.Tensor:
        """See `Renderer.picture`."""
        image, alpha, _ = self._draw(T_world_optical, camera)
        return self._over(image, alpha, background)

    def _over(self, image: torch.Tensor, alpha: torch.Tensor, background: Colour) -> torch.Tensor:
        colour = image + (1 - alpha) * self._tensor(background)
        return (255 * colour.clamp(0, 1)).round().byte()

    def _tensor(self, values: ArrayLike) -> torch.Tensor:
        use_gpu()  # Each render starts by sending something to the GPU.
        return torch.tensor(np.asarray(values), dtype=torch.float32, device=self._device)

    def _colours(self, T_world_optical: np.ndarray) -> torch.Tensor:
        """Evaluate harmonics in each part's own frame, so that turning a part keeps them right."""
        colours = []
        for part in self._parts:
            means, base, harmonics = self._stored[part.gaussians]
            if degree := part.gaussians.degree:
                eye = self._tensor((np.linalg.inv(part.T_world_file) @ T_world_optical)[:3, 3])
                base = base + self._gsplat.spherical_harmonics(degree, means - eye, harmonics)
            colours.append(base)
        return torch.cat(colours).clamp_min(0)

    def _draw(
        self, T_world_optical: np.ndarray, camera: Pinhole
    ) -> tuple[torch.Tensor, torch.Tensor, dict[str, Any]]:
        # gsplat's pixel centres are at +0.5.
        K = camera.matrix + np.outer((0.5, 0.5, 0), (0, 0, 1))
        images, alphas, drawn = self._gsplat.rasterization(
            self._means,
            None,
            None,
            self._opacities,
            self._colours(T_world_optical),
            self._tensor(np.linalg.inv(T_world_optical))[None],
            self._tensor(K)[None],
            camera.width,
            camera.height,
            near_plane=NEAR,
            packed=True,
            covars=self._covariances,
        )
        return images[0], alphas[0], drawn
