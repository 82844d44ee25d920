"""Errors that a user can fix. Each message is one line with the cause and the remedy."""

import difflib
from collections.abc import Iterable


class FocalError(Exception):
    """Base of every error that the CLI and the nodes print without a traceback."""

    def __str__(self) -> str:
        return " ".join(super().__str__().split())


class SettingError(FocalError):
    """A flag, parameter or settings file is wrong."""


class ModelError(FocalError):
    """A model, codebook or device cannot be used."""

    @classmethod
    def unloadable(cls, name: str, cause: Exception) -> "ModelError":
        """Describe a failure to load pretrained weights."""
        remedy = "The first start needs a network; run `focal prepare` while online."
        return cls(f"Cannot load {name}: {cause!s:.200}. {remedy}")


class SceneError(FocalError):
    """A scene or world file cannot be used."""


class DataError(FocalError):
    """An image, camera or bag cannot be read."""


def describe_error(error: BaseException) -> str:
    """Return one of our errors as its message, and any other with its type."""
    return str(error) if isinstance(error, FocalError) else repr(error)


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that offers the nearest choice, or else lists the choices."""
    known = sorted(choices)
    if nearest := difflib.get_close_matches(word, known, n=1):
        return f"Did you mean '{nearest[0]}'?"
    return f"Choose from: {', '.join(known[:40])}{', ...' if len(known) > 40 else '.'}"
