"""Reads a set-up's YAML and overrides, and checks them before any node starts."""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from focal_ros.errors import SettingError
from focal_ros.files import shared_file
from focal_ros.nodes.settings import NODES, ImageTopics, InputConfig
from focal_ros.nodes.startup.environment import REPLAY_NAMESPACE, SIM_NAMESPACE
from focal_ros.settings import at_key, check_keys, describe, pick, read_yaml, refuse_unknown

SETUPS = {"sim": SIM_NAMESPACE, "robot": "", "replay": REPLAY_NAMESPACE}
"""Each set-up's namespace. Those that have one also keep discovery on this host."""

SETUP_NODES = {
    "sim": ("sim", "frost", "focal", "slots", "planner"),
    "robot": ("camera", "frost", "focal", "slots", "planner"),
    "replay": ("player", "frost", "focal", "slots"),
}

Parameters = dict[str, dict[str, Any]]
"""Each node's parameters, by node."""

_SIM_TIME, _VALUES = "use_sim_time", "ros__parameters"
_FIXED_IN_REPLAY = {
    _SIM_TIME: True,
    "may_move": False,
    "tf_topic": "tf",
    "depth_topic": InputConfig.depth_topic,
    **dataclasses.asdict(ImageTopics()),
}
"""These hold over any file, so that a robot's own file cannot tie a replay to the robot."""


def parameter_names(nodes: Any = NODES) -> list[str]:
    """List what an override may be called: `name`, or `node.name`."""
    pairs = [(node, setting.name) for node in nodes for setting in describe(*NODES[node])]
    return sorted({name for _, name in pairs} | {f"{node}.{name}" for node, name in pairs})


def load_setup(
    name: str, config: str = "", overrides: Mapping[str, Any] | None = None, view: bool = False
) -> Parameters:
    """Return each node's parameters: the shipped file's, then `config`'s, then overrides."""
    files = [shared_file(f"config/{name}.yaml"), *([_config_file(config)] if config else [])]
    sections = [section for file in files for section in _sections(file)]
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
        if name == "replay" and key in _FIXED_IN_REPLAY:
            raise SettingError(f"A replay fixes {key}. Choose the bag's camera with topic:=NAME.")
        _assign(nodes, [node] if node else list(nodes), key, _from_text(key, value))
    return _completed(name, {node: _checked(node, values) for node, values in nodes.items()})


def _completed(name: str, nodes: Parameters) -> Parameters:
    """Drop the nodes that are turned off, and set what follows from the other values."""
    nodes = {node: values for node, values in nodes.items() if values.get("enabled", True)}
    implied: dict[str, Any] = {}
    if nodes.get("planner", {}).get("output") == "head":
        implied = {"drive": "none", "pan_tilt": True}
    if name == "replay":
        if not nodes.get("player", {}).get("bag"):
            raise SettingError("Name the bag to play, as bag:=PATH.")
        nodes["player"].setdefault("listeners", len(nodes) - 1)
        implied = _FIXED_IN_REPLAY
    for key, value in implied.items():
        _assign(nodes, list(nodes), key, value)
    return nodes


def write_parameters(folder: Path, node: str, values: Mapping[str, Any]) -> Path:
    """Write a file for `--params-file`. JSON is YAML in which text always stays text."""
    path = folder / f"{node}.yaml"
    path.write_text(json.dumps({"/**": {_VALUES: values}}, ensure_ascii=False), "utf-8")
    return path


def _config_file(config: str) -> Path:
    """Return a user's file or, for a bare name, the shipped example."""
    if (path := Path(config).expanduser()).exists() or not config.isidentifier():
        return path
    folder = shared_file("config/robot.yaml").parent / "robots"
    refuse_unknown([config], (file.stem for file in folder.glob("*.yaml")), "example config")
    return folder / f"{config}.yaml"


def _sections(file: Path) -> list[tuple[str, dict[str, Any]]]:
    """Return (node, values) in the order that they apply; the node is empty for `/**`."""
    content, sections = read_yaml(file), []
    if not isinstance(content, dict):
        raise SettingError(f"{file} must map node names to 'ros__parameters'.")
    for key, section in content.items():
        node = str(key).rpartition("/")[2].strip("*")
        with at_key(file, key):
            refuse_unknown([node] if node else [], NODES, "node")
            if not isinstance(section, dict) or not isinstance(section.get(_VALUES) or {}, dict):
                raise SettingError(
                    f"'{key}' needs '{_VALUES}:' with one parameter a line under it."
                )
        check_keys([], section, [_VALUES], f"key under '{key}':", file, key)
        classes = {cls for each in ([node] if node else NODES) for cls in NODES[each]}
        values = section.get(_VALUES) or {}
        check_keys(classes, values, [_SIM_TIME], "parameter", file, key, _VALUES)
        sections.append((node, values))
    return sorted(sections, key=lambda section: bool(section[0]))


def _assign(nodes: Parameters, takers: list[str], key: str, value: Any) -> None:
    for node in takers:
        if key == _SIM_TIME or any(setting.name == key for setting in describe(*NODES[node])):
            nodes[node][key] = value


def _from_text(key: str, value: Any) -> Any:
    """Read `[a, b]` from a command line as a list, if the parameter is one."""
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


def _checked(node: str, values: dict[str, Any]) -> dict[str, Any]:
    converted = {
        key: value
        for cls in NODES[node]
        for key, value in dataclasses.asdict(pick(cls, values)).items()
    }
    if not isinstance(values.get(_SIM_TIME, False), bool):
        raise SettingError(f"{_SIM_TIME} must be true or false.")
    chosen = {key: converted.get(key, value) for key, value in values.items()}
    return {
        key: value for key, value in chosen.items() if value is not None and value != ()
    }  # ROS has neither.
