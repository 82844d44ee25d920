"""`focal frost fit`."""

import argparse
from pathlib import Path

from focal_ros.cli.flags import add_settings, settings_from
from focal_ros.corruption_names import CAMERA_EFFECTS
from focal_ros.errors import DataError, SettingError
from focal_ros.frost.codebook import FORMAT, Group, open_codebook
from focal_ros.frost.settings import MAX_FRAMES, MIN_FRAMES, FitConfig, FrostConfig
from focal_ros.progress import say
from focal_ros.recordings.frames import sample_frames
from focal_ros.runtime.device import RuntimeConfig

EXAMPLES = [
    "focal frost fit drive.mcap --base -o my_camera.safetensors",
    "focal frost fit clean_frames/ --model clip -o mine.safetensors",
    "focal frost fit drive.mcap --base --condition dusty=dusty.mcap -o dusty.safetensors",
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    parser.add_argument(
        "frames", type=Path, help="A folder or a bag of clean frames; with --base alone, any."
    )
    parser.add_argument(
        "-o", "--out", type=Path, default=Path("codebook.safetensors"), help="The file to write."
    )
    parser.add_argument(
        "--model",
        default=FrostConfig.model,
        help="A timm model; `clip` for the default CLIP, or `clip:ARCHITECTURE/WEIGHTS`.",
    )
    parser.add_argument(
        "--condition",
        action="append",
        default=[],
        metavar="NAME=PATH",
        help="Add a condition from a folder or a bag recorded in it. May be repeated.",
    )
    parser.add_argument(
        "--base",
        nargs="?",
        const="",
        metavar="FILE",
        help="Keep the sets of this codebook (alone: the shipped one), and add conditions. "
        "Without --condition, those are found among the frames.",
    )
    parser.add_argument("--topic", default="", help="The camera topic, if a bag has several.")
    add_settings(parser, FitConfig, RuntimeConfig)


def run(args: argparse.Namespace) -> None:
    """Fit and save a codebook."""
    config, runtime = settings_from(args, FitConfig), settings_from(args, RuntimeConfig)
    recorded = {name: path for name, _, path in (text.partition("=") for text in args.condition)}
    if not all(recorded.values()) or len(recorded) < len(args.condition):
        raise SettingError(
            "Each --condition needs its own name and a path, as in dusty=aisle.mcap."
        )
    if args.out.is_dir():
        raise SettingError(f"{args.out} is a folder. Give --out a file name.")
    FORMAT.check_target(args.out)

    from focal_ros.frost.fit import fit_codebook, open_model, split_recording
    from focal_ros.runtime.threads import torch_threads

    network, class_vectors = open_model(args.model, runtime)
    base = None if args.base is None else open_codebook(args.base, network)

    side = 2 * max(network.card.spec.height, network.card.spec.width)
    frames, *others = (
        sample_frames(Path(path).expanduser(), MAX_FRAMES, side, args.topic)
        for path in (args.frames, *recorded.values())
    )
    conditions = dict(zip(recorded, others, strict=True))
    if base and not conditions and set(CAMERA_EFFECTS) <= set(base.corruptions):
        frames, conditions = split_recording(network, base, frames)
        if not conditions:
            print(f"Nothing to fit: under {MIN_FRAMES} frames have damage that is new to the base.")
            return
        if len(frames) < MIN_FRAMES:
            raise DataError(
                f"Only {len(frames)} frames are clean, and the fit learns from those. Give a "
                f"recording in good light first, and this one as --condition mine={args.frames}."
            )
    with torch_threads(runtime.threads):
        codebook = fit_codebook(network, frames, config, conditions, base, class_vectors)
    codebook.save(args.out)
    print("Held-out damaged pictures that get the clean picture's answer:")
    for group in codebook.groups[len(base.groups) if base else 1 :]:
        print(_verdict(group))
    say(f"Wrote {args.out}")


def _verdict(group: Group) -> str:
    based = "" if group.agreement_base is None else f", {group.agreement_base:.0%} with the base"
    before = f"{group.name}: {group.agreement_before:.0%} untouched{based}"
    if group.helped:
        return f"{before}, {group.agreement:.0%} now. It helped."
    return f"{before}. Training did not help, and was dropped."
