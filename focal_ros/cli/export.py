"""`focal export`."""

import argparse
import dataclasses
import importlib.util
from pathlib import Path

from focal_ros.cli.flags import add_settings, settings_from
from focal_ros.errors import ModelError, SettingError
from focal_ros.files import check_outputs
from focal_ros.frost.settings import FrostConfig
from focal_ros.recognition.settings import AnswerConfig
from focal_ros.runtime.device import KEEP_TORCH
from focal_ros.scoring.scorer import ScorerConfig, ViewScorer

EXAMPLES = [
    "focal export -o clip.onnx --prompts door person chair",
    "focal export -o answering.onnx --answering",
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    parser.add_argument(
        "-o", "--out", type=Path, default=Path("focal.onnx"), help="The .onnx file to write."
    )
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument(
        "--answering", action="store_true", help="Export the answering model instead of CLIP."
    )
    instead.add_argument(
        "--classifier",
        nargs="?",
        const=FrostConfig.model,
        metavar="NAME",
        help=f"Export a timm model (alone: {FrostConfig.model}) instead of CLIP.",
    )
    parser.add_argument(
        "--codebook",
        nargs="?",
        const="",
        metavar="FILE",
        help="Include this FROST codebook's sets (alone: the shipped one), chosen by an input.",
    )
    skip = ["top_weight", "device", "threads", "int8", "examples"]
    add_settings(parser, ScorerConfig, AnswerConfig, skip=skip)


def run(args: argparse.Namespace) -> None:
    """Export in fp32, and check the file before it is kept."""
    if args.out.suffix != ".onnx":
        raise SettingError(f"'{args.out}' must end in .onnx.")
    check_outputs(args.out)
    if not all(map(importlib.util.find_spec, ("onnxruntime", "onnxscript"))):
        raise ModelError(
            f"Exporting needs ONNX. Install the extra: focal_ros[export]. {KEEP_TORCH}"
        )
    from focal_ros.frost.classifier import timm_network
    from focal_ros.frost.codebook import open_codebook
    from focal_ros.frost.export import export

    config, vocabulary = settings_from(args, ScorerConfig), None
    answer = settings_from(args, AnswerConfig)
    if args.answering:
        if answer.own_answer_model or not answer.answer_model:
            raise SettingError(
                f"Only an open_clip model can be exported, not '{answer.answer_model}'."
            )
        config = dataclasses.replace(
            config, model=answer.answer_model, pretrained=answer.answer_pretrained
        )
    elif answer != AnswerConfig():
        raise SettingError("To export the answering model, add --answering.")
    if args.classifier:
        network = timm_network(args.classifier, config)
    else:
        scorer = ViewScorer(config)
        network, vocabulary = scorer.encoder.network, scorer.vocabulary
    codebook = None if args.codebook is None else open_codebook(args.codebook, network)
    error = export(args.out, network.load(), vocabulary, codebook)
    print(f"Wrote {args.out}. In ONNX Runtime it is within {error:.1e} of torch.")
