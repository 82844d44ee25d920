"""`focal bench scoring`: `ViewScorer` against other ways to run the same CLIP, from RGB arrays."""

import argparse
import copy
import importlib.util
import tempfile
import typing
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from focal_ros.bench.common import Table, add_common, labelled_photos, positive, race, report
from focal_ros.progress import say, track
from focal_ros.runtime.device import Device
from focal_ros.scoring.scorer import ViewScorer

Similarity = Callable[[Sequence[np.ndarray]], np.ndarray]
_BATCH = 8

EXAMPLES = ["focal bench scoring --data DATA"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    add_common(parser)
    parser.add_argument(
        "--device", choices=typing.get_args(Device), default="auto", help="For ours and all rivals."
    )
    parser.add_argument(
        "--photos", type=positive, default=1000, help="How many to measure accuracy on."
    )


def run(args: argparse.Namespace) -> None:
    """Report ms per image, preprocessing included, and top-1 on `photos/imagenet`."""
    photos, labels = labelled_photos(args, "imagenet", args.photos)
    scorer = ViewScorer(device=args.device)
    methods = {"ours": scorer.similarity, **_rivals(scorer)}
    batch = [photos[index % len(photos)] for index in range(_BATCH)]
    inputs = {
        "ms": batch,
        "ms_batch_1": batch[:1],
        "ms_vga": [np.asarray(Image.fromarray(photo).resize((640, 480))) for photo in batch],
        "ms_1080p": [np.asarray(Image.fromarray(photo).resize((1920, 1080))) for photo in batch],
    }
    table: Table = {name: {} for name in methods}
    for metric, images in inputs.items():
        runners = {
            name: lambda method=method, images=images: method(images)
            for name, method in methods.items()
        }
        for name, ms in race(runners, rounds=4 if metric == "ms" else 2, repeats=2).items():
            table[name][metric] = ms / len(images)
    for name, method in methods.items():
        starts = track(range(0, len(photos), _BATCH), name)
        answers = np.concatenate(
            [method(photos[start : start + _BATCH]).argmax(1) for start in starts]
        )
        table[name].update(
            accuracy=np.mean(answers == labels),
            speedup=table["open_clip_fp32"]["ms"] / table[name]["ms"],
        )
        if "openvino" in table:
            table[name]["speedup_over_openvino"] = table["openvino"]["ms"] / table[name]["ms"]
    report(table, args)


def _rivals(scorer: ViewScorer) -> dict[str, Similarity]:
    import open_clip
    import torch

    from focal_ros.runtime.onnx_export import open_onnx, write_onnx
    from focal_ros.runtime.openvino_backend import ov, trace
    from focal_ros.scoring.clip import load_clip

    clip = load_clip(scorer.config.model, scorer.config.pretrained)
    device = scorer.encoder.network.device
    visual = clip.visual.requires_grad_(False).to(device)
    preprocess = open_clip.transform.image_transform_v2(
        open_clip.transform.PreprocessCfg(**visual.preprocess_cfg), False
    )

    def rival(embed: Callable[[torch.Tensor], np.ndarray | torch.Tensor]) -> Similarity:
        def similarity(images: Sequence[np.ndarray]) -> np.ndarray:
            vectors = np.asarray(
                embed(torch.stack([preprocess(Image.fromarray(image)) for image in images]))
            )
            return scorer.vocabulary.similarity(
                vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
            )

        return similarity

    def singly(batch: torch.Tensor) -> torch.Tensor:
        return torch.cat([visual(one[None]) for one in batch.to(device)]).cpu()

    rivals = {"open_clip_fp32": rival(singly)}
    if device == "cuda":  # The other rivals run only on the CPU.
        half = copy.deepcopy(visual).half()
        fp16 = rival(lambda batch: half(batch.to(device).half()).float().cpu())
        return {**rivals, "open_clip_fp16": fp16}
    example = torch.zeros(2, 3, *np.broadcast_to(visual.preprocess_cfg["size"], 2))
    stock = ov.Core().compile_model(trace(visual, example), "CPU")
    rivals["openvino"] = rival(lambda batch: stock(batch.numpy())[0])
    if not all(map(importlib.util.find_spec, ("onnxruntime", "onnxscript"))):
        say("Leaving out ONNX Runtime; the extra focal_ros[bench] adds it.")
        return rivals
    with tempfile.TemporaryDirectory() as folder:
        write_onnx(path := Path(folder, "visual.onnx"), visual, {"x": example.numpy()}, ["y"], {})
        session = open_onnx(path)
    return {
        **rivals,
        "onnxruntime": rival(lambda batch: session.run(None, {"x": batch.numpy()})[0]),
    }
