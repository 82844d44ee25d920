"""Derives flags from settings classes."""

import argparse
import types
import typing
from collections.abc import Sequence
from typing import Any

from focal_ros.settings import S, Settings, describe, pick


def add_settings(
    parser: argparse.ArgumentParser, *classes: type[Settings], skip: Sequence[str] = ()
) -> None:
    """Add a flag per field. Values stay text here; the settings class converts and checks them."""
    for setting in {s.name: s for s in describe(*classes) if s.name not in skip}.values():
        hint, options = setting.hint, dict[str, Any](metavar=setting.name.split("_")[-1].upper())
        if typing.get_origin(hint) in (typing.Union, types.UnionType):
            hint = typing.get_args(hint)[0]
        parts = typing.get_args(hint)
        if hint is bool:
            options = {"action": argparse.BooleanOptionalAction}
        elif typing.get_origin(hint) is tuple:
            options.update(nargs="+" if parts[-1] is ... else len(parts))
        elif typing.get_origin(hint) is typing.Literal:
            options.update(metavar="{" + ",".join(map(str, parts)) + "}")
        shown = (
            f" Default: {setting.default}."
            if isinstance(setting.default, (int, float, str))
            else ""
        )
        parser.add_argument(
            f"--{setting.name.replace('_', '-')}",
            default=argparse.SUPPRESS,
            help=(setting.doc + (shown if setting.default != "" else "")).replace("%", "%%"),
            **options,
        )


def settings_from(args: argparse.Namespace, cls: type[S]) -> S:
    """Build `cls` from the flags that were given."""
    return pick(cls, vars(args))
