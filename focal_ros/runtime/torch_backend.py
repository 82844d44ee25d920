"""The CUDA path: torch in fp16, replayed from CUDA graphs."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from focal_ros.runtime.cuda_graphs import graphed, use_gpu
from focal_ros.runtime.model import MAX_BATCH, ModelCard, Run, Source
from focal_ros.runtime.norms import SwappableNorms, describe
from focal_ros.runtime.pixels import Images, InputSpec, as_rgb, check_batch, on_host, to_pixels
from focal_ros.runtime.precision import PRODUCTS


def open_torch(source: Source, device: str) -> tuple[ModelCard, np.ndarray, Run]:
    """Run `source` with fp16 products; normalisation stays in fp32, where it cannot overflow."""
    use_gpu()
    model = SwappableNorms(source.module, source.spec).to(device)
    for layer in model.modules():
        if isinstance(layer, PRODUCTS):
            layer.half()

    def eager(pixels: Tensor, norms: Tensor) -> tuple[Tensor, ...]:
        with torch.autocast(device, torch.float16, cache_enabled=False):
            return tuple(output.float() for output in model(pixels.to(device), norms.to(device)))

    blank = torch.zeros(MAX_BATCH, source.spec.height, source.spec.width, 3, dtype=torch.uint8)
    forward = graphed(eager, blank.cuda(), model.own_norms.cuda()) if device == "cuda" else eager

    @torch.no_grad()
    def run(pixels: np.ndarray | Tensor, norms: np.ndarray) -> list[np.ndarray]:
        outputs = forward(torch.as_tensor(pixels), torch.from_numpy(norms))
        return [output.cpu().numpy() for output in outputs]

    return *describe(source), run


def device_pixels(images: Images, spec: InputSpec, device: str) -> Tensor:
    """As `to_pixels`, on the device. Frames that are there already never leave it."""
    check_batch(images)
    use_gpu()
    if spec.fit == "pad" or spec.interpolation not in ("bicubic", "bilinear"):
        return torch.from_numpy(to_pixels(images, spec)).to(device)
    pixels = torch.empty(
        (len(images), spec.height, spec.width, 3), dtype=torch.uint8, device=device
    )
    for index, image in enumerate(images):
        if not (
            isinstance(image, Tensor) and image.dtype == torch.uint8 and image.shape[2:] == (3,)
        ):
            image = np.require(as_rgb(on_host(image)), requirements="W")
        frame = torch.as_tensor(image, device=device)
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
