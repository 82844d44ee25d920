"""What was estimated about a world, in the terms of the settings that would override it."""

import math

import numpy as np
from numpy.typing import ArrayLike

from focal_ros.sim.world import World


def survey(world: World) -> dict[str, object]:
    """Return values that JSON can hold. Only a lone scene file has an up axis, floor and scale."""
    report: dict[str, object] = {
        "gaussians": sum(len(part.gaussians) for part in world.parts),
        "harmonic_degree": max(part.gaussians.degree for part in world.parts),
    }
    if world.up_basis:
        part = world.parts[0]
        *up, depth = part.T_world_file[2] / part.scale
        axis = int(np.abs(up).argmax())
        report.update(
            up=f"{'+' if up[axis] > 0 else '-'}{'xyz'[axis]}",
            up_vector=_rounded(up),
            up_basis=world.up_basis,
            floor=_rounded(-depth),
            scale=float(f"{part.scale:.5g}"),
        )
    return report | {
        "size_m": _rounded(np.ptp(world.bounds, axis=0)),
        "start": _rounded((*world.start[:2], math.degrees(world.start[2]))),
        "clearance_m": _rounded(world.grid.clearance(world.start[:2])),
        "labels": list(world.labels),
    }


def _rounded(values: ArrayLike) -> object:
    return (np.round(np.asarray(values, float), 3) + 0.0).tolist()
