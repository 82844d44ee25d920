"""A slow, readable renderer that the fast ones are checked against. It culls and skips nothing."""

from collections.abc import Sequence

import numpy as np

from focal_ros.geometry.camera import Pinhole
from focal_ros.splats.gaussians import Gaussians, Placed
from focal_ros.splats.surfaces import world_covariances
from focal_ros.splats.views import NEAR


def project(
    gaussians: Gaussians, T_file_optical: np.ndarray, camera: Pinhole
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return pixel centres (N, 2), image covariances (N, 2, 2) and depths."""
    T = np.linalg.inv(T_file_optical)
    points, covariances = world_covariances(Placed(gaussians, T))
    focal, size = np.array([camera.fx, camera.fy]), np.array([camera.width, camera.height])
    centre, depths = np.array([camera.cx, camera.cy]) + 0.5, points[:, 2]
    # Far outside the image the linearisation would blow up, so it is taken just outside instead.
    slopes = np.clip(
        points[:, :2] / points[:, 2:],
        (-0.15 * size - centre) / focal,
        (1.15 * size - centre) / focal,
    )
    jacobian = np.concatenate(
        [np.broadcast_to(np.eye(2), (len(points), 2, 2)), -slopes[..., None]], axis=2
    )
    jacobian = jacobian * focal[:, None] / depths[:, None, None]
    return (
        camera.project(points),
        jacobian @ covariances @ jacobian.swapaxes(1, 2) + 0.3 * np.eye(2),
        depths,
    )


def composite(
    centres: np.ndarray,
    covariances: np.ndarray,
    depths: np.ndarray,
    opacities: np.ndarray,
    colours: np.ndarray,
    camera: Pinhole,
    background: Sequence[float] = (0, 0, 0),
) -> np.ndarray:
    """Blend projected Gaussians from front to back, and return RGB `uint8`."""
    image = np.zeros((camera.height, camera.width, 3))
    light = np.ones((camera.height, camera.width))
    reach = 3.4 * np.sqrt(covariances[:, [0, 1], [0, 1]])  # Beyond it, alpha is under 1/255.
    first = np.ceil(np.nan_to_num(centres - reach).clip(0, 1e5)).astype(int)
    last = np.nan_to_num(centres + reach + 1).clip(0, (camera.width, camera.height)).astype(int)
    (drawn,) = np.nonzero((depths > NEAR) & (first < last).all(1))
    for i in drawn[np.argsort(depths[drawn], kind="stable")]:
        window = np.s_[first[i, 1] : last[i, 1], first[i, 0] : last[i, 0]]
        rows, columns = np.ogrid[window]
        dx, dy = columns - centres[i, 0], rows - centres[i, 1]
        (xx, xy), (_, yy) = covariances[i].tolist()
        distance = (yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy) / (xx * yy - xy * xy)
        alpha = min(opacities[i], 0.999) * np.exp(-distance / 2)
        alpha[alpha < 1 / 255] = 0
        image[window] += (light[window] * alpha)[..., None] * colours[i]
        light[window] *= 1 - alpha
    return np.asarray(
        (255 * (image + light[..., None] * np.asarray(background)).clip(0, 1)).round(), np.uint8
    )


def render_flat(gaussians: Gaussians, T_file_optical: np.ndarray, camera: Pinhole) -> np.ndarray:
    """Render on black, without harmonics."""
    return composite(
        *project(gaussians, T_file_optical, camera),
        gaussians.opacities,
        gaussians.colours.clip(0),
        camera,
    )


def psnr(a: np.ndarray, b: np.ndarray) -> float:
    """Compare two `uint8` pictures, in dB; equal ones give 100."""
    return float(
        10 * np.log10(255**2 / max(np.mean(np.square(a.astype(float) - b)), 255**2 / 1e10))
    )
