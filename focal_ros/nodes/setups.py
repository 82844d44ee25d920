"""Reads a set-up's YAML and overrides, and checks them before any node starts."""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from focal_ros.errors import FocalError, SettingError
from focal_ros.nodes.environment import shared_file
from focal_ros.nodes.settings import NODES
from focal_ros.settings import describe, pick, read_yaml, refuse_unknown

SETUPS = ("sim",)
Parameters = dict[str, dict[str, Any]]
"""Each node's parameters, by node."""

_SIM_TIME = "use_sim_time"


def parameter_names(nodes: Any = NODES) -> list[str]:
    """List what an override may be called: `name`, or `node.name`."""
    pairs = [(node, setting.name) for node in nodes for setting in describe(*NODES[node])]
    return sorted({name for _, name in pairs} | {f"{node}.{name}" for node, name in pairs})


def load_setup(
    name: str, config: str = "", overrides: Mapping[str, Any] | None = None, view: bool = False
) -> Parameters:
    """Return each node's parameters: the shipped file's, then `config`'s, then overrides."""
    files = [shared_file(f"config/{name}.yaml"), *([Path(config).expanduser()] if config else [])]
    sections = [section for file in files for section in _sections(file)]
    nodes: Parameters = {node: {} for node, _ in sections if node}
    nodes.update({"viewer": {}} if view else {})
    for node, values in sections:
        for key, value in values.items():
            # The viewer shows the simulator's world, so it takes that from the same section.
            takers = [node, "viewer"] if node == "sim" else [node] if node else nodes
            _assign(nodes, [taker for taker in takers if taker in nodes], key, value)
    overrides = overrides or {}
    refuse_unknown(overrides, parameter_names(nodes), "parameter")
    for key, value in overrides.items():
        node, _, key = key.rpartition(".")
        if key == "model" and not node:
            raise SettingError(
                "Both focal and frost have a model. Write focal.model or frost.model."
            )
        _assign(nodes, [node] if node else list(nodes), key, _from_text(key, value))
    return {node: _checked(node, values) for node, values in nodes.items()}


def write_parameters(folder: Path, node: str, values: Mapping[str, Any]) -> Path:
    """Write a file for `--params-file`. JSON is YAML in which text always stays text."""
    path = folder / f"{node}.yaml"
    path.write_text(json.dumps({"/**": {"ros__parameters": values}}, ensure_ascii=False), "utf-8")
    return path


def _sections(file: Path) -> list[tuple[str, dict[str, Any]]]:
    """Return (node, values) in the order that they apply; the node is empty for `/**`."""
    content, sections = read_yaml(file), []
    try:
        if not isinstance(content, dict):
            raise SettingError("It must map node names to 'ros__parameters'.")
        for key, section in content.items():
            node = str(key).rpartition("/")[2].strip("*")
            refuse_unknown([node] if node else [], NODES, "node")
            if not isinstance(section, dict) or not isinstance(
                section.get("ros__parameters") or {}, dict
            ):
                raise SettingError(
                    f"'{key}' needs 'ros__parameters:' with one parameter a line under it."
                )
            refuse_unknown(section, ["ros__parameters"], f"key under '{key}':")
            values = section.get("ros__parameters") or {}
            known = [s.name for each in ([node] if node else NODES) for s in describe(*NODES[each])]
            refuse_unknown(values, [*known, _SIM_TIME], "parameter")
            sections.append((node, values))
    except FocalError as error:
        raise SettingError(f"{file}: {error}") from None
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
