"""The CPU renderer's depth, on CUDA.

gsplat's own is the weighted mean of the Gaussians' centres. That tilts floors, and puts points in
the air between an edge and what is behind it.
"""

from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from focal_ros.splats.views import NEAR

_NORMAL_FLOATS = 1 << 30
"""An index plus this has the bits of an ordinary `float32`, which a kernel copies unchanged."""

_FAR_PX = 1e9


def surface_gaussians(gsplat: ModuleType, drawn: dict[str, Any]) -> Tensor:
    """Return the Gaussian that makes each pixel half opaque, or else any: (H, W).

    Only gsplat's kernel for 2D Gaussians reports that, as the last channel of its median. So each
    projected ellipse goes through it again, as a disc that faces the camera.

    Args:
        gsplat: The library.
        drawn: What a packed `rasterization` of one camera returns last.
    """
    centres, indices = drawn["means2d"], drawn["gaussian_ids"]
    if not len(indices):
        return indices.new_zeros(drawn["height"], drawn["width"])
    xx, xy, yy = drawn["conics"].unbind(1)
    down, zero = (yy - xy * xy / xx).clamp_min(1e-12).rsqrt(), torch.zeros_like(xx)
    rows = (xx.rsqrt(), -xy / xx * down, centres[:, 0], zero, down, centres[:, 1])
    pixel_from_disc = torch.stack([*rows, zero, zero, zero + 1], 1).view(-1, 3, 3)
    *_, median = gsplat.rasterize_to_pixels_2dgs(
        centres + _FAR_PX,  # It only places a low-pass filter, which the ellipses have had.
        pixel_from_disc,
        (indices.int() + _NORMAL_FLOATS).view(torch.float32)[:, None],
        drawn["opacities"],
        drawn["conics"],  # Stand-ins for the normals and for a gradient, neither of which is read.
        centres,
        *(drawn[key] for key in ("width", "height", "tile_size", "isect_offsets", "flatten_ids")),
        packed=True,
    )
    return (median[0, ..., 0].view(torch.int32) - _NORMAL_FLOATS).clamp_min(0).long()


def densest_depth(means: Tensor, covariances: Tensor, T_world_optical: Tensor, K: Tensor) -> Tensor:
    """Return the depth at which each pixel's Gaussian is densest along its ray.

    Args:
        means: In the world, (H, W, 3).
        covariances: In the world, (H, W, 3, 3).
        T_world_optical: The camera's pose.
        K: Its matrix.
    """
    right, down, ahead, eye = T_world_optical[:3].double().T
    y, x = (torch.arange(size, device=means.device) for size in means.shape[:2])
    x, y = (x - K[0, 2]) / K[0, 0], (y - K[1, 2]) / K[1, 1]
    rays, centres = x[:, None] * right + y[:, None, None] * down + ahead, means - eye
    spread = covariances.to(torch.float64, copy=True)
    # A little thickness keeps the inverse meaningful for needles and perfect discs.
    diagonal = spread.diagonal(dim1=-2, dim2=-1)
    diagonal += 1e-5 * diagonal.sum(-1, keepdim=True) + 1e-18
    adjugate = torch.linalg.cross(spread.roll(-1, -2), spread.roll(1, -2))
    pull = (adjugate * rays[..., None, :]).sum(-1)
    depth = (pull * centres).sum(-1) / (pull * rays).sum(-1)
    middle = (centres * ahead).sum(-1)
    extent = 3.5 * (spread * ahead.outer(ahead)).sum((-2, -1)).sqrt()
    return depth.clamp((middle - extent).clamp_min(NEAR), middle + extent).float()
