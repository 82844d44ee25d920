"""Turns parsed YAML into plain values, within limits."""

import itertools
from pathlib import Path
from typing import Any, NoReturn

from focal_ros.errors import SettingError

MAX_YAML_DEPTH, MAX_YAML_VALUES = 64, 1_000_000


class Written:
    """A number that is shown, and taken as text, the way that it was typed: `007` or `1.10`."""

    text: str

    def __str__(self) -> str:
        return self.text


class WrittenInt(Written, int):
    """A whole one."""


class WrittenFloat(Written, float):
    """Any other."""


class Date:
    """What YAML takes for a date, real or not. No setting is one."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __repr__(self) -> str:
        return self._text


class YamlValues:
    """Turns a parsed file into values, once it is known to be of a sane size."""

    def __init__(self, path: Path) -> None:
        from ruamel.yaml import YAML
        from ruamel.yaml.constructor import SafeConstructor

        class Constructor(SafeConstructor):
            pass

        for kind in ("int", "float", "bool", "timestamp", "value"):
            Constructor.add_constructor(f"tag:yaml.org,2002:{kind}", self._scalar)
        self._yaml = YAML(typ="safe", pure=True)
        self._yaml.Constructor = Constructor
        self._path, self._sizes = path, dict[int, tuple[int, int]]()

    def build(self, root: Any) -> Any:
        """Return the values under a root node."""
        self._measure(root, 0)
        try:
            return self._yaml.constructor.construct_document(root)
        except (TypeError, ValueError) as error:  # As for a list that is used as a key.
            raise SettingError(f"{self._path} is not plain YAML: {error!s:.200}.") from None

    def _measure(self, node: Any, above: int) -> tuple[int, int]:
        """Return how many values a node stands for, its aliases expanded, and how deep they go."""
        if node.id == "scalar":
            return 1 + len(node.value) // 64, 0
        if id(node) not in self._sizes and above <= MAX_YAML_DEPTH:
            inside = node.value if node.id == "sequence" else itertools.chain(*node.value)
            parts = [self._measure(each, above + 1) for each in inside]
            deepest = max((depth for _, depth in parts), default=0)
            self._sizes[id(node)] = 1 + sum(count for count, _ in parts), 1 + deepest
        count, depth = self._sizes.get(id(node), (0, 1))
        if above + depth > MAX_YAML_DEPTH:
            self._refuse(node, f"nests deeper than {MAX_YAML_DEPTH} levels, or holds itself")
        if count > MAX_YAML_VALUES:
            self._refuse(node, f"expands to over {MAX_YAML_VALUES:,} values. Check its aliases")
        return count, depth

    def _scalar(self, constructor: Any, node: Any) -> object:
        kind = str(node.tag).rpartition(":")[2]
        if kind not in ("int", "float", "bool"):
            return Date(node.value) if kind == "timestamp" else node.value
        try:
            value = getattr(constructor, f"construct_yaml_{kind}")(node)
            if kind == "bool" or str(value) == node.value:
                return value
        except (ValueError, LookupError):
            return node.value
        written = WrittenInt(value) if kind == "int" else WrittenFloat(value)
        written.text = node.value
        return written

    def _refuse(self, node: Any, problem: str) -> NoReturn:
        raise SettingError(f"{self._path}, line {node.start_mark.line + 1}, {problem}.")
