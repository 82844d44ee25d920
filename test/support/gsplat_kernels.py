"""gsplat's forward kernels in plain torch, for one camera and without tiles."""

import torch
from gsplat.cuda import _torch_impl, _wrapper


def replace_kernels(monkeypatch):
    """Leave gsplat's Python as it is, so that it still checks what it is given."""
    for name, stand_in in (
        ("fully_fused_projection", _project),
        ("isect_tiles", lambda _, __, depths, *___, **____: (None, None, depths.argsort())),
        ("isect_offset_encode", lambda _, count, across, down: torch.zeros(count, down, across)),
    ):
        monkeypatch.setattr(f"gsplat.rendering.{name}", stand_in)
    monkeypatch.setattr("gsplat.spherical_harmonics", _torch_impl._spherical_harmonics)
    kernels = {"rasterize_to_pixels_3dgs_fwd": _ellipses, "rasterize_to_pixels_2dgs_fwd": _discs}
    monkeypatch.setattr(_wrapper, "_make_lazy_cuda_func", kernels.__getitem__)


def _project(means, upper, _, __, views, Ks, width, height, near_plane, **___):
    covariances = upper[:, [0, 1, 2, 1, 3, 4, 2, 4, 5]].view(-1, 3, 3)
    *found, _ = _torch_impl._fully_fused_projection(
        means, covariances, views, Ks, width, height, near_plane=near_plane
    )
    (kept,) = (found[0][0] > 0).all(1).nonzero().T
    return 0 * kept, 0 * kept, kept, *(each[0, kept] for each in found), None


def _pixels(width, height):
    return torch.meshgrid(torch.arange(width) + 0.5, torch.arange(height) + 0.5, indexing="xy")


def _blend(form_of, colours, opacities, order, width, height):
    light, median = torch.ones(height, width, 1), torch.zeros(height, width, 1)
    image = torch.zeros(height, width, colours.shape[1])
    for at in order:
        alpha = (opacities[at] * (-form_of(at) / 2).exp()).clamp_max(0.999)[..., None]
        alpha = alpha * (alpha >= 1 / 255)
        median = colours[at, -1].where((alpha > 0) & (light > 0.5), median)
        image, light = image + light * alpha * colours[at], light * (1 - alpha)
    return image[None], 1 - light[None], median[None]


def _ellipses(centres, conics, colours, opacities, _, __, width, height, ___, ____, order):
    x, y = _pixels(width, height)

    def form_of(at):
        dx, dy, (xx, xy, yy) = centres[at, 0] - x, centres[at, 1] - y, conics[at]
        return xx * dx * dx + 2 * xy * dx * dy + yy * dy * dy

    return *_blend(form_of, colours, opacities, order, width, height)[:2], None


def _discs(centres, transforms, colours, opacities, *rest):
    *_, width, height, _, _, order = rest
    x, y = _pixels(width, height)

    def form_of(at):
        u, v, w = transforms[at]
        cross = torch.linalg.cross(x[..., None] * w - u, y[..., None] * w - v)
        low_pass = 2 * ((centres[at, 0] - x) ** 2 + (centres[at, 1] - y) ** 2)
        return (cross[..., :2] / cross[..., 2:]).square().sum(-1).minimum(low_pass)

    image, alpha, median = _blend(form_of, colours, opacities, order, width, height)
    return image, alpha, None, None, median, None, None
