"""Reads a ROS parameter file, and keeps what is addressed to the nodes of one namespace."""

import re
from collections.abc import Iterator
from pathlib import Path

from focal_ros.errors import SettingError
from focal_ros.nodes.settings import NODES
from focal_ros.progress import say
from focal_ros.settings import at_key, check_keys, read_yaml, refuse_unknown

SIM_TIME, VALUES = "use_sim_time", "ros__parameters"
_WILDCARDS = {"*": r"/\w+", "**": r"(/\w+)*"}

Section = tuple[str, dict[str, object]]
"""A node, or nothing for every node, and its values."""


def read_sections(file: Path, namespace: str, simulated: bool) -> list[Section]:
    """Return the sections that rcl would give the nodes in `namespace`, wildcards first.

    Where no robot is driven, a key that is only a node's name holds in any namespace.
    """
    content, sections, others = read_yaml(file), [], []
    if not isinstance(content, dict):
        raise SettingError(f"{file} must map node names to '{VALUES}'.")
    prefix = f"/{namespace.strip('/')}".rstrip("/")
    for keys, values in _walk(file, content):
        name = "/".join(keys)
        parts = [part for part in name.split("/") if part]
        node = "" if parts[-1] in _WILDCARDS else parts[-1]
        pattern = "".join(_WILDCARDS.get(part) or re.escape(f"/{part}") for part in parts)
        with at_key(file, *keys):
            refuse_unknown([node] if node else [], NODES, "node")
            if name == node and prefix and not simulated:
                raise SettingError(f"To ROS '{node}' is only /{node}. Write that, or /**/{node}.")
        classes = {cls for each in ([node] if node else NODES) for cls in NODES[each]}
        check_keys(classes, values, [SIM_TIME], "parameter", file, *keys, VALUES)
        if name == node or re.fullmatch(pattern, f"{prefix}/{node or 'any'}"):
            sections.append((node, values))
        else:
            others.append(name)
    if others:
        problem = f"{', '.join(others)} in {file}, as the nodes run in {prefix or '/'}"
        if not sections:
            raise SettingError(f"No node takes {problem}. Set the namespace, or write /**/NODE.")
        say(f"Skipping {problem}.")
    return sorted(sections, key=lambda section: bool(section[0]))


def _walk(
    file: Path, mapping: dict[object, object], *above: str
) -> Iterator[tuple[tuple[str, ...], dict[str, object]]]:
    """Yield each set of values with the keys that lead to it: namespaces may be nested."""
    for key, section in mapping.items():
        keys = (*above, str(key))
        with at_key(file, *keys):
            if not keys[-1].strip("/"):
                raise SettingError(f"'{key}' names no node. Write /** for all of them.")
            if not isinstance(section, dict) or not isinstance(section.get(VALUES) or {}, dict):
                raise SettingError(f"'{key}' needs '{VALUES}:' with one parameter a line under it.")
        nested = {name: inner for name, inner in section.items() if _has_values(inner)}
        own = {name: inner for name, inner in section.items() if name not in nested}
        check_keys([], own, [VALUES], f"key under '{key}':", file, *keys)
        if own or not nested:
            yield keys, own.get(VALUES) or {}
        yield from _walk(file, nested, *keys)


def _has_values(section: object) -> bool:
    return isinstance(section, dict) and (
        VALUES in section or any(map(_has_values, section.values()))
    )
