"""Derives flags from settings classes, and lays out a command's help."""

import argparse
import shutil
import textwrap
import types
import typing
from collections.abc import Sequence
from typing import NoReturn

from focal_ros.errors import SettingError
from focal_ros.settings import S, Setting, Settings, describe, pick

_FEW_FLAGS = 12


class Parser(argparse.ArgumentParser):
    """One command's arguments. A mistake raises `SettingError`."""

    def __init__(self, name: str, summary: str, examples: Sequence[str]) -> None:
        super().__init__(
            prog=f"focal {name}",
            description="\n  ".join([f"{summary}.\n\nexamples:", *examples]),
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
            add_help=False,
        )
        self.examples = examples

    @property
    def flags(self) -> list[str]:
        """Every flag that the command takes."""
        return [flag for action in self._actions for flag in action.option_strings]

    def error(self, message: str) -> NoReturn:
        """Raise instead of exiting."""
        raise SettingError(f"{message}. See `{self.prog} --help`.")

    def show_help(self, everything: bool) -> None:
        """Explain the command's own flags and those of its examples; of the rest, list the names.

        With `everything`, or if there are few, explain them all. The parser is spent afterwards.
        """
        positionals, options, *groups = self._action_groups
        for each in positionals._group_actions:
            each.metavar = each.metavar or (None if each.choices else each.dest.upper())
        usage = argparse.HelpFormatter(self.prog)
        needed = [each for each in options._group_actions if each.required]
        usage.add_usage(None, [*needed, *positionals._group_actions], [], "")
        self.usage = usage.format_help().strip() + " [options]" * bool(self.flags)
        used = {word.partition("=")[0] for line in self.examples for word in line.split()}
        brief = not everything and len(self._actions) > _FEW_FLAGS
        for group in groups:
            common = [each for each in group._group_actions if used & set(each.option_strings)]
            rest = [each for each in group._group_actions if each not in common]
            options._group_actions += common
            group._group_actions = [] if brief else rest
            if brief and rest:
                names = " ".join(each.option_strings[0] for each in rest)
                width = shutil.get_terminal_size().columns - 4
                group.description = textwrap.fill(names, width, break_on_hyphens=False)
                self.epilog = f"`{self.prog} --help-all` explains every flag."
        self.print_help()


def add_settings(
    parser: argparse.ArgumentParser, *classes: type[Settings], skip: Sequence[str] = ()
) -> None:
    """Add a flag per field, grouped by class. The class converts and checks the values."""
    groups: dict[str, argparse._ArgumentGroup] = {}
    for setting in {s.name: s for s in describe(*classes) if s.name not in skip}.values():
        if setting.topic not in groups:
            groups[setting.topic] = parser.add_argument_group(setting.topic.rstrip("."))
        _add_flag(groups[setting.topic], setting)


def settings_from(args: argparse.Namespace, cls: type[S]) -> S:
    """Build `cls` from the flags that were given."""
    return pick(cls, vars(args))


def _add_flag(group: argparse._ArgumentGroup, setting: Setting) -> None:
    hint, default = setting.hint, setting.default
    if typing.get_origin(hint) in (typing.Union, types.UnionType):
        hint = typing.get_args(hint)[0]
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    shown = " ".join(map(str, default)) if isinstance(default, tuple) else default
    text = setting.doc + ("" if shown in ("", None) else f" Default: {shown}.")
    flag, text = f"--{setting.name.replace('_', '-')}", text.replace("%", "%%")
    if hint is bool:
        switch = argparse.BooleanOptionalAction
        group.add_argument(flag, action=switch, default=argparse.SUPPRESS, help=text)
        return
    action = group.add_argument(flag, default=argparse.SUPPRESS, help=text)
    worded = str in (hint, *parts)
    action.metavar = setting.name.split("_")[-1].upper() if worded else "N"
    if origin is tuple:
        action.nargs = "+" if parts[-1] is ... else len(parts)
    elif origin is typing.Literal:
        action.metavar = "{" + ",".join(map(str, parts)) + "}"
