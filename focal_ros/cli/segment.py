"""`focal segment`."""

import argparse
import dataclasses
import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from focal_ros.cli.flags import add_settings, settings_from
from focal_ros.cli.pictures import add_depth, add_paths, depth_camera, each_picture, targets_in
from focal_ros.drawing import overlay
from focal_ros.errors import SettingError
from focal_ros.files import list_images, read_depth, write_image
from focal_ros.recognition.steering import ClipSteering
from focal_ros.recordings.posed_files import read_posed
from focal_ros.scoring.scorer import ScorerConfig, ViewScorer
from focal_ros.search.things import located, named
from focal_ros.slots.settings import SlotsConfig

if TYPE_CHECKING:
    from focal_ros.slots.segmenter import Segmenter

Split = tuple[Path, np.ndarray, np.ndarray, np.ndarray | None]
"""A picture's path, its pixels, its mask and any points."""

EXAMPLES = ["focal segment table.jpg --out split --prompts mug bowl fork"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    add_paths(parser)
    parser.add_argument("--out", type=Path, help="A folder for overlays and 16-bit masks.")
    parser.add_argument(
        "--poses", type=Path, help="A transforms.json: the pictures are views of one place."
    )
    add_depth(parser)
    parser.add_argument("--points", action="store_true", help="Split --depth as a point cloud.")
    add_settings(parser, SlotsConfig, ScorerConfig, skip=["top_weight"])


def run(args: argparse.Namespace) -> None:
    """Print each picture's things."""
    paths, scoring = list_images(args.paths), settings_from(args, ScorerConfig)
    if (args.points and not args.depth) or (args.depth and (args.poses or len(paths) > 1)):
        raise SettingError("--depth goes with one picture and no --poses, and --points needs it.")
    targets = targets_in(args.out, paths, (".overlay.png", ".mask.png")) if args.out else {}
    config = settings_from(args, SlotsConfig)
    from focal_ros.slots.segmenter import Segmenter

    segmenter = Segmenter(config, scoring)
    steering = ClipSteering.of(ViewScorer(scoring), frost=False)
    for path, rgb, labels, points in _split(args, paths, segmenter):
        things = named(located(labels, points), rgb, labels, steering)
        line = {"path": str(path), "things": [dataclasses.asdict(each) for each in things]}
        if args.out:
            line["overlay"], line["mask"] = map(str, targets[path])
            write_image(targets[path][0], overlay(rgb, labels, things))
            write_image(targets[path][1], labels)
        names = ", ".join(f"{each.label} ({each.confidence:.0%})" for each in things)
        print(json.dumps(line) if args.json else f"{path}: {names or 'nothing'}")


def _split(args: argparse.Namespace, paths: list[Path], segmenter: "Segmenter") -> Iterator[Split]:
    if args.poses:
        frames = read_posed(args.poses, paths)
        for path, frame, labels in zip(paths, frames, segmenter.views(frames).labels, strict=True):
            yield path, frame.rgb, labels, None
        return
    for path, rgb in each_picture(paths):
        if not args.depth:
            yield path, rgb, segmenter.image(rgb).labels, None
            continue
        points = depth_camera(args, rgb).lift(read_depth(args.depth, rgb.shape[:2]))
        split = segmenter.points(points) if args.points else segmenter.image(rgb)
        yield path, rgb, split.labels, points
