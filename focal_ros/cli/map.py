"""`focal map`."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from focal_ros.cli.flags import add_settings, settings_from
from focal_ros.cli.memories import open_memory
from focal_ros.errors import DataError, SettingError
from focal_ros.progress import say
from focal_ros.replay.settings import ReplayConfig
from focal_ros.scoring.scorer import ScorerConfig
from focal_ros.search.settings import MemoryConfig

if TYPE_CHECKING:
    from focal_ros.replay.mapping import Mapped

EXAMPLES = ["focal map monday/*.mcap --memory things.db"]

_UNUSED = (
    *("frost", "classifier", "codebook", "clip_codebook", "keyframe_deg", "trajectory_head"),
    *("answers", "target", "examples", "prompts", "prompts_file", "top_weight"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    parser.add_argument("bags", nargs="+", type=Path, metavar="BAG", help="Oldest first.")
    add_settings(parser, MemoryConfig, ReplayConfig, ScorerConfig, skip=_UNUSED)


def run(args: argparse.Namespace) -> None:
    """Add each bag to the memory."""
    if not settings_from(args, MemoryConfig).memory:
        raise SettingError("Name the file to fill, as --memory FILE.")
    for _, mapped in fill_memory(args, args.bags):
        print(mapped.message, flush=True)


def fill_memory(args: argparse.Namespace, bags: Sequence[Path]) -> Iterator[tuple[Path, "Mapped"]]:
    """Add some bags to `--memory`. One that cannot be used raises only after the others."""
    from focal_ros.replay.mapping import map_bag

    config, kept = settings_from(args, ReplayConfig), settings_from(args, MemoryConfig)
    memory, failed = open_memory(args, Path(kept.memory), create=True).memory, 0
    assert memory
    for bag in bags:
        try:
            yield bag, map_bag(bag, config, memory, kept.lasting_frame)
        except DataError as error:
            if len(bags) == 1:
                raise
            say(str(error) if str(bag) in str(error) else f"{bag}: {error}")
            failed += 1
    if failed:
        raise DataError(f"{failed} of {len(bags)} bags could not be added to the memory.")
