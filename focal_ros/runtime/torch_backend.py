"""The CUDA path: torch in fp16, replayed from CUDA graphs."""

import itertools
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from focal_ros.runtime.cuda_graphs import graphed, use_gpu
from focal_ros.runtime.model import MAX_BATCH, ModelCard, Run, Source
from focal_ros.runtime.norms import SwappableNorms, describe
from focal_ros.runtime.pixels import Images, InputSpec, as_rgb, check_batch, on_host, to_pixels
from focal_ros.runtime.precision import lower_products

_LONGEST = 4
"""A frame with a greater ratio of sides is left to the host, which resizes only the crop."""

_PIXELS_AT_ONCE = MAX_BATCH * 640 * 480


def open_torch(source: Source, device: str) -> tuple[ModelCard, np.ndarray, Run]:
    """Run `source` with fp16 products; normalisation stays in fp32, where it cannot overflow."""
    use_gpu()
    model = SwappableNorms(source.module, source.spec).to(device)
    lower_products(model, torch.float16)
    for layer in model.modules():
        if isinstance(layer, torch.nn.Conv2d):  # As the pixels are, so that cuDNN reorders nothing.
            layer.to(memory_format=torch.channels_last)

    def eager(pixels: Tensor, norms: Tensor) -> tuple[Tensor, ...]:
        with torch.autocast(device, torch.float16, cache_enabled=False):
            return tuple(output.float() for output in model(pixels.to(device), norms.to(device)))

    blank = torch.zeros(MAX_BATCH, source.spec.height, source.spec.width, 3, dtype=torch.uint8)
    forward = graphed(eager, blank.cuda(), model.own_norms.cuda()) if device == "cuda" else eager

    @torch.no_grad()
    def run(pixels: np.ndarray | Tensor, norms: np.ndarray) -> list[np.ndarray]:
        outputs = forward(torch.as_tensor(pixels), torch.from_numpy(norms))
        # These copies land in pinned memory, which is several times as fast.
        on_the_way = [output.to("cpu", non_blocking=True) for output in outputs]
        if device == "cuda":
            torch.cuda.current_stream().synchronize()
        return [output.numpy() for output in on_the_way]

    return *describe(source), run


def device_pixels(images: Images, spec: InputSpec, device: str) -> Tensor:
    """As `to_pixels`, on the device. Frames that are there already never leave it."""
    check_batch(images)
    use_gpu()
    shape = (len(images), spec.height, spec.width, 3)
    if not len(images):
        return torch.empty(shape, dtype=torch.uint8, device=device)
    if getattr(images, "shape", None) == shape:
        if isinstance(images, Tensor) and images.dtype == torch.uint8:
            return images.to(device)
        if isinstance(images, np.ndarray) and images.dtype == np.uint8:
            return _uploaded(images, device)
    if spec.fit == "pad" or spec.interpolation not in ("bicubic", "bilinear"):
        return torch.from_numpy(to_pixels(images, spec)).to(device)
    batches = _stacked(_sent(image, spec, device) for image in images)
    planes = torch.cat([_fitted(batch.permute(0, 3, 1, 2), spec) for batch in batches])
    return planes.round_().clamp_(0, 255).permute(0, 2, 3, 1).byte().contiguous()


def _is_rgb(frame: Tensor) -> bool:
    return frame.dtype == torch.uint8 and frame.shape[2:] == (3,) and frame.numel() > 0


def _sent(image: np.ndarray | Tensor, spec: InputSpec, device: str) -> Tensor:
    """Check a frame and start its copy, which goes on while the next frame is prepared."""
    frame = image if isinstance(image, Tensor) and _is_rgb(image) else as_rgb(on_host(image))
    if max(frame.shape[:2]) > _LONGEST * min(frame.shape[:2]):
        (frame,) = to_pixels([on_host(frame)], spec)
    return frame.to(device) if isinstance(frame, Tensor) else _uploaded(frame, device)


def _uploaded(pixels: np.ndarray, device: str) -> Tensor:
    pinned = torch.empty(pixels.shape, dtype=torch.uint8, pin_memory=device == "cuda")
    pinned.numpy()[:] = pixels
    return pinned.to(device, non_blocking=True)


def _stacked(frames: Iterator[Tensor]) -> Iterator[Tensor]:
    """Join neighbours of one size, so that they share kernel launches, within bounded memory."""
    for (height, width, _), alike in itertools.groupby(frames, lambda frame: frame.shape):
        while run := list(itertools.islice(alike, _PIXELS_AT_ONCE // (height * width) or 1)):
            yield torch.stack(run) if len(run) > 1 else run[0][None]


def _fitted(planes: Tensor, spec: InputSpec) -> Tensor:
    """Resize and crop (N, 3, H, W) in the host's steps, since FROST reads the finest detail."""
    planes = planes.to(torch.float32, memory_format=torch.contiguous_format)
    if planes.shape[2:] == (spec.height, spec.width):
        return planes
    while min(planes.shape[2] / spec.height, planes.shape[3] / spec.width) >= 4:
        planes = functional.avg_pool2d(planes, 2).add_(0.5).floor_()
    width, height, left, top = spec.cut(planes.shape[3], planes.shape[2])
    planes = functional.interpolate(
        planes, (height, width), mode=spec.interpolation, antialias=True
    )
    return planes[..., top : top + spec.height, left : left + spec.width]
