"""Points the browser's camera."""

import math

import numpy as np
import viser

FOV = math.radians(45)
_PITCH = math.radians(62)
"""Steep enough to see over the walls."""


def framed(corners: np.ndarray, aspect: float) -> tuple[np.ndarray, np.ndarray]:
    """Return an eye and what it looks at, to show some points of the floor with x to the right."""
    low, high = corners.min(0), corners.max(0)
    width, depth = high - low + 0.6
    reach_m = 1.2 * max(width / max(aspect, 0.2), depth) / 2 / math.tan(FOV / 2) + 0.5
    middle = np.array([*(low + high) / 2, 0.3])
    return middle + reach_m * np.array([0, -math.cos(_PITCH), math.sin(_PITCH)]), middle


def frame(client: viser.ClientHandle, corners: np.ndarray) -> None:
    """Show some points in one browser."""
    with client.atomic():
        client.camera.position, client.camera.look_at = framed(corners, client.camera.aspect)


def keep_framed(client: viser.ClientHandle, corners: np.ndarray) -> None:
    """Show some points whenever the view changes its shape, as when a phone is turned."""
    aspect = client.camera.aspect

    @client.camera.on_update
    async def _(camera: viser.CameraHandle) -> None:
        nonlocal aspect
        if not math.isclose(camera.aspect, aspect, rel_tol=0.1):
            aspect = camera.aspect
            frame(client, corners)
