"""Settings are frozen dataclasses; ROS parameters, CLI flags and docs tables derive from them."""

import ast
import dataclasses
import functools
import importlib
import inspect
import itertools
import os
import typing
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from focal_ros.errors import ModelError, SettingError, suggest

_LARGE = 1e9  # Bounds also shut out NaN and infinity.
Finite = Annotated[float, msgspec.Meta(ge=-_LARGE, le=_LARGE)]
Positive = Annotated[float, msgspec.Meta(gt=0, le=_LARGE)]
NonNegative = Annotated[float, msgspec.Meta(ge=0, le=_LARGE)]
Fraction = Annotated[float, msgspec.Meta(ge=0, le=1)]
Count = Annotated[int, msgspec.Meta(ge=0)]
PositiveCount = Annotated[int, msgspec.Meta(gt=0)]
Pixels = Annotated[int, msgspec.Meta(ge=32, le=8192)]
Triple = tuple[Finite, Finite, Finite]

MAX_YAML_BYTES = 4 << 20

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
    hint: Any
    default: Any
    doc: str


def describe(*classes: type[Settings]) -> list[Setting]:
    """List the fields of `classes`, each with the docstring written under it."""
    return [
        Setting(field.name, _hints(cls)[field.name], field.default, _docs(cls)[field.name])
        for cls in classes
        for field in dataclasses.fields(cls)
    ]


def pick(cls: type[S], values: Mapping[str, Any]) -> S:
    """Build `cls` from those of `values` that are its fields."""
    return cls(**{name: values[name] for name in _hints(cls) if name in values})


def refuse_unknown(names: Iterable[Any], known: Iterable[str], what: str) -> None:
    """Raise for the first of `names` that is not in `known`, and offer the nearest."""
    known = list(known)
    for name in names:
        if name not in known:
            raise SettingError(f"Unknown {what} '{name}'. {suggest(str(name), known)}")


def instantiate(path: str, what: str) -> Any:
    """Import a user's `package.module:Class`, and call it without arguments."""
    module, _, name = path.partition(":")
    try:
        return getattr(importlib.import_module(module), name)()
    except Exception as error:
        raise ModelError(
            f"Cannot use the {what} '{path}': {error!r}. Give package.module:Class, on PYTHONPATH."
        ) from error


def read_yaml(path: Path) -> Any:
    """Parse a YAML 1.2 file; a repeated key is an error."""
    from ruamel.yaml import YAML, YAMLError

    if not path.is_file():
        raise SettingError(f"{path} is not a file. Check the path.")
    if path.stat().st_size > MAX_YAML_BYTES:
        raise SettingError(f"{path} is over the limit of {MAX_YAML_BYTES >> 20} MB for YAML.")
    try:
        return YAML(typ="safe", pure=True).load(path)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        if mark is None:
            raise SettingError(f"{path} is not UTF-8 text; save it as UTF-8. {error}") from None
        problem = getattr(error, "problem", "")
        raise SettingError(f"{path}, line {mark.line + 1}, is not YAML: {problem}.") from None


def _plain(value: Any, hint: Any) -> Any:
    if isinstance(value, str) and f"'+{value.lower()}'" in str(hint):  # An axis without its sign.
        return f"+{value.lower()}"
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hint is str and type(value) is int:  # YAML reads `source: 0` as a number.
        return str(value)
    if isinstance(value, (list, tuple)):
        return [_plain(item, None) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


@_per_class
def _hints(cls: type) -> dict[str, Any]:
    return typing.get_type_hints(cls, include_extras=True)


@_per_class
def _docs(cls: type) -> dict[str, str]:
    docs = {}
    for base in cls.__mro__[: cls.__mro__.index(Settings)]:
        (definition,) = ast.parse(inspect.getsource(base)).body
        assert isinstance(definition, ast.ClassDef)
        for field, below in itertools.pairwise(definition.body):
            if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr):
                docs[ast.unparse(field.target)] = " ".join(ast.literal_eval(below.value).split())
    return docs
