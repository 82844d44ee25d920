"""The CUDA path: torch in fp16, replayed from CUDA graphs."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from focal_ros.progress import say
from focal_ros.runtime.model import Card, Run, Source
from focal_ros.runtime.norms import Swappable, describe
from focal_ros.runtime.pixels import Images, InputSpec, as_rgb, check_batch, on_host, to_pixels
from focal_ros.runtime.precision import PRODUCTS

Forward = Callable[[Tensor, Tensor], tuple[Tensor, ...]]
_CAPTURING = threading.Lock()


def open_torch(source: Source, device: str) -> tuple[Card, np.ndarray, Run]:
    """Run `source` with fp16 products; normalisation stays in fp32, where it cannot overflow."""
    model = Swappable(source.module, source.spec).to(device)
    for layer in model.modules():
        if isinstance(layer, PRODUCTS):
            layer.half()

    def eager(pixels: Tensor, norms: Tensor) -> tuple[Tensor, ...]:
        with torch.autocast(device, torch.float16, cache_enabled=False):
            return tuple(output.float() for output in model(pixels.to(device), norms.to(device)))

    forward = _Graphs(eager) if device == "cuda" else eager

    @torch.no_grad()
    def run(pixels: np.ndarray | Tensor, norms: np.ndarray) -> list[np.ndarray]:
        outputs = forward(torch.as_tensor(pixels), torch.from_numpy(norms))
        return [output.cpu().numpy() for output in outputs]

    return *describe(source), run


def device_pixels(images: Images, spec: InputSpec, device: str) -> Tensor:
    """As `to_pixels`, on the device. Frames that are there already never leave it."""
    check_batch(images)
    if spec.fit == "pad" or spec.interpolation not in ("bicubic", "bilinear"):
        return torch.from_numpy(to_pixels(images, spec)).to(device)
    pixels = torch.empty(
        (len(images), spec.height, spec.width, 3), dtype=torch.uint8, device=device
    )
    for index, image in enumerate(images):
        usable = (
            isinstance(image, Tensor) and image.dtype == torch.uint8 and image.shape[2:] == (3,)
        )
        frame: Any = (
            image
            if usable
            else torch.from_numpy(np.require(as_rgb(on_host(image)), requirements="W"))
        )
        frame = frame.to(device)
        if frame.shape != pixels.shape[1:]:
            width, height, left, top = spec.cut(frame.shape[1], frame.shape[0])
            planes = functional.interpolate(
                frame.permute(2, 0, 1)[None].float(),
                (height, width),
                mode=spec.interpolation,
                antialias=True,
            )
            frame = planes[0, :, top : top + spec.height, left : left + spec.width]
            frame = frame.round().clamp(0, 255).permute(1, 2, 0)
        pixels[index] = frame
    return pixels


class _Graphs:
    """Records one graph for each power of two of frames, when it is first needed."""

    def __init__(self, eager: Forward) -> None:
        self._eager, self._pool = eager, torch.cuda.graph_pool_handle()
        self._by_size: dict[int, Forward] = {}

    def __call__(self, pixels: Tensor, norms: Tensor) -> tuple[Tensor, ...]:
        size = 1 << (len(pixels) - 1).bit_length()
        if size not in self._by_size:
            try:
                self._by_size[size] = self._record(pixels.new_zeros(size, *pixels.shape[1:]), norms)
            except RuntimeError as error:  # A model that reads values on the host has no graph.
                say(f"Running without a CUDA graph: {error!s:.200}")
                self._by_size[size] = self._eager
        return self._by_size[size](pixels, norms)

    def _record(self, pixels: Tensor, norms: Tensor) -> Forward:
        pixels, norms = pixels.cuda(), norms.cuda()
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(3):
                self._eager(pixels, norms)
        torch.cuda.current_stream().wait_stream(stream)
        with (
            _CAPTURING,
            torch.cuda.graph(graph, self._pool, stream, capture_error_mode="thread_local"),
        ):
            outputs = self._eager(pixels, norms)

        def replay(new_pixels: Tensor, new_norms: Tensor) -> tuple[Tensor, ...]:
            pixels[: len(new_pixels)].copy_(new_pixels)
            norms.copy_(new_norms)
            graph.replay()
            return tuple(output[: len(new_pixels)] for output in outputs)

        return replay
