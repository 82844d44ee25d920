"""Gives each diagnosis a colour of its own, whatever names a codebook has."""

import itertools
from collections.abc import Iterable

from focal_ros.corruption_names import CLEAN, FAULTS
from focal_ros.replay.timeline import UNDECODABLE, UNJUDGED

_FIXED = {
    CLEAN: "#b5dfb0",
    UNJUDGED: "#b5dfb0",
    UNDECODABLE: "#848482",
    **dict(zip(FAULTS, ("#111111", "#882d17", "#3fd0ee", "#f3c300", "#6a3d9a"), strict=False)),
}
_FREE = (
    *("#f37b00", "#0057b8", "#ee3fb4", "#007a45", "#d4002a", "#c9b3f0"),
    *("#8d9b00", "#ffc2b0", "#0b4f57", "#b8955a", "#6f9bd1", "#7b0f4b"),
)
"""Each is as unlike those before it as may be."""


def colours_for(diagnoses: Iterable[str]) -> dict[str, str]:
    """Take the names commonest first, since colours repeat after a dozen corruptions."""
    free = itertools.cycle(_FREE)
    return {name: _FIXED.get(name) or next(free) for name in diagnoses}
