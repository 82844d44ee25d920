"""Progress on standard error, so that standard output stays machine-readable."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import track as _track

T = TypeVar("T")
console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)


def say(message: str) -> None:
    """Print one line of progress."""
    console.print(message)


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Iterate under a progress bar."""
    from rich.markup import escape

    yield from _track(items, escape(description), total=total, console=console)
