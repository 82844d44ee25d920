"""On-robot active vision: repair the frame, then move to a better one."""

import importlib
import os
import pkgutil
from typing import Any

__version__ = "0.3.0"

# The generated `msg` and `action` packages lie in the install prefix, which a checkout would hide.
__path__ = pkgutil.extend_path(__path__, __name__)

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

_EXPORTS = {
    "Canonicalizer": "canonical.canonicalizer",
    "Family": "canonical.family",
    "FocalError": "errors",
    "Frost": "frost.classifier",
    "Identifier": "search.identifier",
    "ScorerConfig": "scoring.scorer",
    "Segmenter": "slots.segmenter",
    "ViewScorer": "scoring.scorer",
}
__all__ = sorted(_EXPORTS)


def __getattr__(name: str) -> Any:
    """Import on first use, so that the planner and `focal --help` load no network runtime."""
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_EXPORTS[name]}"), name)
