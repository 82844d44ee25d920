"""One interface to the renderers, batched over cameras."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from focal_ros.errors import ModelError
from focal_ros.geometry.camera import Pinhole
from focal_ros.progress import say
from focal_ros.runtime.device import Device, resolve_device
from focal_ros.splats.gaussians import Placed
from focal_ros.splats.views import Colour, Views


class Renderer(Protocol):
    """Draws a fixed list of `Placed` Gaussians."""

    name: str

    def render(
        self,
        T_world_optical: np.ndarray,
        camera: Pinhole,
        background: Colour = (0, 0, 0),
        geometry: bool = False,
    ) -> Views:
        """Render poses (cameras, 4, 4), with depth and instances if `geometry` is set."""

    def picture(self, T_world_optical: np.ndarray, camera: Pinhole, background: Colour) -> Any:
        """Render one pose for a network: RGB `uint8`, as an array or as a tensor on the GPU."""


def make_renderer(parts: Sequence[Placed], device: Device = "auto") -> Renderer:
    """Return gsplat on CUDA and numba on the CPU. `auto` says so if it has to fall back."""
    if resolve_device(device) == "cuda":
        from focal_ros.splats.cuda import GsplatRenderer

        try:
            return GsplatRenderer(parts)
        except ModelError as error:
            if device == "cuda":
                raise
            say(f"Rendering on the CPU. {error}")
    from focal_ros.splats.cpu.renderer import CpuRenderer

    return CpuRenderer(parts)


def compile_renderer(device: Device) -> None:
    """Compile or load the kernels now, so that no later render waits. gsplat takes minutes."""
    make_renderer([], device).render(np.eye(4)[None], Pinhole.centred(32, 32, 32), geometry=True)
