"""Splits images into strips and draws them on a pool of threads."""

import itertools
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from focal_ros.geometry.camera import Pinhole
from focal_ros.runtime.device import cores
from focal_ros.runtime.lanes import aligned
from focal_ros.splats.cpu.canvas import PLANES, TILE, write_rgb
from focal_ros.splats.cpu.chunks import CHUNK, pack
from focal_ros.splats.cpu.project import View
from focal_ros.splats.cpu.strip import draw, measure
from focal_ros.splats.gaussians import Placed
from focal_ros.splats.views import Colour, Views

# Plain threads sleep when idle; OpenMP's would spin and take the cores from the encoder.
_POOL = ThreadPoolExecutor(cores(), "render")
_SCRATCH = threading.local()
_STRIPS_PER_CORE = 2


class CpuRenderer:
    """The numba renderer. Threads may share it."""

    name = "numba"

    def __init__(self, parts: Sequence[Placed]) -> None:
        self._chunks = pack(parts)
        self._T_world_file = np.reshape([part.T_world_file for part in parts], (-1, 4, 4))
        self._scales = np.array([part.scale for part in parts])
        self._instances = np.array([part.instance for part in parts], np.uint16)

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
        depth, instance = np.empty(shape, np.float32), np.empty(shape, np.uint16)
        strips = -(-_STRIPS_PER_CORE * cores() // max(len(rgb), 1))
        height = max(-(-camera.height // (4 * strips)) * 4, TILE)

        def draw_strip(job: tuple[int, int]) -> None:
            top, index = job
            rows = (index, slice(top, top + height))
            view = self._view(T_world_optical[index], camera, top, len(rgb[rows]))
            open_blocks = np.empty((-(-view.height // TILE), -(-view.width // TILE)), np.uint64)
            canvas = _scratch("canvas", open_blocks.size * 64 * PLANES)
            splats = _scratch("splats", len(self._chunks.table) * CHUNK * 16).reshape(-1, 16)
            draw(self._chunks, view, canvas, open_blocks, splats)
            write_rgb(canvas, open_blocks, np.array(background, np.float32), rgb[rows])
            if geometry:
                across = open_blocks.shape[1]
                measure(
                    self._chunks, view, canvas, across, self._instances, depth[rows], instance[rows]
                )

        # The middle strips usually hold most, so they start first.
        tops = sorted(
            range(0, camera.height, height), key=lambda top: abs(top + height / 2 - camera.cy)
        )
        list(_POOL.map(draw_strip, itertools.product(tops, range(len(rgb)))))
        return Views(rgb, depth, instance) if geometry else Views(rgb)

    def picture(
        self, T_world_optical: np.ndarray, camera: Pinhole, background: Colour
    ) -> np.ndarray:
        """See `Renderer.picture`."""
        return np.asarray(self.render(T_world_optical[None], camera, background).rgb[0])

    def _view(self, T_world_optical: np.ndarray, camera: Pinhole, top: int, height: int) -> View:
        T_optical_file = np.linalg.inv(T_world_optical) @ self._T_world_file
        eyes = np.column_stack([np.linalg.inv(T_optical_file)[:, :3, 3], self._scales])
        fx, fy, cx, cy = map(float, (camera.fx, camera.fy, camera.cx, camera.cy))
        slopes = (
            -(cx + 0.5 + 0.15 * camera.width) / fx,
            (1.15 * camera.width - cx - 0.5) / fx,
            -(cy + 0.5 + 0.15 * camera.height) / fy,
            (1.15 * camera.height - cy - 0.5) / fy,
        )
        T = np.ascontiguousarray(T_optical_file[:, :3], np.float32)
        return View(T, eyes, fx, fy, cx, cy - top, camera.width, height, slopes)


def _scratch(name: str, size: int) -> np.ndarray:
    """Reuse this thread's buffer; only the pages that get written take up memory."""
    if len(getattr(_SCRATCH, name, ())) < size or not size:
        setattr(_SCRATCH, name, aligned((size,)))
    return np.asarray(getattr(_SCRATCH, name)[:size])
