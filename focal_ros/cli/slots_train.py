"""`focal slots train`."""

import argparse
from pathlib import Path

from focal_ros.cli.flags import add_settings, settings_from
from focal_ros.errors import SettingError
from focal_ros.runtime.device import RuntimeConfig
from focal_ros.slots.settings import FORMS, SCENES, STEPS

_MOST_SCENES, _MOST_STEPS = 10_000, 10**7

EXAMPLES = ["focal slots train image -o image.safetensors"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    parser.add_argument(
        "form", choices=FORMS, help="What the model splits: one picture, several, or a point cloud."
    )
    parser.add_argument(
        "-o", "--out", type=Path, required=True, help="The .safetensors file to write."
    )
    parser.add_argument(
        "--scenes",
        type=int,
        default=SCENES,
        help=f"How many scenes to render, three views of each. Default: {SCENES}.",
    )
    parser.add_argument(
        "--steps", type=int, default=STEPS, help=f"Training steps. Default: {STEPS}."
    )
    parser.add_argument(
        "--objects",
        nargs="+",
        type=Path,
        default=[],
        help="Meshes or splats, +z up, to mix with the made-up things.",
    )
    parser.add_argument("--no-masks", action="store_true", help="Learn from reconstruction alone.")
    add_settings(parser, RuntimeConfig)


def run(args: argparse.Namespace) -> None:
    """Render, train and write. The same command goes on from where it was interrupted."""
    if not (0 < args.scenes <= _MOST_SCENES and 0 < args.steps <= _MOST_STEPS):
        raise SettingError(f"Give 1 to {_MOST_SCENES} --scenes, and 1 to {_MOST_STEPS} --steps.")
    from focal_ros.runtime.threads import torch_threads
    from focal_ros.slots.backbone import backbone
    from focal_ros.slots.model_files import FORMAT, save_model
    from focal_ros.slots.training import train_slots

    FORMAT.check_target(args.out)
    runtime = settings_from(args, RuntimeConfig)
    with torch_threads(runtime.threads):
        model = train_slots(
            args.form, args.scenes, args.steps, runtime, args.objects, not args.no_masks
        )
    fingerprint = "" if args.form == "points" else backbone(runtime).card.fingerprint
    save_model(args.out, args.form, model, fingerprint)
    print(f"Wrote {args.out}. Use it in slot_models.")
