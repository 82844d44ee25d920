"""Reads a set-up's YAML and overrides, and checks them before any node starts."""

import dataclasses
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from focal_ros.errors import SettingError
from focal_ros.files import shared_file
from focal_ros.nodes.settings import NODES, ImageTopics, InputConfig
from focal_ros.nodes.startup.environment import REPLAY_NAMESPACE, SIM_NAMESPACE
from focal_ros.nodes.startup.parameter_files import SIM_TIME, VALUES, read_sections
from focal_ros.settings import as_switch, describe, pick, refuse_unknown

SETUPS = {"sim": SIM_NAMESPACE, "robot": "", "replay": REPLAY_NAMESPACE}
"""Each set-up's namespace. Those that have one also keep discovery on this host."""

SETUP_NODES = {
    "sim": ("sim", "frost", "focal", "slots", "planner"),
    "robot": ("camera", "frost", "focal", "slots", "planner"),
    "replay": ("player", "frost", "focal", "slots"),
}

Parameters = dict[str, dict[str, Any]]
"""Each node's parameters, by node."""

_FIXED_IN_REPLAY = {
    SIM_TIME: True,
    "may_move": False,
    "tf_topic": "tf",
    "depth_topic": InputConfig.depth_topic,
    **dataclasses.asdict(ImageTopics()),
}
"""These hold over any file, so that a robot's own file cannot tie a replay to the robot."""


def parameter_names(nodes: Iterable[str]) -> list[str]:
    """List what an override may be called: `name`, or `node.name`."""
    pairs = [(node, name) for node in nodes for name in _names(node)]
    return sorted({name for _, name in pairs} | {f"{node}.{name}" for node, name in pairs})


def load_setup(
    name: str,
    config: str = "",
    overrides: Mapping[str, object] | None = None,
    view: bool = False,
    namespace: str | None = None,
) -> Parameters:
    """Return each node's parameters: the shipped file's, then `config`'s, then overrides."""
    namespace = SETUPS[name] if namespace is None else namespace
    files = [shared_file(f"config/{name}.yaml"), *([_config_file(config)] if config else [])]
    sections = [s for file in files for s in read_sections(file, namespace, bool(SETUPS[name]))]
    nodes: Parameters = {node: {} for node, _ in sections if node}
    overrides = overrides or {}
    if view and name != "sim":
        raise SettingError("The live page shows only the simulator. Use RViz for a robot or a bag.")
    nodes.update({"viewer": {}} if view else {})
    if name == "robot" and overrides.keys() & {"source", "camera.source"}:
        nodes.setdefault("camera", {})
    if name != "sim":
        nodes = {node: {} for node in nodes if node in SETUP_NODES[name]}
    for node, values in sections:
        for key, value in values.items():
            # The viewer shows the simulator's world, so it takes that from the same section.
            takers = [node, "viewer"] if node == "sim" else [node] if node else nodes
            _assign(nodes, [taker for taker in takers if taker in nodes], key, value)
    refuse_unknown(overrides, parameter_names(nodes), "parameter")
    for key, value in overrides.items():
        node, _, key = key.rpartition(".")
        if key == "model" and not node:
            raise SettingError(
                "Both focal and frost have a model. Write focal.model or frost.model."
            )
        value = _from_text(key, value)
        if name == "replay" and _FIXED_IN_REPLAY.get(key, value) != value:
            remedy = "" if key == SIM_TIME else " Choose the bag's camera with topic:=NAME."
            raise SettingError(f"A replay fixes {key}.{remedy}")
        _assign(nodes, [node] if node else list(nodes), key, value)
    return _completed(name, {node: _checked(node, values) for node, values in nodes.items()})


def _completed(name: str, nodes: Parameters) -> Parameters:
    """Drop the nodes that are turned off, and set what follows from the other values."""
    nodes = {node: values for node, values in nodes.items() if values.get("enabled", True)}
    implied: dict[str, object] = {}
    if nodes.get("planner", {}).get("output") == "head":
        implied = {"drive": "none", "pan_tilt": True}
    if "viewer" in nodes:  # It lists the memory that the focal node fills.
        for key in nodes.get("focal", {}).keys() & {"memory", "lasting_frame"}:
            nodes["viewer"].setdefault(key, nodes["focal"][key])
    if name == "replay":
        if not nodes.get("player", {}).get("bag"):
            raise SettingError("Name the bag to play, as bag:=PATH.")
        nodes["player"].setdefault("listeners", len(nodes) - 1)
        implied = _FIXED_IN_REPLAY
    for key, value in implied.items():
        _assign(nodes, list(nodes), key, value)
    return nodes


def write_parameters(folder: Path, node: str, values: Mapping[str, object]) -> Path:
    """Write a file for `--params-file`. JSON is YAML in which text always stays text."""
    path = folder / f"{node}.yaml"
    path.write_text(json.dumps({"/**": {VALUES: values}}, ensure_ascii=False), "utf-8")
    return path


def _config_file(config: str) -> Path:
    """Return a user's file or, for a bare name, the shipped example."""
    if (path := Path(config).expanduser()).exists() or not config.isidentifier():
        return path
    folder = shared_file("config/robot.yaml").parent / "robots"
    refuse_unknown([config], (file.stem for file in folder.glob("*.yaml")), "example config")
    return folder / f"{config}.yaml"


def _names(node: str) -> list[str]:
    return [SIM_TIME, *(setting.name for setting in describe(*NODES[node]))]


def _assign(nodes: Parameters, takers: list[str], key: str, value: object) -> None:
    for node in takers:
        if key in _names(node):
            nodes[node][key] = value


def _from_text(key: str, value: object) -> object:
    """Read from a command line what no settings class converts: a list, and ROS's own switch."""
    if key == SIM_TIME:
        return as_switch(value)
    hints = (
        setting.hint
        for classes in NODES.values()
        for setting in describe(*classes)
        if setting.name == key
    )
    if isinstance(value, str) and "tuple" in str(next(hints)):
        items = (
            item.strip().strip("'\"")
            for item in value.strip().removeprefix("[").removesuffix("]").split(",")
        )
        return [item for item in items if item]
    return value


def _checked(node: str, values: dict[str, object]) -> dict[str, object]:
    converted = {
        key: value
        for cls in NODES[node]
        for key, value in dataclasses.asdict(pick(cls, values)).items()
    }
    converted[SIM_TIME] = as_switch(values.get(SIM_TIME, False))
    if not isinstance(converted[SIM_TIME], bool):
        raise SettingError(f"{SIM_TIME} must be true or false.")
    chosen = {key: converted.get(key, value) for key, value in values.items()}
    return {
        key: value for key, value in chosen.items() if value is not None and value != ()
    }  # ROS has neither.
