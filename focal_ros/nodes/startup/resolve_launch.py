"""Works out a launch file's nodes under the nodes' own Python: JSON in, JSON out."""

import json
import os
import sys
from pathlib import Path

from focal_ros.errors import FocalError
from focal_ros.nodes.startup.environment import node_environment
from focal_ros.nodes.startup.setups import (
    SETUP_NODES,
    SETUPS,
    load_setup,
    parameter_names,
    write_parameters,
)
from focal_ros.progress import say

_NOT_PARAMETERS = {
    *("config", "namespace", "view", "emulate_tty", "launch-prefix", "launch-prefix-filter"),
    *("sigkill_timeout", "sigterm_timeout"),
}


def resolve(
    setup: str, namespace: str, arguments: dict[str, str], ours: list[str], folder: str
) -> dict[str, str]:
    """Write each node's parameter file into `folder`, and return the paths by node.

    `arguments` holds those of the including files too. Of these only `NODE.NAME` is taken.
    """
    known, overrides = parameter_names(SETUP_NODES[setup]), {}
    for name, value in arguments.items():
        if not value or name in _NOT_PARAMETERS:
            continue
        if name in ours or ("." in name and name in known):
            # `ros2 launch` takes no empty value, so one is written as two quotes.
            overrides[name] = "" if value in ('""', "''") else value
        elif name in known and name != "use_sim_time":
            say(f"'{name}' is another launch file's. To set it for focal_ros, write NODE.{name}.")
    view = setup == "sim" and arguments["view"].lower() in ("true", "1")
    nodes = load_setup(setup, arguments["config"], overrides, view, namespace)
    return {node: str(write_parameters(Path(folder), node, nodes[node])) for node in nodes}


if __name__ == "__main__":
    request = json.load(sys.stdin)
    try:
        environment = node_environment(bool(SETUPS[request["setup"]]), supervisor=os.getppid())
        print(json.dumps([resolve(**request), environment]))
    except (FocalError, OSError) as error:
        sys.exit(str(error))
