"""What the commands on a memory share."""

import argparse
import datetime
import re
import time
from pathlib import Path
from typing import TYPE_CHECKING

from focal_ros.cli.flags import add_settings, settings_from
from focal_ros.errors import SettingError
from focal_ros.memory.store import Store
from focal_ros.recognition.settings import AnswerConfig
from focal_ros.scoring.scorer import ScorerConfig

if TYPE_CHECKING:
    from focal_ros.search.models import Models

_UNITS_S = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


def add_models(parser: argparse.ArgumentParser) -> None:
    """Add the flags that choose the models."""
    add_settings(parser, AnswerConfig, ScorerConfig, skip=["prompts", "prompts_file", "top_weight"])


def open_memory(args: argparse.Namespace, path: Path, create: bool = False) -> "Models":
    """Load the models, with a memory."""
    from focal_ros.canonical.settings import CanonicalConfig
    from focal_ros.search.models import load_models
    from focal_ros.search.settings import SearchConfig
    from focal_ros.slots.settings import SlotsConfig

    Store(path, create)
    config = SearchConfig(**vars(settings_from(args, AnswerConfig)), memory=str(path), frost=False)
    return load_models(settings_from(args, ScorerConfig), config, CanonicalConfig(), SlotsConfig())


def read_time(text: str) -> float:
    """Read `2h` ago, a local date with any time, or seconds since 1970."""
    if ago := re.fullmatch(r"(\d+\.?\d*) ?(s|m|min|h|d)( ago)?", text := text.strip()):
        return time.time() - float(ago[1]) * _UNITS_S[ago[2]]
    if re.fullmatch(r"(0|\d{9,12})(\.\d*)?", text):
        return float(text)
    try:
        return datetime.datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp()
    except ValueError:
        raise SettingError(
            f"'{text}' is no time. Write 30min, 2h, 7d, 2027-01-31 or '2027-01-31 14:30'."
        ) from None
