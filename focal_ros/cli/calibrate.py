"""`focal calibrate`."""

import argparse
from pathlib import Path

from focal_ros.canonical.fitted import FORMAT, open_fitted
from focal_ros.cli.flags import add_settings, settings_from
from focal_ros.errors import SettingError
from focal_ros.recordings.frames import sample_frames
from focal_ros.scoring.encoder import Encoder, EncoderConfig

_LEAST_GROUPS, _MOST_GROUPS = 50, 20_000
_SHORT_SIDE = 320

EXAMPLES = ["focal calibrate run.mcap -o energy.safetensors"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    parser.add_argument(
        "frames", type=Path, metavar="FRAMES", help="A folder or a bag of upright, well-lit frames."
    )
    parser.add_argument(
        "-o", "--out", type=Path, required=True, help="The .safetensors file to write."
    )
    parser.add_argument("--topic", default="", help="The camera, if a bag has several.")
    parser.add_argument(
        "--groups",
        type=int,
        default=400,
        help="How many sets of eight altered frames to fit to. Default: 400.",
    )
    parser.add_argument(
        "--from-scratch", action="store_true", help="Do not start from the shipped energy."
    )
    add_settings(parser, EncoderConfig)


def run(args: argparse.Namespace) -> None:
    """Fit, print the held-out errors, and write the file."""
    if not _LEAST_GROUPS <= args.groups <= _MOST_GROUPS:
        raise SettingError(f"--groups must be from {_LEAST_GROUPS} to {_MOST_GROUPS}.")
    FORMAT.check_target(args.out)
    from focal_ros.canonical.calibration import MAX_FRAMES, encode, fit

    frames = sample_frames(args.frames, min(MAX_FRAMES, args.groups), _SHORT_SIDE, args.topic)
    network = Encoder(settings_from(args, EncoderConfig)).network
    base = None if args.from_scratch else open_fitted("", network)
    fitted, errors = fit(network, encode(network, frames, args.groups), base)
    fitted.save(args.out)
    for name, error in errors.items():
        before = f", from {error['before']:.3f}" if "before" in error else ""
        print(f"{name}: held-out error {error['after']:.3f}{before}")
    print(f"Wrote {args.out}. Use it as fitted_energy.")
