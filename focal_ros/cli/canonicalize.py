"""`focal canonicalize`."""

import argparse
import dataclasses
import json
from pathlib import Path
from typing import get_args

import numpy as np
from scipy.special import softmax

from focal_ros.canonical.canonicalizer import Canonicalizer
from focal_ros.canonical.family import Family
from focal_ros.canonical.settings import CanonicalConfig
from focal_ros.cli.flags import add_settings, settings_from
from focal_ros.cli.pictures import add_depth, add_paths, depth_camera, each_picture, targets_in
from focal_ros.errors import SettingError
from focal_ros.files import list_images, read_depth, write_image
from focal_ros.geometry.poses import Axis
from focal_ros.runtime.device import Device
from focal_ros.scoring.energy import LOGIT_SCALE
from focal_ros.scoring.scorer import ScorerConfig, ViewScorer

EXAMPLES = ["focal canonicalize photos/ --vary rotation colour contrast --out repaired"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    add_paths(parser)
    parser.add_argument("--out", type=Path, help="A folder for the repaired pictures, as PNG.")
    parser.add_argument(
        "--splat", type=Path, help="For `viewpoint`: a splat of the picture's thing."
    )
    parser.add_argument("--up", choices=get_args(Axis), default="+z", help="That splat's up axis.")
    add_depth(parser)
    add_settings(parser, CanonicalConfig, ScorerConfig, skip=["top_weight"])


def run(args: argparse.Namespace) -> None:
    """Print each picture's repair, and CLIP's label after it."""
    paths, config = list_images(args.paths), settings_from(args, CanonicalConfig)
    targets = targets_in(args.out, paths, [".png"]) if args.out else {}
    solid = bool(args.splat or args.depth)
    one_source = bool(args.splat) != bool(args.depth) and len(paths) == 1
    if (solid or "viewpoint" in config.vary) and not one_source:
        raise SettingError("A viewpoint needs one picture, and either --splat or --depth.")
    if solid:
        config = dataclasses.replace(config, vary=tuple(set(config.vary) - {"viewpoint"}))
    scorer, repair = ViewScorer(settings_from(args, ScorerConfig)), None
    for path, rgb in each_picture(paths):
        repair = repair or Canonicalizer(
            config, scorer, [_viewpoint(args, rgb, scorer.config.device)] if solid else []
        )
        repaired = repair(rgb)
        chances = softmax(LOGIT_SCALE * scorer.similarity([repaired.image])[0])
        best = int(chances.argmax())
        line: dict[str, object] = {
            "path": str(path),
            **{"rotation_deg": 0.0, **repaired.values},
            "changed": repaired.changed,
            "label": scorer.labels[best],
            "class_index": best,
            "probability": float(chances[best]),
            "evaluations": repaired.evaluations,
            "to_original": None if solid else (repaired.to_original[:2] + 0.0).tolist(),
        }
        if args.out:
            write_image(targets[path][0], repaired.image)
            line["output"] = str(targets[path][0])
        done = ", ".join(f"{name} {value:.3g}" for name, value in repaired.values.items() if value)
        text = f"{path}: {done or 'unchanged'}; {line['label']} ({line['probability']:.0%})"
        print(json.dumps(line) if args.json else text)


def _viewpoint(args: argparse.Namespace, rgb: np.ndarray, device: Device) -> Family:
    from focal_ros.canonical.viewpoint import Viewpoint

    if args.splat:
        return Viewpoint.of_splat(args.splat, args.up, device)
    depth_m = read_depth(args.depth, rgb.shape[:2])
    return Viewpoint.of_depth(rgb, depth_m, depth_camera(args, rgb), device)
