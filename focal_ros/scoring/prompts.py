"""The names that views are scored against: checking them, and reading them from a file."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path

from focal_ros.errors import SettingError
from focal_ros.settings import read_text

MAX_PROMPTS = 50_000


def check_prompts(prompts: Sequence[str]) -> None:
    """Refuse a bare string, an empty name, and too many."""
    if isinstance(prompts, str) or not all(name.strip() for name in prompts):
        raise SettingError(f"prompts must be a list of non-empty names, not {prompts!r:.80}.")
    if len(prompts) > MAX_PROMPTS:
        raise SettingError(f"{len(prompts)} prompts are over the limit of {MAX_PROMPTS}.")
    if len(prompts) == 1 and prompts[0].endswith(".txt"):
        raise SettingError(
            f"prompts takes names. Give a file such as {prompts[0]} as prompts_file."
        )


def read_prompts(path: Path) -> tuple[str, ...]:
    """Read one name a line. Blank lines, lines that start with `#` and repeats are left out."""
    lines = (
        " ".join(line.split())
        for line in unicodedata.normalize("NFC", read_text(path)).splitlines()
    )
    if not (names := tuple(dict.fromkeys(line for line in lines if line and line[0] != "#"))):
        raise SettingError(f"{path} holds no names. Write one a line.")
    return names
