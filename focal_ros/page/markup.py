"""The panel's HTML. Every text is escaped here, since a user may have typed it."""

from collections.abc import Mapping
from html import escape
from importlib.resources import files

from focal_ros.page.words import Status


def head() -> str:
    """Return the style and the script. A script that viser inserts would not run as a tag."""
    style, script = (
        (files("focal_ros.page") / name).read_text("utf-8") for name in ("page.css", "page.js")
    )
    return f'<style onload="{escape(script)}">{style}</style>'


def note(name: str, text: str, kind: str = "note") -> str:
    """Return a paragraph with the id `focal-<name>`; nothing for an empty text."""
    return text and f'<p id="focal-{name}" class="focal-{kind}">{escape(text)}</p>'


def status(shown: Status) -> str:
    """Return the box that says how the search goes."""
    details = "".join(f"<p>{escape(each)}</p>" for each in shown.details)
    headline = f"<strong>{escape(shown.headline)}</strong>"
    return f'<div id="focal-status" role="status" class="{shown.tone}">{headline}{details}</div>'


def submit(label: str) -> str:
    """Return a button that does what Enter does in its form."""
    kind = f"focal-submit focal-{label.lower()}"
    return f'<button type="submit" class="{escape(kind)}">{escape(label)}</button>'


def legend(entries: Mapping[str, tuple[str, tuple[int, int, int]]]) -> str:
    """Return a list of meanings, each with its sign in its colour."""
    items = (
        f'<li><b style="color: rgb{colour}">{sign}</b>{escape(meaning)}</li>'
        for meaning, (sign, colour) in entries.items()
    )
    return f'<ul id="focal-legend">{"".join(items)}</ul>'
