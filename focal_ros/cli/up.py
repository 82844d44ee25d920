"""`focal up`."""

import argparse
import contextlib
import time

from focal_ros.cli.flags import add_settings
from focal_ros.errors import SettingError
from focal_ros.nodes.startup.environment import interrupt_on_signals
from focal_ros.nodes.startup.processes import Processes
from focal_ros.nodes.startup.setups import SETUPS, load_setup
from focal_ros.progress import say
from focal_ros.settings import describe
from focal_ros.sim.settings import WorldConfig

EXAMPLES = [
    "focal up sim --scene lab.ply --view",
    "focal up robot --config turtlebot4 output:=velocity",
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    parser.add_argument("setup", choices=SETUPS, help="Which set of nodes to start.")
    parser.add_argument(
        "overrides",
        nargs="*",
        metavar="NAME:=VALUE",
        help="Any parameter, or NODE.NAME for one node's.",
    )
    parser.add_argument(
        "--config",
        default="",
        help="A YAML file, or an example's name, to lay over the shipped parameters.",
    )
    parser.add_argument("--namespace", help="Of the nodes; by default sim, replay or none.")
    parser.add_argument("--view", action="store_true", help="Serve the live page on localhost.")
    add_settings(parser, WorldConfig)


def run(args: argparse.Namespace) -> None:
    """Run the nodes until Ctrl-C, until the bag ends, or until one of them fails."""
    overrides = {
        s.name: getattr(args, s.name) for s in describe(WorldConfig) if hasattr(args, s.name)
    }
    for word in args.overrides:
        name, assigned, overrides[name] = word.partition(":=")
        if not assigned:
            raise SettingError(f"'{word}' is not a parameter. Write NAME:=VALUE.")
    namespace = SETUPS[args.setup] if args.namespace is None else args.namespace
    nodes = load_setup(args.setup, args.config, overrides, args.view, namespace)
    interrupt_on_signals()
    processes = Processes(nodes, namespace, isolated=bool(SETUPS[args.setup]))
    with contextlib.suppress(KeyboardInterrupt), processes:
        say(f"Starting {', '.join(nodes)} in /{namespace.strip('/')}. Ctrl-C stops them.")
        while not processes.played_out:
            time.sleep(0.2)
            processes.check()
