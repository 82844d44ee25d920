"""Settings are frozen dataclasses; ROS parameters, CLI flags and docs tables derive from them."""

import ast
import contextlib
import dataclasses
import functools
import importlib
import inspect
import itertools
import os
import typing
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from focal_ros.errors import FocalError, ModelError, SettingError, suggest
from focal_ros.yaml_values import MAX_YAML_DEPTH, Date, WrittenFloat, WrittenInt, YamlValues

_LARGE = 1e9  # Bounds also shut out NaN and infinity.
Finite = Annotated[float, msgspec.Meta(ge=-_LARGE, le=_LARGE)]
Positive = Annotated[float, msgspec.Meta(gt=0, le=_LARGE)]
NonNegative = Annotated[float, msgspec.Meta(ge=0, le=_LARGE)]
Fraction = Annotated[float, msgspec.Meta(ge=0, le=1)]
Count = Annotated[int, msgspec.Meta(ge=0)]
PositiveCount = Annotated[int, msgspec.Meta(gt=0)]
Pixels = Annotated[int, msgspec.Meta(ge=32, le=8192)]
Triple = tuple[Finite, Finite, Finite]

MAX_TEXT_BYTES = 4 << 20

_SLIPS = {
    "\t": "Use spaces instead of tabs",
    "\xa0": "This line or the one before has a no-break space; type a plain one",
    "```": "Remove the Markdown fence",
}
"""What is hard to see in YAML that was pasted."""

_per_class: Any = functools.cache


@dataclasses.dataclass(frozen=True)
class Settings:
    """Checks each field against its annotation, and converts `1` or `"1"` where 1.0 is meant."""

    def __post_init__(self) -> None:
        for name, hint in _hints(type(self)).items():
            value = getattr(self, name)
            try:
                converted = msgspec.convert(_plain(value, hint), hint, strict=False)
            except msgspec.ValidationError as error:
                choices = typing.get_args(hint) if typing.get_origin(hint) is typing.Literal else ()
                remedy = suggest(str(value), map(str, choices)) if choices else f"{error}."
                raise SettingError(f"'{name}' cannot be {value!r:.80}. {remedy}") from None
            object.__setattr__(self, name, converted)


S = TypeVar("S", bound=Settings)


@dataclasses.dataclass(frozen=True)
class Setting:
    """One field of a `Settings` class."""

    name: str
    hint: object
    default: object
    doc: str
    topic: str
    """The docstring of the class that defines it."""


def describe(*classes: type[Settings]) -> list[Setting]:
    """List the fields of `classes`, each with the docstring written under it."""
    return [
        Setting(field.name, _hints(cls)[field.name], field.default, *_docs(cls)[field.name])
        for cls in classes
        for field in dataclasses.fields(cls)
    ]


def pick(cls: type[S], values: Mapping[str, object]) -> S:
    """Build `cls` from those of `values` that are its fields."""
    return cls(**{name: values[name] for name in _hints(cls) if name in values})


def refuse_unknown(names: Iterable[object], known: Iterable[str], what: str) -> None:
    """Raise for the first of `names` that is not in `known`, and offer the nearest."""
    known = list(known)
    for name in names:
        if name not in known:
            raise SettingError(f"Unknown {what} '{name}'. {suggest(str(name), known)}")


def as_switch(value: object) -> object:
    """Turn a word that ROS takes for true or false into that, and leave anything else."""
    word = str(value).lower()
    if word in ("true", "yes", "on", "1"):
        return True
    return False if word in ("false", "no", "off", "0") else value


def instantiate(path: str, what: str) -> Any:
    """Import a user's `package.module:Class`, and call it without arguments."""
    module, _, name = path.partition(":")
    try:
        return getattr(importlib.import_module(module), name)()
    except Exception as error:
        raise ModelError(
            f"Cannot use the {what} '{path}': {error!r}. Give package.module:Class, on PYTHONPATH."
        ) from error


def read_text(path: Path) -> str:
    """Read a UTF-8 file that a person wrote."""
    try:
        text = _small_file(path).read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise SettingError(f"{path}, line {line}, is not UTF-8 text. Save it as UTF-8.") from None
    if "\0" in text:
        raise SettingError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    return text


def read_yaml(path: Path) -> Any:
    """Parse a YAML 1.2 file; a repeated key is an error."""
    from ruamel.yaml import YAML, YAMLError

    try:
        root = YAML(typ="safe", pure=True).compose(_small_file(path))
        return root and YamlValues(path).build(root)
    except RecursionError:
        raise SettingError(f"{path} nests deeper than {MAX_YAML_DEPTH} levels.") from None
    except AssertionError as error:  # The parser's answer to a version that it does not know.
        raise SettingError(f"{path} is not YAML 1.2: {error}") from None
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        if mark is None:
            read_text(path)  # It names the line, if the encoding is at fault.
            raise SettingError(f"{path} is not YAML: {error}") from None
        lines = path.read_text("utf-8", "replace").split("\n")[
            max(mark.line - 1, 0) : mark.line + 1
        ]
        slips = (advice for sign, advice in _SLIPS.items() if any(sign in line for line in lines))
        problem = getattr(error, "problem", "")
        if problem.endswith("another document"):
            problem = "a second document starts here. Remove the '---'"
        problem = ". ".join([problem, *slips])
        raise SettingError(f"{path}, line {mark.line + 1}, is not YAML: {problem}.") from None


@contextlib.contextmanager
def at_key(path: Path, *keys: object) -> Iterator[None]:
    """Start any error in the block with the line of a YAML file that some nested keys lead to."""
    try:
        yield
    except FocalError as error:
        from ruamel.yaml import YAML

        node, line = YAML(typ="safe", pure=True).compose(path), 0
        for key in keys:
            if node.id == "sequence":
                named = node = node.value[key]
            elif pairs := node.id == "mapping" and [
                pair for pair in node.value if pair[0].value == str(key)
            ]:
                named, node = pairs[0]
            else:  # It was merged in from elsewhere.
                break
            line = named.start_mark.line
        raise SettingError(f"{path}, line {line + 1}: {error}") from None


def check_keys(
    classes: Iterable[type[Settings]],
    values: Mapping[str, object],
    others: Iterable[str],
    what: str,
    path: Path,
    *keys: object,
) -> None:
    """Check a mapping's keys and values one by one. `keys` lead to it in the file."""
    classes = list(classes)
    known = [*(name for cls in classes for name in _hints(cls)), *others]
    for key, value in values.items():
        with at_key(path, *keys, key):
            refuse_unknown([key], known, what)
            for cls in classes:
                if key in _hints(cls):
                    pick(cls, {key: value})


def _small_file(path: Path) -> Path:
    if not path.is_file():
        raise SettingError(f"{path} is not a file. Check the path.")
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise SettingError(f"{path} is over the limit of {MAX_TEXT_BYTES >> 20} MB for text.")
    return path


def _plain(value: object, hint: object) -> object:
    if isinstance(value, str) and f"'+{value.lower()}'" in str(hint):  # An axis without its sign.
        return f"+{value.lower()}"
    if isinstance(value, Date):
        raise msgspec.ValidationError(f"YAML takes {value} for a date, so put it in quotes")
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hint is bool:
        return as_switch(value)
    is_text = hint is str or typing.get_args(hint)[:2] == (str, Triple)
    if is_text and type(value) in (int, float, WrittenInt, WrittenFloat):
        return str(value)  # YAML reads `source: 0` as a number.
    if isinstance(value, (WrittenInt, WrittenFloat)):
        return value.real
    if isinstance(value, (list, tuple)):
        return [_plain(item, str if hint == tuple[str, ...] else None) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


@_per_class
def _hints(cls: type) -> dict[str, object]:
    return typing.get_type_hints(cls, include_extras=True)


@_per_class
def _docs(cls: type) -> dict[str, tuple[str, str]]:
    docs = {}
    for base in reversed(cls.__mro__[: cls.__mro__.index(Settings)]):
        (definition,) = ast.parse(inspect.getsource(base)).body
        assert isinstance(definition, ast.ClassDef)
        for field, below in itertools.pairwise(definition.body):
            if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr):
                doc = " ".join(ast.literal_eval(below.value).split())
                docs[ast.unparse(field.target)] = doc, ast.get_docstring(definition) or ""
    return docs
