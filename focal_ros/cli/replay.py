"""`focal replay`."""

import argparse
from pathlib import Path

from focal_ros.batclip.settings import BatclipConfig
from focal_ros.cli.flags import add_settings, settings_from
from focal_ros.progress import say
from focal_ros.replay.judging import Judge
from focal_ros.replay.results import replay
from focal_ros.replay.settings import ReplayConfig
from focal_ros.scoring.scorer import ScorerConfig


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    parser.add_argument("bag", type=Path, metavar="BAG", help="A bag file or folder.")
    parser.add_argument(
        "--out", type=Path, default=Path("focal_replay"), help="The folder to write to."
    )
    add_settings(parser, ReplayConfig, ScorerConfig, BatclipConfig)


def run(args: argparse.Namespace) -> None:
    """Score every frame, and write the report."""
    config, scorer = settings_from(args, ReplayConfig), settings_from(args, ScorerConfig)
    batclip = settings_from(args, BatclipConfig)
    facts = replay(args.bag, args.out, config, lambda: Judge(config, scorer, batclip))
    if facts["dropped"]:
        say(facts["losses"][-1])
    print(f"Scored {facts['frames']} frames of {facts['topic']}. See {args.out / 'report.html'}")
