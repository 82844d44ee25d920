"""`python -m focal_ros.nodes NAME [--ros-args ...]` runs one node."""

import importlib
import os
import sys

from focal_ros.errors import FocalError, suggest
from focal_ros.nodes.startup.environment import (
    configure_dds,
    end_with_parent,
    exit_soon_after_signals,
    interrupt_on_signals,
    require_ros,
)

_SHARING_CORES = {
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    "OMP_WAIT_POLICY": "PASSIVE",
}
"""These libraries' idle threads would otherwise spin, against the other nodes."""


def main() -> int:
    """Return the exit status."""
    interrupt_on_signals()
    exit_soon_after_signals()
    end_with_parent()
    for name, value in _SHARING_CORES.items():
        os.environ.setdefault(name, value)
    name = sys.argv[1] if len(sys.argv) > 1 else ""
    try:
        from focal_ros.nodes.settings import NODES

        if name not in NODES:
            raise FocalError(f"Unknown node '{name}'. {suggest(name, NODES)}")
        require_ros()
        from focal_ros.nodes.base import run

        node_class = getattr(
            importlib.import_module(f"focal_ros.nodes.{name}"), f"{name.title()}Node"
        )
        configure_dds(os.environ, bool(node_class.private_namespace))
        run(node_class, name, sys.argv[1:])
    except (FocalError, OSError) as error:
        print(f"{name}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        pass
    return 0


if __name__ == "__main__":
    sys.exit(main())
